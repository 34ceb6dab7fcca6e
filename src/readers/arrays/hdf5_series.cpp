#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/fail.hpp"
#include "data/limits.hpp"
#include "io/hdf5_reader.hpp"
#include "readers/arrays/series_block.hpp"
#include "readers/formats.hpp"

namespace hsde {
namespace {

/// Checks the shapes, and returns [N, D].
std::pair<Index, Index> table_shape(const Hdf5Reader& file, const DataOptions& options) {
  if (!file.has("values")) file.fail("it has no /values");
  const std::vector<Index> shape = file.shape("values");
  if (shape.empty() || shape.size() > 2) file.fail("/values must be [rows, channels]");
  const Index rows = shape[0];
  const Index channels = shape.size() == 2 ? shape[1] : 1;
  if (rows == 0 || channels == 0) file.fail("/values is empty");
  if (!options.time_step && !file.has("time")) file.fail("it has no /time; set data.time_step");

  for (const auto& [name, length] :
       {std::pair{"time", rows}, {"trial", rows}, {"exposure", rows}, {"channel", channels}}) {
    if (!file.has(name)) continue;
    const std::vector<Index> other = file.shape(name);
    if (other != std::vector{length} && other != std::vector<Index>{length, 1}) {
      file.fail(fmt::format("/values is {} rows by {} channels, so /{} must list {} entries", rows,
                            channels, name, length));
    }
  }
  return {rows, channels};
}

std::vector<std::string> read_labels(const Hdf5Reader& file, const std::string& name, Range rows) {
  if (file.is_text(name)) return file.read<std::string>(name, rows);
  const auto reals = file.read<double>(name, rows);
  const auto integers = file.read<std::int64_t>(name, rows);  // exact beyond 2^53
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < reals.size(); ++i) {
    if (!std::isfinite(reals[i])) file.fail(fmt::format("/{} has a {}", name, reals[i]));
    labels.push_back(static_cast<double>(integers[i]) == reals[i] ? std::to_string(integers[i])
                                                                  : fmt::format("{}", reals[i]));
  }
  return labels;
}

Series read_rows(const Hdf5Reader& file, Range rows, Index channels, const DataOptions& options) {
  Series series;
  if (file.has("channel")) series.channels = read_labels(file, "channel", {0, channels});
  for (Index d = std::ssize(series.channels); d < channels; ++d) {
    series.channels.push_back(fmt::format("column {}", d + 1));
  }
  series.values = file.read<double>("values", rows);
  if (file.has("exposure")) series.exposure = file.read<double>("exposure", rows);
  if (options.time_step) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      series.time.push_back(static_cast<double>(row) * *options.time_step);
    }
  } else {
    series.time = file.read<double>("time", rows);
  }
  return series;
}

}  // namespace

Series read_hdf5_series(const DataOptions& options, Index part, Index parts) {
  std::vector<std::pair<Index, Index>> shapes;
  Index total = 0;
  for (const auto& path : options.path) {
    shapes.push_back(table_shape(Hdf5Reader(path, Hdf5Reader::Origin::user), options));
    total += shapes.back().first;
    if (total > max_series_rows) {
      refuse("{} brings the rows to {}; the limit is {}. Thin the series.", path.string(), total,
             max_series_rows);
    }
    if (shapes.back().second > max_series_channels) {
      refuse("{} has {} channels; the limit is {}. Reduce them to modes with hsde pod.",
             path.string(), shapes.back().second, max_series_channels);
    }
    if (total * shapes.back().second / parts > max_block_cells) {
      refuse(
          "{} brings each rank beyond the limit of {} values. Thin the series, or use more ranks.",
          path.string(), max_block_cells);
    }
  }

  const Range mine = even_part(total, part, parts);
  const std::vector<std::string> ids = file_ids(options.path);
  Series all;
  bool has_exposure = false;
  std::unordered_map<std::string, Index> trial_index;
  for (Index n = 0, first = 0; n < std::ssize(shapes); first += shapes[n++].first) {
    const auto [count, channels] = shapes[n];
    const Range rows{std::clamp<Index>(mine.begin - first, 0, count),
                     std::clamp<Index>(mine.end - first, 0, count)};
    const Hdf5Reader file(options.path[n], Hdf5Reader::Origin::user);
    Series block = read_rows(file, rows, channels, options);
    check_series(block, options.path[n], rows.begin);
    select_and_transform(block, options, options.path[n], by_row(options.path[n], rows.begin));
    if (n > 0 && (block.channels != all.channels || block.inputs != all.inputs)) {
      file.fail("its channels are not those of " + options.path[0].string());
    }
    if (n == 0) has_exposure = file.has("exposure");
    if (file.has("exposure") != has_exposure) {
      file.fail(fmt::format("only one of it and {} has /exposure", options.path[0].string()));
    }
    all.channels = block.channels;
    all.inputs = block.inputs;
    for (const auto part_of :
         {&Series::time, &Series::values, &Series::exposure, &Series::input_values}) {
      (all.*part_of).insert((all.*part_of).end(), (block.*part_of).begin(), (block.*part_of).end());
    }

    const bool labelled = file.has("trial");
    const auto labels = labelled ? read_labels(file, "trial", rows) : std::vector<std::string>{};
    const std::string prefix = ids.size() > 1 ? ids[n] + (labelled ? "/" : "")
                               : labelled     ? ""
                                              : "0";
    for (Index row = 0; row < rows.size(); ++row) {
      const auto [entry, is_new] =
          trial_index.try_emplace(labelled ? prefix + labels[row] : prefix, trial_index.size());
      if (is_new) all.trials.push_back(entry->first);
      all.trial.push_back(entry->second);
    }
  }
  return all;
}

}  // namespace hsde
