#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/hdf5_layout.hpp"

namespace hsde {

struct StoredArray {
  enum class Kind { numbers, text, other };

  std::string name;
  Shape shape;
  Kind kind = Kind::numbers;
  std::vector<std::string> axes{};  // their names, if the format has such
  bool column_major = false;
};

/// A user's file of named arrays, read by one rank. Its failures are bad input.
class ArrayFile {
 public:
  enum class Format { hdf5, netcdf, matlab, numpy };

  /// `advice` ends its error messages.
  ArrayFile(std::filesystem::path path, Format format, std::string advice)
      : path_(std::move(path)), format_(format), advice_(std::move(advice)) {}
  ArrayFile(const ArrayFile&) = delete;
  ArrayFile& operator=(const ArrayFile&) = delete;
  virtual ~ArrayFile() = default;

  [[nodiscard]] Format format() const { return format_; }
  [[nodiscard]] const std::vector<StoredArray>& arrays() const { return arrays_; }
  /// Null if there is none.
  [[nodiscard]] const StoredArray* find(std::string_view name) const;
  /// The vector that is named most like a time; null if there is none.
  [[nodiscard]] const StoredArray* find_times() const;

  /// [rows, cells]: some `rows` along `axis`, and of each the same `cells`, counted over the other
  /// axes in row-major order. Without an axis, the array is one row. NaN where missing.
  void read(const StoredArray& array, std::optional<std::size_t> axis, Range rows, Range cells,
            double* out) const;
  /// Some entries of an array, counted in row-major order.
  [[nodiscard]] std::vector<double> entries(const StoredArray& array, Range range) const;
  /// Some entries of a vector of texts or numbers, as text.
  [[nodiscard]] virtual std::vector<std::string> labels(const StoredArray& array,
                                                        Range range) const;
  /// Makes values of `array` days since 1970-01-01, if the file says that they are dates.
  virtual bool to_dates(const StoredArray& /*array*/, std::span<double> /*values*/) const {
    return false;
  }

  [[noreturn]] void fail(const std::string& cause) const;

 protected:
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void add(StoredArray array) { arrays_.push_back(std::move(array)); }

 private:
  /// In the array's own order.
  virtual void read_box(const StoredArray& array, const Shape& start, const Shape& count,
                        std::span<double> out) const = 0;

  std::filesystem::path path_;
  Format format_;
  std::string advice_;
  std::vector<StoredArray> arrays_;
};

/// The axis of `array` along which `times` run: that of the same name, or else of their number.
/// Without `times`, the one that is named like a time.
[[nodiscard]] std::optional<std::size_t> time_axis(const StoredArray& array,
                                                   const StoredArray* times);

/// By its first bytes, whatever its name.
[[nodiscard]] bool is_array_file(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<ArrayFile> open_array_file(const std::filesystem::path& path,
                                                         const std::string& advice);

// One for each format.
using ArrayOpener = std::unique_ptr<ArrayFile>(const std::filesystem::path&, const std::string&);
ArrayOpener open_hdf5, open_netcdf, open_matlab, open_numpy;

}  // namespace hsde
