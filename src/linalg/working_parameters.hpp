#pragma once

#include <span>
#include <vector>

#include "linalg/parameters.hpp"

namespace hsde {

/// The kernels' copy of the Parameters, in their precision. Each lane adds to a gradient of its
/// own, so that no kernel sums across lanes.
template <class T>
class WorkingParameters {
 public:
  explicit WorkingParameters(const Parameters& parameters);

  /// `values` are laid out as the Parameters.
  void load(std::span<const double> values);

  [[nodiscard]] Shared<T> operator[](Slot slot) const { return slot.in(values_.data()); }
  [[nodiscard]] Lanes<T> bar(Slot slot) { return slot.in(gradient_.data); }
  [[nodiscard]] bool learned(Slot slot) const { return parameters_->learned(slot); }

  /// Says that `add_product` will be called for `slot`. A copy of a large matrix for each lane
  /// would overflow the cache, so its products are then summed as they are made.
  void expect_products(Slot slot);
  /// bar(slot) += left right^T.
  void add_product(Slot slot, ConstLanes<T> left, ConstLanes<T> right);

  /// Adds the kernels' gradients to `gradient`, and clears them.
  void flush_gradient(std::span<double> gradient);
  void flush_gradient(std::span<double> gradient, Slot slot);

 private:
  /// A gradient whose lanes are neighbouring columns, and not samples.
  struct Summed {
    Slot slot;
    Batch<T> bar;          // [rows, columns / lanes]
    Batch<T> left, right;  // some columns of the factors; `right` with its lanes as rows
    Index waiting = 0;     // of those columns, that are not yet in `bar`

    void settle();
  };
  [[nodiscard]] Summed* find_summed(Slot slot);

  const Parameters* parameters_;
  std::vector<T> values_;
  Batch<T> gradient_;
  std::vector<Summed> summed_;
};

}  // namespace hsde
