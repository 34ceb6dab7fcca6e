#pragma once

#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "readers/table/records.hpp"

namespace hsde {

/// Where the table lies among a file's titles, units and footnotes.
struct Layout {
  std::vector<std::string> header;  // a name a column; empty where there is none
  Range body;                       // records
};

/// What to make of a first or last row that has an id, but no number.
enum class BareIds { caption, data };

/// Tells `notify` of the text that it passes over. Every record of the body has a field a column,
/// or is blank.
[[nodiscard]] Layout find_layout(const Records& records, BareIds bare_ids, const std::string& file,
                                 const Notify& notify);

/// Whether every field of the record is missing.
[[nodiscard]] bool is_blank(const Records& records, Index record);

}  // namespace hsde
