#pragma once

#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "readers/table/sources.hpp"

namespace hsde {

/// The role of the columns of one table that no key of the deck takes.
struct ColumnRoles {
  std::vector<Index> channels;  // [D] the column of each
  std::vector<Index> text;      // those that hold words
};

struct Channels {
  std::vector<std::string> names;  // [D] as the first file spells them
  std::vector<ColumnRoles> roles;  // of each source
};

/// The channels of `data.channels`; by default every numeric column that varies over the sources.
[[nodiscard]] Channels choose_channels(const std::vector<Source>& sources,
                                       const DataOptions& options, const Notify& notify);

}  // namespace hsde
