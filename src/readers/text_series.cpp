#include "readers/text_series.hpp"

#include <utility>

#include "readers/arrays/series_block.hpp"
#include "readers/events/event_list.hpp"
#include "readers/foam/foam_folders.hpp"
#include "readers/foam/foam_series.hpp"
#include "readers/table/long_table.hpp"
#include "readers/table/wide_table.hpp"

namespace hsde {

Series read_text_series(const DataOptions& options, const Notify& notify) {
  if (!options.path.empty() && is_foam_output(options.path[0])) {
    mention_table_keys(options, options.path[0].string(), notify);
    return read_foam_series(options, notify);
  }
  std::vector<Source> sources = read_sources(options, notify);
  if (options.bin) return read_event_lists(sources, options, notify);
  if (options.variable) return read_long_tables(std::move(sources), options, notify);
  return read_wide_tables(sources, options, notify);
}

}  // namespace hsde
