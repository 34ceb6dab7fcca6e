#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/batch.hpp"

namespace hsde {

/// Where a matrix lies, row after row, in a buffer of parameters or of their gradients.
struct Slot {
  Index offset = 0;
  Index rows = 0;
  Index cols = 0;

  [[nodiscard]] Index size() const { return rows * cols; }
  template <class Entry>
  [[nodiscard]] View<Entry> in(Entry* buffer) const {
    return View<Entry>::dense(buffer + offset, rows, cols);
  }
};

/// The parameters that all ranks share, in one buffer with named blocks.
class Parameters {
 public:
  struct Block {
    std::string name;
    Slot slot;
    bool learned = true;
  };

  /// Appends a block of zeros.
  Slot add(std::string name, Index rows, Index cols, bool learned);
  void fix_all();
  /// Keeps one entry of a learned block at `value`, from `restore_pins` on.
  void pin(Index entry, double value) { pins_[entry] = value; }
  void restore_pins();
  /// Takes the values of each block that `other` has under the same name.
  void copy_blocks(const Parameters& other);

  [[nodiscard]] View<double> operator[](Slot slot) { return slot.in(values_.data()); }
  [[nodiscard]] View<const double> operator[](Slot slot) const { return slot.in(values_.data()); }

  /// The block must exist.
  [[nodiscard]] Slot slot(std::string_view name) const;
  [[nodiscard]] Index size() const { return std::ssize(values_); }
  [[nodiscard]] Index learned_count() const;
  [[nodiscard]] bool learned(Slot slot) const;
  [[nodiscard]] bool learned_at(Index entry) const;
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] std::span<double> values() { return values_; }
  [[nodiscard]] std::span<const double> values() const { return values_; }

  /// The least value that an optimiser may give each parameter; minus infinity unless set.
  [[nodiscard]] std::span<double> floors() { return floors_; }
  [[nodiscard]] std::span<const double> floors() const { return floors_; }

  void zero_fixed(std::span<double> gradient) const;

 private:
  std::vector<Block> blocks_;
  std::vector<double> values_, floors_;
  std::map<Index, double> pins_;
};

}  // namespace hsde
