#include "objective/time_rule.hpp"

#include "base/pack_math.hpp"

namespace hsde {

template <class T>
TimeRule::Node<T> TimeRule::node(Index n, const Draws<T>& draws,
                                 const Grading<Pack<T>>* grading) const {
  const T stratum = 1 / static_cast<T>(count_);
  const Node<T> even =
      fixed_.nodes.empty()
          ? Node<T>{(static_cast<T>(n) + draws.uniform(Purpose::time)) * stratum, stratum}
          : Node<T>{static_cast<T>(fixed_.nodes[n]), static_cast<T>(fixed_.weights[n])};
  if (grading == nullptr) return even;

  // The logarithm of (position + before) / (1 + after - position) is linear in the even position.
  const auto [before, after] = *grading;
  const Pack<T> range = log((1 + before) * (1 + after) / (before * after));
  const Pack<T> ratio = before / (1 + after) * exp(range * even.position);
  const Pack<T> rest = (1 + before + after) / (1 + ratio);
  return {min(max(ratio * rest - before, 0), 1), even.weight * range * ratio * rest / (1 + ratio)};
}

template TimeRule::Node<double> TimeRule::node(Index, const Draws<double>&,
                                               const Grading<Pack<double>>*) const;
template TimeRule::Node<float> TimeRule::node(Index, const Draws<float>&,
                                              const Grading<Pack<float>>*) const;

}  // namespace hsde
