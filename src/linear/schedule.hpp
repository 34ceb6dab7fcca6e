#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "filter/trial_rows.hpp"

// What the Kalman filter needs of the rows, arranged once for all evaluations.

namespace hsde {

/// Consecutive rows of one trial, in internal units. It points into what it is made from.
struct Stretch {
  [[nodiscard]] static Stretch fitted_rows(const TrialRows& trial) {
    return {std::span(trial.time).first(trial.fitted),
            view_of(trial.values).middle_rows(0, trial.fitted), trial.forcing};
  }
  [[nodiscard]] bool continues() const { return std::ssize(time) > values.rows; }

  std::span<const double> time;  // of each row, and of the next if the trial continues elsewhere
  View<const double> values;     // [rows, D]; NaN where missing
  Forcing forcing;
  bool opens = true;  // whether its first row is the trial's
};

/// The drift's offset over a piece of time is linear in a drive: 1, then u at the piece's start,
/// then, if inputs are `sloped`, their rates of change.
struct DriveShape {
  [[nodiscard]] Index size() const { return 1 + inputs * (sloped ? 2 : 1); }

  Index inputs = 0;
  bool sloped = false;
};

/// Cuts [begin, end] at the inputs' knots. Appends each piece's length and drive.
void cut_at_knots(const Forcing& forcing, DriveShape shape, double begin, double end,
                  Numbers& lengths, Numbers& drives);

/// A row, and the gap that follows it: of length zero after a trial's last row.
struct RowStep {
  auto operator<=>(const RowStep&) const = default;

  std::int32_t gap = 0, pattern = 0;
};

/// M stretches with the same gaps, knots and missing cells, and so the same covariances.
struct Cohort {
  [[nodiscard]] Index size() const { return std::ssize(members); }

  std::vector<Index> members;  // among the stretches
  std::vector<RowStep> steps;
  std::vector<Index> first_piece;        // [steps + 1]
  std::vector<std::int32_t> piece_gaps;  // [pieces]
  Numbers values;                        // [steps, M, D]; zero where missing
  Numbers drives;                        // [pieces, M, drive]
};

struct Schedule {
  /// A stretch that is not a whole trial is a cohort of its own. An empty one is in none.
  Schedule(std::span<const Stretch> stretches, Index inputs);

  DriveShape drive;
  Numbers gaps;                                     // distinct beyond rounding
  std::vector<Index> gap_uses;                      // by cohorts' steps and pieces
  std::vector<std::vector<std::uint8_t>> patterns;  // each [D]: 1 where observed
  std::vector<Cohort> cohorts;
};

}  // namespace hsde
