#pragma once

#include "filter/gaussian.hpp"
#include "parallel/communicator.hpp"

// Linear Gaussian algebra in square roots, for M trials that differ only in their values. It never
// subtracts or inverts a covariance, so singular and very unequal ones do no harm.

namespace hsde {

/// x' = matrix x + offsets + root z, with z standard normal. A law has a matrix with no columns.
struct Conditional {
  [[nodiscard]] static Conditional identity(Index states, Index trials);
  [[nodiscard]] static Conditional law(const Gaussian& gaussian, Index trials);

  Matrix matrix;   // [K, K or 0]
  Matrix offsets;  // [K, M]
  Matrix root;     // [K, at most K]
};

/// What some rows say about a state: exp(-|Z x + e|^2 / 2).
struct Evidence {
  [[nodiscard]] static Evidence none(Index states, Index trials) {
    return {states, Matrix(0, states + trials)};
  }
  /// Takes in more rows [Z | e], and keeps no more than K.
  void add(const Matrix& more);

  Index states = 0;
  Matrix rows;  // [Z | e], with a column of e for each trial
};

/// root root^T = covariance, with a column for each direction that rounding has not made up.
[[nodiscard]] Matrix semidefinite_root(const Matrix& covariance);

/// One after the other.
[[nodiscard]] Conditional chain(const Conditional& first, const Conditional& second);

/// `step`, given `evidence` about its end. That becomes the evidence about its start. To
/// `log_shrinkage`, if given, is added the logarithm of the factor by which z's volume shrinks.
[[nodiscard]] Conditional given_evidence(const Conditional& step, Evidence& evidence,
                                         double* log_shrinkage = nullptr);

/// Some consecutive rows, as an element of the filter's associative scan (Särkkä and
/// García-Fernández, 2021): what they say about their first state, and given that state and them,
/// the law of the state after them. Of one trial.
struct ScanElement {
  [[nodiscard]] static ScanElement identity(Index states) {
    return {Evidence::none(states, 1), Conditional::identity(states, 1)};
  }

  Evidence evidence;
  Conditional next;
};

[[nodiscard]] ScanElement join(const ScanElement& first, const ScanElement& second);

/// The join of the elements of all ranks before this one, or of all after it. It takes
/// log2(ranks) rounds. Collective.
[[nodiscard]] ScanElement join_earlier_ranks(const Communicator& comm, const ScanElement& mine);
[[nodiscard]] ScanElement join_later_ranks(const Communicator& comm, const ScanElement& mine);

}  // namespace hsde
