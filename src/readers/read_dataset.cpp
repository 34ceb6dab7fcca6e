#include "readers/read_dataset.hpp"

#include <utility>

#include "readers/arrays/array_file.hpp"
#include "readers/arrays/series_block.hpp"
#include "readers/foam/foam_folders.hpp"
#include "readers/formats.hpp"
#include "readers/suspicions.hpp"
#include "readers/table/row_keys.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

/// The deck's reader leaves a path as it is if its $VARIABLE is not set.
void check_located(const std::vector<std::filesystem::path>& paths, std::string_view key,
                   std::string_view other_remedy) {
  for (const auto& path : paths) {
    if (!path.string().starts_with('$')) continue;
    refuse("{} is {}, but the variable {} is not set. Set it, or {}.", key, path.string(),
           path.begin()->string().substr(1), other_remedy);
  }
}

bool names_arrays(const DataOptions& options) {
  return !is_in_memory(options.path[0], options.texts) && is_array_file(options.path[0]);
}

bool names_foam(const DataOptions& options) {
  return !is_in_memory(options.path[0], options.texts) && is_foam_output(options.path[0]);
}

/// Gives every rank the inputs of the root's `table`.
void add_input_table(const Communicator& comm, Series table, const std::string& origin,
                     const DataOptions& options, bool dated, const Notify& notify, Inputs& inputs) {
  comm.on_root([&] { check_dated_alike("the data", dated, origin, table.dated); });
  Series known{{},
               std::move(table.time),
               {},
               {},
               {},
               dated,
               {},
               std::move(table.inputs),
               std::move(table.input_values)};
  comm.broadcast(known.inputs);
  comm.broadcast(known.time);
  comm.broadcast(known.input_values);
  comm.together([&] { inputs.add(known, origin, options, comm.root_only(notify)); });
}

void add_input_files(const Communicator& comm, const std::vector<std::filesystem::path>& paths,
                     const DataOptions& options, bool dated, const Notify& notify, Inputs& inputs) {
  comm.on_root([&] { check_located(paths, "data.inputs.path", "write the path out"); });
  for (const auto& path : paths) {
    Series table;
    comm.on_root([&] { table = read_input_file(path, options, notify); });
    add_input_table(comm, std::move(table), path.string(), options, dated, notify, inputs);
  }
}

Dataset assemble(const Communicator& comm, Series block, const DataOptions& options,
                 const Notify& notify) {
  mention_missing_marks(comm, block, options, comm.root_only(notify));
  return {comm, std::move(block), options, notify, [&](bool dated, Inputs& inputs) {
            add_input_files(comm, options.inputs.path, options, dated, notify, inputs);
          }};
}

/// Gives each rank its part of a large table, if all can read theirs.
bool read_in_parts(const Communicator& comm, const DataOptions& options, const Notify& notify,
                   Series& block) {
  if (comm.size() == 1 || is_in_memory(options.path[0], options.texts)) return false;
  std::optional<Series> part;
  std::vector<std::string> notices;
  comm.together([&] {
    if (!names_foam(options)) part = read_table_part(options, comm.rank(), comm.size(), notices);
  });
  if (comm.any(!part)) return false;
  for (const std::string& notice : notices) comm.root_only(notify)(notice);
  block = std::move(*part);
  return true;
}

}  // namespace

Series read_text_series(const DataOptions& options, const Notify& notify) {
  if (!options.path.empty() && names_foam(options)) {
    mention_table_keys(options, options.path[0].string(), notify);
    return read_foam_series(options, notify);
  }
  std::vector<Source> sources = read_sources(options, notify);
  if (options.bin) return read_event_lists(sources, options, notify);
  if (options.variable) return read_long_tables(std::move(sources), options, notify);
  return read_wide_tables(sources, options, notify);
}

Dataset read_dataset(const Communicator& comm, const DataOptions& options, const Notify& notify) {
  if (options.path.empty()) refuse("There are no data. Set data.path in the deck, or give --data.");
  check_located(options.path, "data.path", "give --data");
  Series block;
  bool has_arrays = false;
  comm.on_root([&] { has_arrays = names_arrays(options); });
  if (comm.any(has_arrays)) {
    mention_table_keys(options, options.path[0].string(), comm.root_only(notify));
    comm.together([&] { block = read_array_series(options, comm.rank(), comm.size()); });
    Dataset data = assemble(comm, std::move(block), options, notify);
    mention_sorted_rows(data.timeline(), options.path[0].string(), comm.root_only(notify));
    return data;
  }
  if (!read_in_parts(comm, options, notify, block)) {
    comm.on_root([&] { block = read_text_series(options, notify); });
  }
  return assemble(comm, std::move(block), options, notify);
}

Dataset read_dataset(const Communicator& comm, const Series& series, const DataOptions& options,
                     const Notify& notify) {
  Series block;
  comm.on_root([&] {
    check_series(series, "The series");
    block = series;
    mention_table_keys(options, "The series", notify);
    select_and_transform(block, options, "The series", by_row("The series"));
  });
  Dataset data = assemble(comm, std::move(block), options, notify);
  mention_sorted_rows(data.timeline(), "The series", comm.root_only(notify));
  return data;
}

std::vector<std::string> read_column_names(const Communicator& comm, DataOptions options) {
  std::vector<std::string> names;
  if (options.path.empty()) return names;
  check_located(options.path, "data.path", "give --data");
  options.path.resize(1);
  comm.on_root([&] {
    if (names_arrays(options) || names_foam(options)) return;
    names = read_sources(options, [](const std::string&) {})[0].table.names();
  });
  comm.broadcast(names);
  return names;
}

Dataset continue_inputs(const Dataset& data, const std::vector<std::filesystem::path>& paths,
                        const Series* series, const DataOptions& options, const Notify& notify) {
  const Communicator& comm = data.comm();
  const bool dated = data.timeline().dated;
  Inputs later;
  later.held = data.inputs().held;
  add_input_files(comm, paths, options, dated, notify, later);
  if (series != nullptr) {
    comm.on_root([&] {
      if (series->input_values.size() == series->time.size() * series->inputs.size()) return;
      refuse("The later inputs need a value for each time and input, and have {}. Give {}.",
             series->input_values.size(), series->time.size() * series->inputs.size());
    });
    add_input_table(comm, *series, "the later inputs", options, dated, notify, later);
  }
  return later.size() == 0 ? data : data.with_later_inputs(later, notify);
}

}  // namespace hsde
