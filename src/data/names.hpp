#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"

// Looking up what the user names.

namespace hsde {

/// The place of `name`; failing that, of the only name that differs from it just in letter case.
[[nodiscard]] std::optional<Index> place_of(std::string_view name,
                                            const std::vector<std::string>& names);

/// The same, or the place of a number that counts from 1. If there is none, refuses with what
/// `source` lacks: a `noun`, for the deck's `key`.
[[nodiscard]] Index find_place(const Column& column, const std::vector<std::string>& names,
                               std::string_view source, std::string_view noun,
                               std::string_view key);

/// Replaces each "first:last" that is not itself among `names` by the names from first to last.
/// Either end is a name, or a number from 1.
[[nodiscard]] std::vector<Column> expand_ranges(const std::vector<Column>& columns,
                                                const std::vector<std::string>& names);

/// Tells of two `names` that differ only in letter case, spaces or a closing point, as typing
/// errors do. Messages call a name a `noun` of `file`.
void mention_lookalikes(const std::vector<std::string>& names, std::string_view file,
                        std::string_view noun, const Notify& notify);

}  // namespace hsde
