#include "readers/table/sources.hpp"

#include <map>
#include <set>
#include <utility>

#include "readers/table/key_columns.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {

std::vector<Source> read_sources(const DataOptions& options, const Notify& notify) {
  check_text_files(options.path);
  const auto blank_rows = options.time_step ? Table::BlankRows::keep : Table::BlankRows::drop;
  std::vector<Source> sources;
  sources.reserve(options.path.size());
  Index trials = 0;
  for (const auto& path : options.path) {
    Table table(path, blank_rows, options.bin ? BareIds::data : BareIds::caption, notify);
    KeyColumns columns = find_key_columns(table, options);
    if (options.bin) find_event_columns(table, options, columns, notify);
    RowKeys keys = read_row_keys(table, std::move(columns), options, notify);
    if (!sources.empty()) {
      check_dated_alike(sources[0].table.file(), sources[0].keys.times.dated, table.file(),
                        keys.times.dated);
    }
    sources.push_back({std::move(table), std::move(keys), trials});
    trials += std::ssize(sources.back().keys.trials);
  }
  return sources;
}

Series empty_series(const std::vector<Source>& sources) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(sources.size());
  for (const Source& source : sources) paths.emplace_back(source.table.file());
  const std::vector<std::string> files = file_ids(paths);

  Series series;
  series.dated = sources[0].keys.times.dated;
  for (std::size_t s = 0; s < sources.size(); ++s) {
    const RowKeys& keys = sources[s].keys;
    for (const std::string& id : keys.trials) {
      const std::string within_file = keys.columns.trial ? "/" + id : "";
      series.trials.push_back(sources.size() == 1 ? id : files[s] + within_file);
    }
  }
  return series;
}

std::vector<std::string> file_ids(const std::vector<std::filesystem::path>& paths) {
  std::set<std::string> taken;
  for (const auto& path : paths) taken.insert(path.stem().string());
  std::map<std::string, int> uses;
  std::vector<std::string> ids;
  for (const auto& path : paths) {
    const std::string stem = path.stem().string();
    std::string id = stem;
    if (int& count = uses[stem]; count == 0) {
      count = 1;
    } else {
      while (!taken.insert(id).second) id = fmt::format("{}-{}", stem, ++count);
    }
    ids.push_back(std::move(id));
  }
  return ids;
}

}  // namespace hsde
