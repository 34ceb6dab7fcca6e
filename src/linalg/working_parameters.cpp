#include "linalg/working_parameters.hpp"

#include <algorithm>
#include <utility>

#include "linalg/product.hpp"

namespace hsde {
namespace {

constexpr Index least_summed_side = 32;
/// The columns of the factors that are taken at a time, so that they stay in the first-level cache.
template <class T>
constexpr Index chunk = 64 / lanes<T>;

template <class T>
T* numbers_of(Lanes<T> dense) {
  return reinterpret_cast<T*>(dense.data);  // A vector aliases its entries.
}

}  // namespace

template <class T>
WorkingParameters<T>::WorkingParameters(const Parameters& parameters)
    : parameters_(&parameters), values_(parameters.size()), gradient_(parameters.size()) {
  load(parameters.values());
}

template <class T>
void WorkingParameters<T>::load(std::span<const double> values) {
  std::copy_n(values.begin(), values_.size(), values_.begin());
}

template <class T>
typename WorkingParameters<T>::Summed* WorkingParameters<T>::find_summed(Slot slot) {
  const auto found = std::find_if(summed_.begin(), summed_.end(),
                                  [&](const Summed& s) { return s.slot.offset == slot.offset; });
  return found == summed_.end() ? nullptr : &*found;
}

template <class T>
void WorkingParameters<T>::expect_products(Slot slot) {
  if (std::min(slot.rows, slot.cols) < least_summed_side || find_summed(slot) != nullptr) return;
  const Index packs = (slot.cols + lanes<T> - 1) / lanes<T>;
  summed_.push_back({slot, Batch<T>(slot.rows, packs), Batch<T>(slot.rows, chunk<T>),
                     Batch<T>(chunk<T> * lanes<T>, packs)});
}

template <class T>
void WorkingParameters<T>::add_product(Slot slot, ConstLanes<T> left, ConstLanes<T> right) {
  Summed* const summed = find_summed(slot);
  if (summed == nullptr) return multiply(bar(slot), left, right.transposed(), Store::add);

  T* const turned = numbers_of<T>(summed->right);
  const Index width = summed->right.cols * lanes<T>;
  for (Index k = 0; k < left.cols; ++k) {
    assign(summed->left.column(summed->waiting), left.column(k));
    for (Index j = 0; j < slot.cols; ++j) {
      const Pack<T>& entry = right(j, k);
#pragma GCC unroll 16
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        turned[(summed->waiting * lanes<T> + lane) * width + j] = entry[lane];
      }
    }
    if (++summed->waiting == chunk<T>) summed->settle();
  }
}

template <class T>
void WorkingParameters<T>::Summed::settle() {
  const Index depth = std::exchange(waiting, 0) * lanes<T>;
  if (depth == 0) return;
  const auto factor = Shared<T>::dense(numbers_of<T>(left), slot.rows, chunk<T> * lanes<T>);
  multiply<T>(bar, factor.columns(0, depth), right.middle_rows(0, depth), Store::add);
}

template <class T>
void WorkingParameters<T>::flush_gradient(std::span<double> gradient) {
  for (const auto& block : parameters_->blocks()) flush_gradient(gradient, block.slot);
}

template <class T>
void WorkingParameters<T>::flush_gradient(std::span<double> gradient, Slot slot) {
  const View<double> total = slot.in(gradient.data());
  if (Summed* const summed = find_summed(slot)) {
    summed->settle();
    const T* const sums = numbers_of<T>(summed->bar);
    const Index width = summed->bar.cols * lanes<T>;
    for_each_entry(total, [=](Index i, Index j) { total(i, j) += sums[i * width + j]; });
    fill(summed->bar, 0);
    return;
  }
  const Lanes<T> lanes_bar = bar(slot);
  for_each_entry(total, [=](Index i, Index j) {
    total(i, j) += sum(lanes_bar(i, j));
    lanes_bar(i, j) = 0;
  });
}

template class WorkingParameters<double>;
template class WorkingParameters<float>;

}  // namespace hsde
