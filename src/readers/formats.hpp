#pragma once

#include "data/limits.hpp"
#include "readers/table/sources.hpp"

// A reader for each format of data. None communicates.

namespace hsde {

/// Reads tables with a row for each time and a column for each channel. Rows keep their order.
[[nodiscard]] Series read_wide_tables(const std::vector<Source>& sources,
                                      const DataOptions& options, const Notify& notify);

/// Reads tables with a row for each value, whose channel the column `data.variable` names. A
/// variable that is given twice at a time makes a second row of the series.
[[nodiscard]] Series read_long_tables(std::vector<Source> sources, const DataOptions& options,
                                      const Notify& notify);

/// Reads tables with a row for each event, and counts the events of each unit in bins of
/// `data.bin`. A row of the series has the middle of its bin as time, and the width as exposure.
[[nodiscard]] Series read_event_lists(const std::vector<Source>& sources,
                                      const DataOptions& options, const Notify& notify);

/// Reads the OpenFOAM probes, forces or force coefficients of `options.path`, with their restarts
/// merged and their fields side by side, and applies the transform.
[[nodiscard]] Series read_foam_series(const DataOptions& options, const Notify& notify);

/// Reads the tables, lists of events or OpenFOAM output of `options.path`, and applies
/// `options.transform`. With several files, each is a trial. `trials` and `trial` are always
/// filled.
[[nodiscard]] Series read_text_series(const DataOptions& options, const Notify& notify);

/// Reads only part `part` of `parts` of the rows of the files of arrays `options.path`, laid end to
/// end, and applies the transform. `trials` lists the ids that this part has.
[[nodiscard]] Series read_array_series(const DataOptions& options, Index part, Index parts,
                                       Index most_values = max_block_cells);

/// Part `part` of `parts` of a large wide table, read below a copy of its first lines. None if that
/// fails, or if the part is read otherwise than those lines alone, or gives other notices than
/// those, which go to `notices`. The whole file must then be read, to say what it holds.
[[nodiscard]] std::optional<Series> read_table_part(const DataOptions& options, Index part,
                                                    Index parts, std::vector<std::string>& notices);

/// A file of known inputs, as a series with times and inputs, but neither channels nor trials. It
/// follows `data.time` and `data.time_format` where they fit it.
[[nodiscard]] Series read_input_file(const std::filesystem::path& path, const DataOptions& data,
                                     const Notify& notify);

}  // namespace hsde
