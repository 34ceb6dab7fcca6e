#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"
#include "readers/table/row_keys.hpp"
#include "readers/table/table.hpp"

namespace hsde {

/// One text table of a data set.
struct Source {
  /// The trial of a row, among those of all the sources.
  [[nodiscard]] Index trial(Index row) const { return first_trial + keys.trial[row]; }
  [[nodiscard]] double time(Index row) const { return keys.times.values[row]; }

  Table table;
  RowKeys keys;
  Index first_trial = 0;
};

/// From the `text` of `file`.
[[nodiscard]] Source read_source(const std::string& file, std::string text,
                                 const DataOptions& options, const Notify& notify);

/// The tables of `options.path`: at least one, and all dated or none.
[[nodiscard]] std::vector<Source> read_sources(const DataOptions& options, const Notify& notify);

/// A series with the trials of `sources`, and as yet no rows.
[[nodiscard]] Series empty_series(const std::vector<Source>& sources);

/// The stem of each path; "-2", "-3", ... follow a stem that came before.
[[nodiscard]] std::vector<std::string> file_ids(const std::vector<std::filesystem::path>& paths);

}  // namespace hsde
