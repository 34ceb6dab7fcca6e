#pragma once

#include "filter/trial_rows.hpp"

namespace hsde {

/// States that are read off smooth rows, with their velocities: the leading principal components of
/// the channels in the user's units, or of one channel's delays, each with unit variance. It has
/// the whole rows with three more on either side, of a part of the data, and is alike on every
/// rank.
struct SmoothStates {
  [[nodiscard]] static Index most_states(Index channels) { return channels > 1 ? channels : 3; }

  /// Collective.
  SmoothStates(const Dataset& data, const Units& units, Index dim);

  [[nodiscard]] Index size() const { return channels.rows(); }
  /// Whether the rows are dense and clean enough to tell the velocities.
  [[nodiscard]] bool are_smooth() const { return roughness < 0.1; }

  Matrix channels;    // [N, D], standardised
  Matrix variables;   // [N, K + U]: the states, and the known inputs
  Matrix velocities;  // [N, K]
  Numbers time;
  std::vector<Index> run_end;  // for each row, the end of the consecutive rows that it is among
  Matrix first_states;         // of the trials
  /// The relative difference between the velocities from three rows and from seven.
  double roughness = HUGE_VAL;
  Index rows_a_turn = 1;  // roughly
};

}  // namespace hsde
