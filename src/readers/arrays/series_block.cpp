#include "readers/arrays/series_block.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/names.hpp"
#include "readers/table/census.hpp"
#include "readers/table/row_rules.hpp"

namespace hsde {
namespace {

/// What becomes of the channels of a series.
struct Selection {
  std::optional<Index> exposure;
  std::vector<Index> inputs, channels;
};

Selection select(const Series& series, const DataOptions& options, const std::string& source) {
  std::vector<std::string_view> key_of(series.channels.size());
  const auto take = [&](const Column& column, std::string_view key) {
    const Index d = find_place(column, series.channels, source, "channel", key);
    if (key_of[d] == key) refuse(R"({} has "{}" twice. Name it once.)", key, series.channels[d]);
    if (!key_of[d].empty()) {
      refuse(R"({} and {} both name "{}". Change one of them.)", key_of[d], key,
             series.channels[d]);
    }
    key_of[d] = key;
    return d;
  };
  const auto is_among = [](const Column& column, const std::vector<std::string>& names) {
    const auto* name = std::get_if<std::string>(&column);
    return name != nullptr && place_of(*name, names);
  };

  // A deck that was written for a table also suits a series that has these apart already.
  Selection selection;
  const bool has_exposure = !series.exposure.empty() || series.time.empty();
  if (options.exposure && (!has_exposure || is_among(*options.exposure, series.channels))) {
    selection.exposure = take(*options.exposure, "data.exposure");
  }
  for (const Column& input : options.inputs.columns) {
    if (is_among(input, series.inputs)) continue;
    selection.inputs.push_back(take(input, "data.inputs.columns"));
  }
  for (const Column& channel : expand_ranges(options.channels, series.channels)) {
    selection.channels.push_back(take(channel, "data.channels"));
  }
  for (Index d = 0; options.channels.empty() && d < std::ssize(key_of); ++d) {
    if (key_of[d].empty()) selection.channels.push_back(d);
  }
  if (selection.channels.empty()) {
    refuse("{} has no channel beside the inputs and the exposure. Leave one to fit.", source);
  }
  return selection;
}

void rearrange(Series& series, const Selection& selection) {
  const Index rows = std::ssize(series.time);
  const Index width = std::ssize(series.channels);
  const Index own_inputs = std::ssize(series.inputs);
  std::vector<double> values, input_values;
  values.reserve(rows * selection.channels.size());
  if (selection.exposure) series.exposure.resize(rows);
  for (Index row = 0; row < rows; ++row) {
    const auto cells = std::span(series.values).subspan(row * width, width);
    const auto own = series.input_values.begin() + row * own_inputs;
    input_values.insert(input_values.end(), own, own + own_inputs);
    for (const Index d : selection.inputs) input_values.push_back(cells[d]);
    for (const Index d : selection.channels) values.push_back(cells[d]);
    if (selection.exposure) series.exposure[row] = cells[*selection.exposure];
  }
  series.values = std::move(values);
  series.input_values = std::move(input_values);

  const std::vector<std::string> names = std::exchange(series.channels, {});
  for (const Index d : selection.inputs) series.inputs.push_back(names[d]);
  for (const Index d : selection.channels) series.channels.push_back(names[d]);
}

}  // namespace

void check_series(const Series& series, const std::string& source, std::int64_t first_row) {
  const std::size_t rows = series.time.size();
  if (series.channels.empty() || series.values.size() != rows * series.channels.size()) {
    refuse("{} has {} values for {} times and {} channels. Give one for each, NaN if missing.",
           source, series.values.size(), rows, series.channels.size());
  }
  if (!series.exposure.empty() && series.exposure.size() != rows) {
    refuse("{} has {} exposures for {} times. Give one for each, or none.", source,
           series.exposure.size(), rows);
  }
  if (series.input_values.size() != rows * series.inputs.size()) {
    refuse("{} has {} input values for {} times and {} inputs. Give one for each, NaN if missing.",
           source, series.input_values.size(), rows, series.inputs.size());
  }
  const auto is_known = [&](std::int64_t n) { return n >= 0 && n < std::ssize(series.trials); };
  if ((!series.trials.empty() || !series.trial.empty()) &&
      (series.trial.size() != rows ||
       !std::all_of(series.trial.begin(), series.trial.end(), is_known))) {
    refuse("{} must give each row the index of one of its trials, or leave both empty.", source);
  }
  for (std::size_t row = 0; row < rows; ++row) {
    if (!std::isfinite(series.time[row])) {
      refuse("{}, row {}: the time is {}. Correct or remove the row.", source, first_row + row + 1,
             series.time[row]);
    }
  }
}

std::vector<Column> varying_channels(const Series& series, const DataOptions& options,
                                     const std::string& source, const Notify& notify) {
  const std::vector<Index> channels = select(series, options, source).channels;
  std::vector<ChannelCandidate> pool;
  pool.reserve(channels.size());
  for (const Index d : channels) pool.push_back({series.channels[d]});
  for (std::size_t first = 0; first < series.values.size(); first += series.channels.size()) {
    for (std::size_t i = 0; i < pool.size(); ++i) {
      pool[i].census.add(series.values[first + channels[i]]);
    }
  }
  return default_channels(pool, source, notify);
}

Locate by_row(const std::string& source, std::int64_t first_row) {
  return [source, first_row](Index row, std::string_view /*name*/) {
    return fmt::format("{}, row {}", source, first_row + row + 1);
  };
}

void select_and_transform(Series& series, const DataOptions& options, const std::string& source,
                          const Locate& locate) {
  rearrange(series, select(series, options, source));
  const RowRules rules(options);
  const Index width = std::ssize(series.channels);
  const Index inputs = std::ssize(series.inputs);
  for (Index row = 0; row < std::ssize(series.time); ++row) {
    const auto exposure =
        series.exposure.empty() ? std::nullopt : std::optional(series.exposure[row]);
    const auto values = std::span(series.values).subspan(row * width, width);
    if (const auto flaw = rules.apply(values, series.time[row], exposure)) {
      if (!flaw->channel) refuse("{}: {}", locate(row, {}), flaw->objection);
      const std::string& name = series.channels[*flaw->channel];
      refuse(R"({}, channel "{}": {})", locate(row, name), name, flaw->objection);
    }
    for (Index u = 0; u < inputs; ++u) {
      if (!std::isinf(series.input_values[row * inputs + u])) continue;
      refuse(R"({}, input "{}": {})", locate(row, series.inputs[u]), series.inputs[u],
             infinite_value);
    }
  }
}

void mention_table_keys(const DataOptions& options, const std::string& source,
                        const Notify& notify) {
  if (!options.bin && !options.variable) return;
  notify(fmt::format("{} has a column for each channel already, so data.{} does not apply.", source,
                     options.bin ? "bin" : "variable"));
}

}  // namespace hsde
