#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "readers/table/sources.hpp"

namespace hsde {

/// The channel that each row is about: the variable of a long table, or the unit of an event.
struct ColumnLabels {
  static constexpr Index none = -1;

  /// The place of a name. A number stands for itself, and is no position.
  [[nodiscard]] std::optional<Index> find(const Column& label) const;

  std::vector<std::string> names;          // rising if all are numbers; else as they first appear
  std::vector<std::vector<Index>> of_row;  // [sources][rows] index into `names`, or `none`
};

/// Without a column for them, all rows have the label "events".
[[nodiscard]] ColumnLabels read_labels(const std::vector<Source>& sources);

enum class Unseen { refuse, add };

/// The places of the labels that `channels` lists, where "3:7" stands for 3, 4, ..., 7. One that no
/// row has may be added to `labels`, with a notice. Messages call a label a `noun` of `file`.
[[nodiscard]] std::vector<Index> choose_labels(ColumnLabels& labels,
                                               const std::vector<Column>& channels, Unseen unseen,
                                               std::string_view file, std::string_view noun,
                                               const Notify& notify);

}  // namespace hsde
