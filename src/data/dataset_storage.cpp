// The members of Dataset that put it in a file, bring it back, and tell whether it has changed.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/cell_value.hpp"
#include "base/spelling.hpp"
#include "data/dataset.hpp"

namespace hsde {
namespace {

/// The signals of all inputs, end to end.
struct FlatSignals {
  std::vector<std::int64_t> rows;  // [signals, 3]: the input, and the range of its knots
  std::vector<double> knots;       // [knots, 2]: time and value
};

FlatSignals flatten(const Inputs& inputs) {
  FlatSignals flat;
  for (Index u = 0; u < inputs.size(); ++u) {
    for (const Signal& signal : inputs.signals[u]) {
      const Index first = std::ssize(flat.knots) / 2;
      flat.rows.insert(flat.rows.end(), {u, first, first + std::ssize(signal.time)});
      for (std::size_t i = 0; i < signal.time.size(); ++i) {
        flat.knots.insert(flat.knots.end(), {signal.time[i], signal.value[i]});
      }
    }
  }
  return flat;
}

void store_inputs(Hdf5Writer& file, const Inputs& inputs) {
  const FlatSignals flat = flatten(inputs);
  file.add_texts("data/input", inputs.names);
  file.add("data/input_rows", flat.rows, {std::ssize(flat.rows) / 3, 3});
  file.add("data/input_knots", flat.knots, {std::ssize(flat.knots) / 2, 2});
  file.add("data/input_held", std::int64_t{inputs.held ? 1 : 0});
}

Inputs restore_inputs(const SharedReader& file) {
  Inputs inputs;
  inputs.names = file.read<std::string>("data/input");
  inputs.held = file.scalar<std::int64_t>("data/input_held") != 0;
  inputs.signals.resize(inputs.names.size());
  const FlatSignals flat{file.read<std::int64_t>("data/input_rows"),
                         file.read<double>("data/input_knots")};
  for (std::size_t at = 0; at + 2 < flat.rows.size(); at += 3) {
    Signal& signal = inputs.signals.at(flat.rows[at]).emplace_back();
    for (Index knot = flat.rows[at + 1]; knot < flat.rows[at + 2]; ++knot) {
      signal.time.push_back(flat.knots.at(2 * knot));
      signal.value.push_back(flat.knots.at(2 * knot + 1));
    }
  }
  file.comm().together([&] { inputs.merge_signals(); });
  return inputs;
}

std::vector<std::int64_t> trial_sources(const Timeline& timeline) {
  std::vector<std::int64_t> sources;
  sources.reserve(timeline.trials.size());
  for (const Trial& trial : timeline.trials) sources.push_back(trial.source);
  return sources;
}

}  // namespace

std::vector<std::int64_t> Dataset::trial_rows() const {
  std::vector<std::int64_t> rows;
  for (const Trial& trial : timeline_.trials) {
    rows.insert(rows.end(), {trial.fitted.begin, trial.fitted.end, trial.held_out.end});
  }
  return rows;
}

std::optional<std::string> Dataset::change_from(const Dataset& before, double rounding) const {
  if (before.describe_size() != describe_size()) {
    return fmt::format("the data had {}, and now have {}", before.describe_size(), describe_size());
  }
  for (const auto& [noun, then, now] : {std::tuple{"channels", before.channels_, channels_},
                                        {"inputs", before.inputs_.names, inputs_.names},
                                        {"trials", before.trial_ids(), trial_ids()}}) {
    if (then == now) continue;
    return fmt::format("the {} were {}, and are now {}", noun, list_briefly(then),
                       list_briefly(now));
  }
  const auto frame = [](const Dataset& data) {
    const Timeline& timeline = data.timeline_;
    FlatSignals flat = flatten(data.inputs_);
    return std::tuple(std::tie(timeline.time, timeline.dated, timeline.exposure), data.trial_rows(),
                      flat.rows, flat.knots,
                      flat.rows.empty() ? std::vector<std::int64_t>{} : trial_sources(timeline));
  };
  const Range mine = comm_->local_range(std::ssize(timeline_.time));
  const bool same = std::ranges::equal(fetch(mine), before.fetch(mine), [&](double a, double b) {
    if (limit_of(a) || limit_of(b)) return std::bit_cast<Index>(a) == std::bit_cast<Index>(b);
    return std::isnan(a) ? std::isnan(b) : std::abs(a - b) <= rounding * std::abs(a);
  });
  if (!comm_->any(!same) && frame(*this) == frame(before)) return {};
  return "a time or a value in the data has changed";
}

std::uint64_t Dataset::format1_fingerprint() const {
  const Index count = std::ssize(timeline_.time);
  const Range mine = comm_->local_range(count);
  std::vector<double> values = fetch(mine);
  for (double& value : values) {
    // The last bits of a transformed value depend on the machine's logarithm.
    int exponent = 0;
    const double rounded = static_cast<float>(std::frexp(value, &exponent));
    value = std::isnan(value) ? HUGE_VAL : std::ldexp(rounded, exponent);
  }
  const Index width = std::ssize(channels_);
  std::uint64_t total = comm_->sum(checksum(std::as_bytes(std::span(values)), mine.begin * width));
  Index words = count * width;
  const auto add = [&](const auto& items) {
    total += checksum(std::as_bytes(std::span(items)), words);
    words += std::ssize(items);
  };
  add(timeline_.time);
  add(trial_rows());
  add(timeline_.exposure);
  if (inputs_.size() > 0) {
    const FlatSignals flat = flatten(inputs_);
    add(flat.rows);
    add(flat.knots);
    add(trial_sources(timeline_));
    add(std::array{std::int64_t{inputs_.held ? 1 : 0}});
  }
  return total;
}

void Dataset::store(Hdf5Writer& file, std::vector<double>& rows) const {
  const Range mine = comm_->local_range(std::ssize(timeline_.time));
  rows = fetch(mine);
  const std::vector<std::string> ids = trial_ids();
  file.add_texts("data/channel", channels_);
  file.add_texts("data/trial_id", ids);
  file.add("data/trial_rows", trial_rows(), {std::ssize(ids), 3});
  file.add("data/trial_source", trial_sources(timeline_), {std::ssize(ids)});
  file.add("data/dated", std::int64_t{timeline_.dated ? 1 : 0});
  file.add_rows("data/time", std::span(timeline_.time).subspan(mine.begin, mine.size()));
  file.add_rows("data/values", rows, {std::ssize(channels_)});
  if (!timeline_.exposure.empty()) {
    file.add_rows("data/exposure", std::span(timeline_.exposure).subspan(mine.begin, mine.size()));
  }
  if (inputs_.size() > 0) store_inputs(file, inputs_);
}

Dataset Dataset::restore(const SharedReader& file) {
  Dataset data(file.comm());
  data.channels_ = file.read<std::string>("data/channel");
  Timeline& timeline = data.timeline_;
  timeline.dated = file.scalar<std::int64_t>("data/dated") != 0;
  timeline.time = file.read<double>("data/time");
  timeline.source_row.resize(timeline.time.size());
  std::iota(timeline.source_row.begin(), timeline.source_row.end(), 0);
  const auto rows = file.read<std::int64_t>("data/trial_rows");
  for (const std::string& id : file.read<std::string>("data/trial_id")) {
    const auto* const bounds = &rows.at(3 * timeline.trials.size());
    timeline.trials.push_back({id, {bounds[0], bounds[1]}, {bounds[1], bounds[2]}});
  }
  if (file.has("data/trial_source")) {
    const auto sources = file.read<std::int64_t>("data/trial_source");
    for (std::size_t n = 0; n < sources.size(); ++n) timeline.trials.at(n).source = sources[n];
  }
  if (file.has("data/exposure")) timeline.exposure = file.read<double>("data/exposure");
  if (file.has("data/input")) data.inputs_ = restore_inputs(file);
  const Range mine = file.comm().local_range(std::ssize(timeline.time));
  Numbers block(mine.size() * data.channels_.size());
  file.read_rows("data/values", mine, std::ssize(data.channels_), block);
  data.block_ = std::make_shared<const Numbers>(std::move(block));
  return data;
}

}  // namespace hsde
