#pragma once

#include <cmath>
#include <type_traits>

#include "base/fail.hpp"
#include "linalg/dense.hpp"

// A state is laid end to end in Numbers for a checkpoint. One function template lists its fields,
// and is called with either class, so that saving and restoring cannot disagree.

namespace hsde {

class NumberWriter {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }
  /// Writes the length of `items`, whose fields the caller lists next.
  template <class Items>
  void length(const Items& items) {
    put(items.size());
  }

  Numbers numbers;

 private:
  template <class Field>
  void put(const Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      put(static_cast<int>(field));
    } else if constexpr (std::is_arithmetic_v<Field>) {
      numbers.push_back(static_cast<double>(field));
    } else if constexpr (requires { field.cols(); }) {
      (*this)(field.rows(), field.cols());
      numbers.insert(numbers.end(), field.data(), field.data() + field.size());
    } else {
      length(field);
      for (const auto& item : field) put(item);
    }
  }
};

/// Refuses numbers that end too soon. `numbers` must outlive it.
class NumberReader {
 public:
  explicit NumberReader(const Numbers& numbers) : rest_(numbers) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }
  template <class Items>
  void length(Items& items) {
    const Index count = whole();
    require(count >= 0 && count <= std::ssize(rest_));
    items.resize(count);
  }

  static void require(bool sound) {
    if (!sound) refuse("The saved state of the linear fit is damaged. Start the fit anew.");
  }

 private:
  double next() {
    require(!rest_.empty());
    const double value = rest_.front();
    rest_ = rest_.subspan(1);
    return value;
  }
  int whole() {
    const double value = next();
    require(std::abs(value) < 2e9);
    return static_cast<int>(value);
  }
  template <class Field>
  void get(Field& field) {
    if constexpr (std::is_floating_point_v<Field>) {
      field = next();
    } else if constexpr (std::is_enum_v<Field> || std::is_integral_v<Field>) {
      field = static_cast<Field>(whole());
    } else if constexpr (requires { field.cols(); }) {
      const Index rows = whole();
      const Index cols = whole();
      require(rows >= 0 && cols >= 0 && rows * cols <= std::ssize(rest_));
      require(Field::ColsAtCompileTime != 1 || cols == 1);
      field.resize(rows, cols);
      for (double& entry : entries_of(field)) entry = next();
    } else {
      length(field);
      for (auto& item : field) get(item);
    }
  }

  std::span<const double> rest_;
};

}  // namespace hsde
