#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"

namespace hsde {

/// What is known of the N rows of a source without their values.
struct RowLabels {
  std::vector<double> time;         // [N]
  std::vector<std::int64_t> trial;  // [N] index into `trials`; may be empty for one trial
  std::vector<std::uint8_t> blank;  // [N] 1 if every value is missing
  std::vector<std::string> trials;  // may be empty for one trial
  bool dated = false;
  std::vector<double> exposure{};  // [N], positive unless the row is blank; or empty
};

struct Trial {
  std::string id;
  Range fitted;      // rows of the timeline; empty if the whole trial is held out
  Range held_out;    // the rows that follow them
  Index source = 0;  // the trial of the data that it is, or is a window of
};

/// The rows in use, trial after trial, in order of time. Times within a trial may repeat.
struct Timeline {
  std::vector<Trial> trials;
  std::vector<double> time;
  std::vector<Index> source_row;
  bool dated = false;
  std::vector<double> exposure{};  // of each row, and positive; empty if the data give none
};

/// Sorts the rows, then applies `stride`, drops blank rows, and applies `windows`, `holdout` and
/// `holdout_trials`. At least one row is left to fit.
[[nodiscard]] Timeline select_rows(const RowLabels& rows, const DataOptions& options,
                                   const Notify& notify);

/// Whether `time` lies in one of `data.windows`, or there are none.
[[nodiscard]] bool is_in_windows(double time, const DataOptions& options);

/// The median time between fitted rows of one trial, not counting nearly coincident rows; 1 if no
/// trial has two distinct times.
[[nodiscard]] double typical_gap(const Timeline& timeline);

}  // namespace hsde
