#pragma once

#include "base/random.hpp"
#include "linalg/quadrature.hpp"

namespace hsde {

/// Near a precise observation S grows like (position + before) or (1 + after - position), and c(t)
/// spikes like 1 / S. Times with a density of the inverse of their product flatten both spikes.
template <class Number>
struct Grading {
  Number before, after;
};

/// The times at which c(t) is taken within a segment.
class TimeRule {
 public:
  /// One random time in each of `count` equal strata.
  [[nodiscard]] static TimeRule stratified(Index count) { return {count, {}}; }
  /// Fixed times. They include the ends, or an optimiser could hide a collapsed S there.
  [[nodiscard]] static TimeRule lobatto(Index count) { return {count, gauss_lobatto(count)}; }

  [[nodiscard]] Index size() const { return count_; }

  template <class T>
  struct Node {
    Pack<T> position, weight;  // for the mean over [0, 1]
  };

  /// Node `n`, under `grading` unless that is null. The samples of `draws` must be `n`.
  template <class T>
  [[nodiscard]] Node<T> node(Index n, const Draws<T>& draws, const Grading<Pack<T>>* grading) const;

 private:
  TimeRule(Index count, Quadrature fixed) : count_(count), fixed_(std::move(fixed)) {}

  Index count_;
  Quadrature fixed_;
};

}  // namespace hsde
