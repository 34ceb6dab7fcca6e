#include "model/drift/shallow_network.hpp"

#include <array>

namespace hsde {
namespace {

/// Calls `visit(i)` for i < Count, unrolled, so that the arrays it indexes can live in registers.
template <Index Count, class Visit>
void repeat(Visit visit) {
#pragma GCC unroll 8
  for (Index i = 0; i < Count; ++i) visit(i);
}

/// f(x) = c + sum over the units of v sigma(w . x + b), whose Jacobian is the sum of sigma' v w^T.
template <class T, Index K>
class ShallowKernel final : public DriftKernel<T> {
 public:
  ShallowKernel(const Network& network, WorkingParameters<T>& parameters, const JetShape& shape)
      : activation_(network.activation),
        w_(parameters[network.layers[0].weight]),
        b_(parameters[network.layers[0].bias]),
        v_(parameters[network.layers[1].weight]),
        c_(parameters[network.layers[1].bias]),
        w_bar_(parameters.bar(network.layers[0].weight)),
        b_bar_(parameters.bar(network.layers[0].bias)),
        v_bar_(parameters.bar(network.layers[1].weight)),
        c_bar_(parameters.bar(network.layers[1].bias)),
        learned_(parameters.learned(network.layers[0].weight)),
        has_jacobian_(shape.order() == 1),
        units_(w_.rows, shape.points()),
        slopes_(w_.rows, shape.points() * (shape.order() + 1)) {}

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    state_ = at.state;
    for (Index point = 0; point < state_.cols; ++point) enter(point);
    activate<T>(activation_, units_, slopes_, units_);
    for_each_group(
        [&]<Index Points, bool Jacobian>(Index first) { gather<Points, Jacobian>(first, jet); });
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    add_columns(c_bar_, jet_bar.columns(0, state_.cols));
    for_each_group([&]<Index Points, bool Jacobian>(Index first) {
      if (learned_) return pull_back<Points, Jacobian, true>(first, jet_bar, state_bar);
      pull_back<Points, Jacobian, false>(first, jet_bar, state_bar);
    });
  }

 private:
  using Column = std::array<Pack<T>, K>;

  template <Index Count>
  static std::array<Column, Count> load(ConstLanes<T> from, Index first) {
    std::array<Column, Count> columns{};
    repeat<Count>(
        [&](Index j) { repeat<K>([&](Index i) { columns[j][i] = from(i, first + j); }); });
    return columns;
  }

  template <std::size_t Count>
  static void add_to(Lanes<T> to, Index first, const std::array<Column, Count>& columns) {
    repeat<Count>([&](Index j) { repeat<K>([&](Index i) { to(i, first + j) += columns[j][i]; }); });
  }

  /// Takes one point with its Jacobian, or plain points two at a time.
  template <class Visit>
  void for_each_group(Visit visit) const {
    if (has_jacobian_) return visit.template operator()<1, true>(0);
    Index first = 0;
    for (; first + 2 <= state_.cols; first += 2) visit.template operator()<2, false>(first);
    if (first < state_.cols) visit.template operator()<1, false>(first);
  }

  [[gnu::flatten]] void enter(Index point) {
    const Shared<T> w = w_;
    const Shared<T> b = b_;
    const Lanes<T> units = units_;
    const Column x = load<1>(state_, point)[0];
    for (Index unit = 0; unit < units.rows; ++unit) {
      Pack<T> z = b.data[unit];
      const T* const row = w.data + unit * K;
      repeat<K>([&](Index j) { z += row[j] * x[j]; });
      units(unit, point) = z;
    }
  }

  template <Index Points, bool Jacobian>
  [[gnu::flatten]] void gather(Index first, Lanes<T> jet) const {
    std::array<Column, Points + (Jacobian ? K : 0)> sums{};
    repeat<Points>([&](Index p) { repeat<K>([&](Index i) { sums[p][i] = c_(i); }); });
    for (Index unit = 0; unit < units_.rows; ++unit) {
      repeat<sums.size()>([&](Index column) {
        const Pack<T> factor = column < Points
                                   ? units_(unit, first + column)
                                   : slopes_(unit) * w_.data[unit * K + column - Points];
        repeat<K>([&](Index i) { sums[column][i] += v_(i, unit) * factor; });
      });
    }
    add_to(jet, first, sums);
  }

  template <Index Points, bool Jacobian, bool Learned>
  [[gnu::flatten]] void pull_back(Index first, ConstLanes<T> jet_bar, Lanes<T> state_bar) const {
    // Copies, which the compiler knows that no store below can change.
    const ConstLanes<T> units = units_;
    const ConstLanes<T> slopes = slopes_;
    const Shared<T> all_v = v_;
    const T* const all_w = w_.data;
    const Lanes<T> all_v_bar = v_bar_;
    Pack<T>* const all_w_bar = w_bar_.data;
    Pack<T>* const all_b_bar = b_bar_.data;

    const auto bars = load<Points + (Jacobian ? K : 0)>(jet_bar, first);
    const auto x = load<Points>(state_, first);
    std::array<Column, Points> x_bar{};
    for (Index unit = 0; unit < units.rows; ++unit) {
      const T* const w = all_w + unit * K;
      const auto along_v = [&](const Column& bar) {
        Pack<T> total = all_v(0, unit) * bar[0];
        repeat<K - 1>([&](Index i) { total += all_v(i + 1, unit) * bar[i + 1]; });
        return total;
      };
      Column w_bar = load<1>(Lanes<T>::dense(all_w_bar + unit * K, K, 1), 0)[0];
      Column v_bar = load<1>(all_v_bar, unit)[0];
      Pack<T> b_bar = all_b_bar[unit];
      repeat<Points>([&](Index p) {
        const Pack<T> slope = slopes(unit, first + p);
        Pack<T> z_bar = slope * along_v(bars[p]);
        if constexpr (Jacobian) {
          repeat<K>([&](Index j) {
            const Pack<T> product_bar = along_v(bars[1 + j]);  // of sigma' w_j
            z_bar += slopes(unit, 1) * w[j] * product_bar;
            w_bar[j] += slope * product_bar;
            repeat<K>([&](Index i) { v_bar[i] += slope * w[j] * bars[1 + j][i]; });
          });
        }
        b_bar += z_bar;
        repeat<K>([&](Index k) {
          x_bar[p][k] += w[k] * z_bar;
          w_bar[k] += z_bar * x[p][k];
          v_bar[k] += units(unit, first + p) * bars[p][k];
        });
      });
      if constexpr (Learned) {
        all_b_bar[unit] = b_bar;
        repeat<K>([&](Index k) {
          all_w_bar[unit * K + k] = w_bar[k];
          all_v_bar(k, unit) = v_bar[k];
        });
      }
    }
    add_to(state_bar, first, x_bar);
  }

  Activation activation_;
  Shared<T> w_, b_, v_, c_;
  Lanes<T> w_bar_, b_bar_, v_bar_, c_bar_;
  bool learned_, has_jacobian_;
  Batch<T> units_, slopes_;  // sigma, and its first derivative or two
  ConstLanes<T> state_;
};

}  // namespace

template <class T>
std::unique_ptr<DriftKernel<T>> make_shallow_kernel(const Network& network,
                                                    WorkingParameters<T>& parameters,
                                                    const JetShape& shape) {
  if (network.layers.size() != 2 || shape.order() > 1) return nullptr;
  switch (network.layers[0].weight.cols) {
    case 1:
      return std::make_unique<ShallowKernel<T, 1>>(network, parameters, shape);
    case 2:
      return std::make_unique<ShallowKernel<T, 2>>(network, parameters, shape);
    case 3:
      return std::make_unique<ShallowKernel<T, 3>>(network, parameters, shape);
    case 4:
      return std::make_unique<ShallowKernel<T, 4>>(network, parameters, shape);
    default:
      return nullptr;
  }
}

template std::unique_ptr<DriftKernel<double>> make_shallow_kernel(const Network&,
                                                                  WorkingParameters<double>&,
                                                                  const JetShape&);
template std::unique_ptr<DriftKernel<float>> make_shallow_kernel(const Network&,
                                                                 WorkingParameters<float>&,
                                                                 const JetShape&);

}  // namespace hsde
