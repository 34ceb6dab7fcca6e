#pragma once

#include "data/dataset.hpp"
#include "plan/leaps.hpp"

namespace hsde {

/// A look at each channel by itself, before there is a model: its scale, and its outliers
/// (docs/ladder.md, "The law of the observations"). It judges by a part of the rows, and finds the
/// same on any number of ranks. It points into the data. Making one is collective.
class Screening {
 public:
  /// `log_scale` is as in a Standardization. If there is none, the data choose.
  Screening(const Dataset& data, const std::optional<Numbers>& log_scale);

  /// With a likely value for each censored cell, and perhaps without the outliers. Collective.
  [[nodiscard]] Dataset regular_rows(bool drops_outliers) const;

  /// Whether in some channel the size of an error of prediction follows the level.
  [[nodiscard]] bool noise_follows_level() const;

  [[nodiscard]] const Numbers& log_scale() const { return log_scale_; }
  /// Of all ranks, held-out rows too.
  [[nodiscard]] const std::vector<Cell>& outliers() const { return outliers_; }

 private:
  /// The trials of the part, on the channel's scale; NaN for what that cannot hold.
  [[nodiscard]] std::vector<Numbers> series_of(Index channel) const;
  [[nodiscard]] double on_scale(Index channel, double cell) const;
  void find_outliers();
  /// Returns whether any channel gets one.
  bool choose_log_scales();
  [[nodiscard]] bool predicts_better_in_logs(Index channel) const;

  const Dataset* data_;
  Index channels_;
  Numbers log_scale_;
  std::vector<Range> part_trials_;
  Numbers part_;         // [rows, D]
  Range mine_, around_;  // this rank's rows, and those with their neighbours
  Numbers values_;       // of the latter
  std::vector<LeapVerdict> verdicts_;
  std::vector<Cell> outliers_;
};

}  // namespace hsde
