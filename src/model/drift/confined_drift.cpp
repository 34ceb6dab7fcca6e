#include <array>
#include <utility>

#include "model/drift/drift.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

template <class T>
class ConfinedKernel;

/// f(x) - k d^3, where d_i is how far x_i lies outside the envelope. The cubic outgrows f, so no
/// path escapes. It is zero where the data are, and off during training.
class ConfinedDrift : public DriftWith<ConfinedDrift, ConfinedKernel> {
 public:
  ConfinedDrift(std::vector<std::unique_ptr<Drift>> terms, Index dim, Parameters& parameters)
      : inside(std::move(terms)),
        low(parameters.add("drift.wall.low", dim, 1, false)),
        high(parameters.add("drift.wall.high", dim, 1, false)),
        stiffness(parameters.add("drift.wall.stiffness", dim, 1, false)) {
    for (const auto& term : inside)
      priors.insert(priors.end(), term->priors.begin(), term->priors.end());
  }

  void start(Parameters& parameters, const DriftOptions& given,
             const StartingPoint& start) const override {
    for (const auto& term : inside) term->start(parameters, given, start);
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    for (const auto& term : inside) term->describe(parameters, units, arrays);
    const Vector center = as_vector(units.states.center);
    const Vector scale = as_vector(units.states.scale);
    const auto internal = [&](Slot slot) { return Vector(as_matrix(parameters[slot])); };
    arrays.push_back(named_vector("drift.wall.low", center + scale.cwiseProduct(internal(low))));
    arrays.push_back(named_vector("drift.wall.high", center + scale.cwiseProduct(internal(high))));
    arrays.push_back(named_vector(
        "drift.wall.stiffness", internal(stiffness).cwiseQuotient(scale.cwiseAbs2()) / units.time));
  }

  void to_kernel(const Parameters& parameters, std::span<double> values) const override {
    for (const auto& term : inside) term->to_kernel(parameters, values);
  }

  void from_kernel(const Parameters& parameters, std::span<double> gradient) const override {
    for (const auto& term : inside) term->from_kernel(parameters, gradient);
  }
  [[nodiscard]] const GaussianProcess* process() const override {
    return inside.empty() ? nullptr : inside[0]->process();
  }

  void confine(Parameters& parameters, const Envelope& envelope) const override {
    // One standard deviation outside, a state moves back by as much in each typical gap.
    for (Index k = 0; k < low.rows; ++k) {
      parameters[stiffness](k) = 1;
      parameters[low](k) = envelope.low[k];
      parameters[high](k) = envelope.high[k];
    }
  }

  std::vector<std::unique_ptr<Drift>> inside;
  Slot low, high, stiffness;
};

template <class T>
class ConfinedKernel final : public DriftKernel<T> {
 public:
  ConfinedKernel(const ConfinedDrift& drift, WorkingParameters<T>& parameters,
                 const JetShape& shape)
      : low_(parameters[drift.low]),
        high_(parameters[drift.high]),
        stiffness_(parameters[drift.stiffness]),
        shape_(shape) {
    for (const auto& term : drift.inside) inside_.push_back(term->kernel(parameters, shape));
  }

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    for (const auto& term : inside_) term->forward(at, jet);
    state_ = at.state;
    for_each_entry(state_, [&](Index i, Index point) {
      const auto derivatives = term_at(i, point);
      for (int k = 0; k <= shape_.order(); ++k) jet(i, point + column(i, k)) += derivatives[k];
    });
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    for (const auto& term : inside_) term->backward(jet_bar, state_bar);
    for_each_entry(state_, [&](Index i, Index point) {
      const auto derivatives = term_at(i, point);
      for (int k = 0; k <= shape_.order(); ++k) {
        state_bar(i, point) += jet_bar(i, point + column(i, k)) * derivatives[k + 1];
      }
    });
  }

 private:
  /// Derivatives 0 to 4 of -k d^3.
  [[nodiscard]] std::array<Pack<T>, 5> term_at(Index i, Index point) const {
    const Pack<T> x = state_(i, point);
    const Pack<T> d = x - min(max(x, low_(i)), high_(i));
    const Pack<T> k = stiffness_(i);
    return {-k * d * d * d, -3 * k * d * d, -6 * k * d, if_less(0, abs(d), -6 * k, 0), 0};
  }

  /// The column of derivative `order` along coordinate i alone.
  [[nodiscard]] Index column(Index i, int order) const {
    Index entry = 0;
    for (int k = 0; k < order; ++k) entry = entry * state_.rows + i;
    return shape_.column(order, entry);
  }

  std::vector<std::unique_ptr<DriftKernel<T>>> inside_;
  Shared<T> low_, high_, stiffness_;
  JetShape shape_;
  ConstLanes<T> state_;
};

}  // namespace

std::unique_ptr<Drift> make_confined_drift(std::vector<std::unique_ptr<Drift>> terms, Index dim,
                                           Parameters& parameters) {
  return std::make_unique<ConfinedDrift>(std::move(terms), dim, parameters);
}

}  // namespace hsde
