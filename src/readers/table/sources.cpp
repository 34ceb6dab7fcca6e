#include "readers/table/sources.hpp"

#include <map>
#include <set>
#include <utility>

#include "readers/table/key_columns.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {

Source read_source(const std::string& file, std::string text, const DataOptions& options,
                   const Notify& notify) {
  Table table(file, std::exchange(text, {}), options, notify);
  KeyColumns columns = find_key_columns(table, options, notify);
  if (options.bin) find_event_columns(table, options, columns, notify);
  RowKeys keys = read_row_keys(table, std::move(columns), options, notify);
  return {std::move(table), std::move(keys)};
}

std::vector<Source> read_sources(const DataOptions& options, const Notify& notify) {
  check_text_files(options.path, options.texts);
  std::vector<Source> sources;
  sources.reserve(options.path.size());
  Index trials = 0;
  for (const auto& path : options.path) {
    Source& source = sources.emplace_back(read_source(
        path.string(), read_text_file(path, options.encoding, options.texts), options, notify));
    check_dated_alike(sources[0].table.file(), sources[0].keys.times.dated, source.table.file(),
                      source.keys.times.dated);
    source.first_trial = trials;
    trials += std::ssize(source.keys.trials);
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
