#include "linalg/working_parameters.hpp"

#include <algorithm>
#include <array>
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

/// (a[First], b[First], a[First + 1], b[First + 1], ...)
template <Index First, class T, std::size_t... Lane>
Pack<T> interleave(Pack<T> a, Pack<T> b, std::index_sequence<Lane...> /*lanes*/) {
  return Pack<T>::of(typename Pack<T>::Native{(Lane % 2 == 0 ? a : b)[First + Lane / 2]...});
}

/// Each lane of each of the `columns` becomes one of the `rows`, with its entries as the lanes.
template <class T>
void turn(Lanes<T> rows, ConstLanes<T> columns) {
  constexpr Index count = lanes<T>;
  for (Index j = 0; j < rows.cols; ++j) {
    for (Index k = 0; k < columns.cols; ++k) {
      std::array<Pack<T>, count> square;
#pragma GCC unroll 16
      for (Index n = 0; n < count; ++n)
        square[n] = j * count + n < columns.rows ? columns(j * count + n, k) : 0;
        // A transposition is log2(count) perfect shuffles.
#pragma GCC unroll 4
      for (Index done = 1; done < count; done *= 2) {
        const std::array<Pack<T>, count> old = square;
#pragma GCC unroll 8
        for (Index n = 0; n < count / 2; ++n) {
          square[2 * n] =
              interleave<0>(old[n], old[n + count / 2], std::make_index_sequence<count>());
          square[2 * n + 1] =
              interleave<count / 2>(old[n], old[n + count / 2], std::make_index_sequence<count>());
        }
      }
#pragma GCC unroll 16
      for (Index n = 0; n < count; ++n) rows(k * count + n, j) = square[n];
    }
  }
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

  for (Index k = 0; k < left.cols;) {
    const Index count = std::min(left.cols - k, chunk<T> - summed->waiting);
    assign(summed->left.columns(summed->waiting, count), left.columns(k, count));
    turn<T>(summed->right.middle_rows(summed->waiting * lanes<T>, count * lanes<T>),
            right.columns(k, count));
    k += count;
    if ((summed->waiting += count) == chunk<T>) summed->settle();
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
