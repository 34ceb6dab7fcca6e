#include "data/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/ranges.h>
#include <numeric>
#include "base/cell_value.hpp"
#include "data/dates.hpp"
#include "data/limits.hpp"
#include "parallel/row_exchange.hpp"

namespace hsde {
namespace {

/// The labels of all ranks' rows. Trials with one id on several ranks become one.
RowLabels gather_labels(const Communicator& comm, Series& block) {
  const Index width = std::ssize(block.channels);
  std::vector<std::uint8_t> blank(block.time.size());
  for (Index row = 0; row < std::ssize(blank); ++row) {
    const auto values = std::span(block.values).subspan(row * width, width);
    blank[row] = std::all_of(values.begin(), values.end(), is_absent);
  }
  const Index first_id = comm.place(std::ssize(block.trials)).begin;
  for (std::int64_t& trial : block.trial) trial += first_id;

  RowLabels labels{comm.concatenate(block.time), comm.concatenate(block.trial),
                   comm.concatenate(blank),      {},
                   comm.any(block.dated),        comm.concatenate(block.exposure)};
  std::unordered_map<std::string, Index> index_of;
  std::vector<Index> merged;
  for (const std::string& id : comm.concatenate(block.trials)) {
    const auto [entry, is_new] = index_of.try_emplace(id, index_of.size());
    if (is_new) labels.trials.push_back(id);
    merged.push_back(entry->second);
  }
  for (std::int64_t& trial : labels.trial) trial = merged[trial];
  return labels;
}

/// Makes the time of a row count from its trial's first row, and not from the file's.
void restart_clocks(RowLabels& labels, double step) {
  std::vector<Index> seen(labels.trials.size());
  for (std::size_t row = 0; row < labels.time.size(); ++row) {
    labels.time[row] = static_cast<double>(seen[labels.trial[row]]++) * step;
  }
}

/// Gives every rank the inputs in the ranks' blocks, whose rows have the `labels`.
void add_input_columns(const Communicator& comm, const Series& block, const RowLabels& labels,
                       const DataOptions& options, const Notify& notify, Inputs& inputs) {
  Series all;
  all.inputs = block.inputs;
  comm.broadcast(all.inputs);
  if (all.inputs.empty()) return;
  const std::string origin = "data.inputs.columns";
  check_input_values(std::ssize(labels.time), std::ssize(all.inputs), origin);
  all.input_values = comm.concatenate(block.input_values);
  comm.together([&] {
    all.time = labels.time;
    all.trial = labels.trial;
    all.trials = labels.trials;
    all.dated = labels.dated;
    inputs.add(all, origin, options, comm.root_only(notify));
  });
}

}  // namespace

Dataset::Dataset(const Communicator& comm, Series block, const DataOptions& options,
                 const Notify& notify, const AddInputs& add_inputs)
    : comm_(&comm) {
  comm.broadcast(block.channels);
  RowLabels labels = gather_labels(comm, block);
  if (options.time_step && !labels.trials.empty()) restart_clocks(labels, *options.time_step);
  comm.together([&] { timeline_ = select_rows(labels, options, notify); });
  channels_ = std::move(block.channels);
  block_ = std::make_shared<const Numbers>(std::move(block.values));

  inputs_.held = options.inputs.interpolation != "linear";
  add_input_columns(comm, block, labels, options, notify, inputs_);
  add_inputs(labels.dated, inputs_);
  bool varies = false;
  for (Index u = 0; u < inputs_.size(); ++u) varies = varies || !inputs_.is_constant(u);
  if (varies && inputs_.held && !options.inputs.stamped && options.inputs.doses.empty()) {
    comm.root_only(notify)(
        "Each input acts from its time until the next. If it is a total or a mean of the period "
        R"(that ends at its time, set data.inputs.stamped = "end"; if not, "start".)");
  }
  comm.together([&] {
    inputs_.merge_signals();
    for (const Trial& trial : timeline_.trials) {
      check_inputs_cover(trial, timeline_.time[trial.held_out.end - 1]);
    }
  });
}

std::vector<double> Dataset::fetch(Range rows) const {
  return fetch_rows(*comm_, *block_, std::ssize(channels_),
                    std::span(timeline_.source_row).subspan(rows.begin, rows.size()));
}

Dataset Dataset::with_trials(std::vector<Trial> trials) const {
  Dataset other = *this;
  other.timeline_.trials = std::move(trials);
  return other;
}

Dataset Dataset::with_cells(const std::vector<Cell>& cells) const {
  const Range mine = comm_->local_range(std::ssize(timeline_.time));
  Numbers rows = fetch(mine);
  for (const auto& [row, channel, value] : cells) {
    if (mine.contains(row)) rows[(row - mine.begin) * std::ssize(channels_) + channel] = value;
  }
  Dataset other = *this;
  other.block_ = std::make_shared<const Numbers>(std::move(rows));
  std::iota(other.timeline_.source_row.begin(), other.timeline_.source_row.end(), 0);
  return other;
}

Dataset Dataset::with_channels(const std::vector<std::string>& names) const {
  const std::size_t rows = block_->size() / channels_.size();
  Numbers values(rows * names.size(), NAN);
  for (std::size_t d = 0; d < names.size(); ++d) {
    const std::size_t own = std::ranges::find(channels_, names[d]) - channels_.begin();
    for (std::size_t row = 0; own < channels_.size() && row < rows; ++row)
      values[row * names.size() + d] = (*block_)[row * channels_.size() + own];
  }
  Dataset other = *this;
  other.channels_ = names;
  other.block_ = std::make_shared<const Numbers>(std::move(values));
  return other;
}

bool Dataset::has_censored_cells() const {
  const auto is_censored = [](double cell) { return limit_of(cell).has_value(); };
  return comm_->any(std::ranges::any_of(*block_, is_censored));
}

std::string Dataset::describe_cell(Index row, Index channel) const {
  const auto trial =
      std::ranges::find_if(timeline_.trials, [&](const Trial& t) { return row < t.held_out.end; });
  const bool named = timeline_.trials.size() > 1 && trial != timeline_.trials.end();
  return fmt::format(R"("{}" at time {}{})", channels_[channel],
                     format_time(timeline_.time[row], timeline_.dated),
                     named ? " of trial " + trial->id : "");
}

std::string Dataset::describe_cells(const std::vector<Cell>& cells) const {
  constexpr Index each_end = 8;
  const Index count = std::ssize(cells);
  std::vector<std::string> names;
  for (Index n = 0; n < count; ++n) {
    if (n == each_end && count > 2 * each_end + 1) {
      names.push_back(fmt::format("{} more", count - 2 * each_end));
      n = count - each_end;
    }
    names.push_back(describe_cell(cells[n].row, cells[n].channel));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

Dataset Dataset::with_later_inputs(const Inputs& later, const Notify& notify) const {
  Dataset other = *this;
  comm_->together([&] {
    other.inputs_.continue_with(later, timeline_.dated, comm_->root_only(notify));
    other.inputs_.merge_signals();
  });
  return other;
}

Dataset Dataset::on(const Communicator* comm) const {
  Dataset other = *this;
  other.comm_ = comm;
  return other;
}

void Dataset::check_inputs_cover(const Trial& trial, double until) const {
  inputs_.check_cover(trial, timeline_.time[trial.fitted.begin], until, timeline_.dated);
}

std::string Dataset::describe_size() const {
  return fmt::format("{} rows, {} trial(s) and {} channel(s)", timeline_.time.size(),
                     timeline_.trials.size(), channels_.size());
}

std::vector<std::string> Dataset::trial_ids() const {
  std::vector<std::string> ids(timeline_.trials.size());
  std::ranges::transform(timeline_.trials, ids.begin(), &Trial::id);
  return ids;
}

Dataset Dataset::subset(std::vector<Trial> trials) const {
  Dataset part(*comm_);
  part.channels_ = channels_;
  part.inputs_ = inputs_;
  part.block_ = block_;
  Timeline& timeline = part.timeline_;
  timeline.dated = timeline_.dated;
  for (Trial& trial : trials) {
    const Index first = std::ssize(timeline.time);
    for (Index row = trial.fitted.begin; row < trial.fitted.end; ++row) {
      timeline.time.push_back(timeline_.time[row]);
      timeline.source_row.push_back(timeline_.source_row[row]);
      if (!timeline_.exposure.empty()) timeline.exposure.push_back(timeline_.exposure[row]);
    }
    trial.fitted = {first, std::ssize(timeline.time)};
    trial.held_out = {trial.fitted.end, trial.fitted.end};
  }
  timeline.trials = std::move(trials);
  return part;
}

}  // namespace hsde
