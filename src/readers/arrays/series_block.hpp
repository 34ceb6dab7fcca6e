#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"

// What sources with named channels and no cells share, such as HDF5 files and series in memory.

namespace hsde {

/// Refuses a series whose members disagree in size, or whose times are not finite.
void check_series(const Series& series, const std::string& source, std::int64_t first_row = 0);

/// The channels that vary, and that `options` takes neither as an input nor as the exposure.
[[nodiscard]] std::vector<Column> varying_channels(const Series& series, const DataOptions& options,
                                                   const std::string& source, const Notify& notify);

/// Where a row has its value of a channel or input: the start of an error message.
using Locate = std::function<std::string(Index row, std::string_view name)>;

/// Names a row of `source` by its number, counting from `first_row`.
[[nodiscard]] Locate by_row(const std::string& source, std::int64_t first_row = 0);

/// Moves the channels that `options` takes as inputs and as the exposure there, keeps its channels,
/// and applies its transform.
void select_and_transform(Series& series, const DataOptions& options, const std::string& source,
                          const Locate& locate);

/// Tells that `source` is read as it is, if `options` describes a long table or a list of events.
void mention_table_keys(const DataOptions& options, const std::string& source,
                        const Notify& notify);

}  // namespace hsde
