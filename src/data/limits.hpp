#pragma once

#include <string_view>

#include "base/fail.hpp"
#include "base/index.hpp"

// The sizes beyond which data are refused, before the memory is taken.

namespace hsde {

/// MPI's counts are 32-bit.
inline constexpr Index max_series_rows = 200'000'000;
inline constexpr Index max_block_cells = 2'000'000'000;  // of one rank
/// Each has a name, on every rank.
inline constexpr Index max_series_channels = 10'000'000;
/// Of a table that is built, and not read cell by cell: little text can ask for a vast one.
inline constexpr Index max_built_cells = 200'000'000;
/// Of all trials together.
inline constexpr Index max_bins = 20'000'000;
/// The variables of a long table, or the units of a list of events.
inline constexpr Index max_labels = 100'000;
/// Times by inputs, as given and as merged. Every rank holds them all.
inline constexpr Index max_input_values = 20'000'000;

inline void check_built_cells(Index rows, Index columns, std::string_view source,
                              std::string_view remedy) {
  if (columns == 0 || rows <= max_built_cells / columns) return;
  refuse("{} would make a table of {} rows by {} columns; the limit is {} cells. {}.", source, rows,
         columns, max_built_cells, remedy);
}

inline void check_label_count(Index count, std::string_view source) {
  if (count <= max_labels) return;
  refuse("{} brings the variables or units beyond the limit of {}. Check that it names them.",
         source, max_labels);
}

inline void check_input_values(Index times, Index inputs, std::string_view source) {
  if (inputs == 0 || times <= max_input_values / inputs) return;
  refuse("{}: {} input(s) at {} times are beyond the limit of {} values. Thin them, or give fewer.",
         source, inputs, times, max_input_values);
}

}  // namespace hsde
