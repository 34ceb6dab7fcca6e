#include "data/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <string_view>
#include <unordered_set>

#include "base/median.hpp"
#include "base/spelling.hpp"
#include "data/dates.hpp"

namespace hsde {
namespace {

std::vector<bool> choose_trials(const std::vector<Trial>& trials,
                                const std::vector<std::string>& ids) {
  std::unordered_set<std::string_view> unseen(ids.begin(), ids.end());
  std::vector<bool> chosen;
  chosen.reserve(trials.size());
  for (const Trial& trial : trials) chosen.push_back(unseen.erase(trial.id) > 0);
  for (const std::string& id : ids) {
    if (!unseen.contains(id)) continue;
    std::vector<std::string> known;
    known.reserve(trials.size());
    for (const Trial& trial : trials) known.push_back(trial.id);
    refuse("data.holdout_trials has \"{}\", but no trial has that id. Did you mean \"{}\"?", id,
           nearest(id, known));
  }
  return chosen;
}

/// The middle trial of each of several equal runs, so that a drift over the trials is sampled.
std::vector<bool> choose_trials(const std::vector<Trial>& trials, double fraction) {
  if (!(0 <= fraction && fraction < 1)) {
    refuse("data.holdout_trials is {}, but a fraction must be at least 0 and below 1.", fraction);
  }
  const Index total = std::ssize(trials);
  std::vector<bool> chosen(total);
  if (fraction == 0) return chosen;
  const Index rounded = std::llround(fraction * static_cast<double>(total));
  const Index count = std::max<Index>(1, std::min(rounded, total - 1));
  for (Index run = 0; run < count; ++run) chosen[(2 * run + 1) * total / (2 * count)] = true;
  return chosen;
}

/// Moves rows of wholly fitted `trials` to `held_out`, as `holdout` and `holdout_trials` say.
void hold_out(std::vector<Trial>& trials, const DataOptions& options) {
  if (options.holdout < 0) refuse("data.holdout is {}, but must be at least 0.", options.holdout);
  const std::vector<bool> whole = std::visit(
      [&](const auto& choice) { return choose_trials(trials, choice); }, options.holdout_trials);
  if (std::find(whole.begin(), whole.end(), false) == whole.end()) {
    refuse(
        "data.holdout_trials leaves none of the {} trial(s) to fit. Hold out fewer, or hold out "
        "the end of each with data.holdout.",
        trials.size());
  }
  for (std::size_t i = 0; i < trials.size(); ++i) {
    Trial& trial = trials[i];
    const Range rows = trial.fitted;
    if (!whole[i] && rows.size() <= options.holdout) {
      refuse(
          "data.holdout = {} leaves nothing to fit of trial \"{}\", which has {} row(s). Lower it.",
          options.holdout, trial.id, rows.size());
    }
    const Index cut = whole[i] ? rows.begin : rows.end - options.holdout;
    trial.fitted = {rows.begin, cut};
    trial.held_out = {cut, rows.end};
  }
}

struct Window {
  double begin = 0;
  double end = 0;
  Index number = 0;  // in the deck, from 1
};

std::vector<Window> sorted_windows(const DataOptions& options) {
  std::vector<Window> windows;
  for (const auto& [begin, end] : options.windows) {
    if (!(begin <= end)) {
      refuse("data.windows has [{}, {}], which does not end after it begins. Write [first, last].",
             begin, end);
    }
    windows.push_back({begin, end, std::ssize(windows) + 1});
  }
  std::ranges::sort(windows, {}, &Window::begin);
  const auto overlap = std::ranges::adjacent_find(
      windows, [](const Window& a, const Window& b) { return b.begin <= a.end; });
  if (overlap != windows.end()) {
    refuse(
        "data.windows [{}, {}] and [{}, {}] overlap, as each includes its ends. Move them apart.",
        overlap[0].begin, overlap[0].end, overlap[1].begin, overlap[1].end);
  }
  return windows;
}

Index trial_of(const RowLabels& rows, Index row) {
  return rows.trial.empty() ? 0 : rows.trial[row];
}

Index count_trials(const RowLabels& rows) {
  return std::max<Index>(1, std::ssize(rows.trials));
}

void check_labels(const RowLabels& rows) {
  const std::size_t count = rows.time.size();
  if (rows.blank.size() != count || (!rows.trial.empty() && rows.trial.size() != count)) {
    refuse("The data have {} times, but {} rows and {} trial indices. Give each row one of each.",
           count, rows.blank.size(), rows.trial.size());
  }
  for (Index row = 0; row < std::ssize(rows.time); ++row) {
    if (!std::isfinite(rows.time[row])) {
      refuse("Row {} of the data has the time {}. Give it a finite one.", row + 1, rows.time[row]);
    }
    if (!Range{0, count_trials(rows)}.contains(trial_of(rows, row))) {
      refuse("Row {} of the data has the trial index {}, but it must be from 0 to {}.", row + 1,
             trial_of(rows, row), count_trials(rows) - 1);
    }
  }
}

/// The rows of each source trial, in order of time.
struct Groups {
  std::vector<Index> rows;
  std::vector<Range> ranges;  // of `rows`, in order of first appearance
};

/// A counting sort by trial, then a sort of each trial that needs one.
Groups group_rows(const RowLabels& labels) {
  const Index count = std::ssize(labels.time);
  std::vector<Index> group_of(count_trials(labels), -1);
  std::vector<Index> sizes;
  for (Index row = 0; row < count; ++row) {
    Index& group = group_of[trial_of(labels, row)];
    if (group < 0) {
      group = std::ssize(sizes);
      sizes.push_back(0);
    }
    ++sizes[group];
  }

  Groups groups{std::vector<Index>(count), {}};
  Index begin = 0;
  for (const Index size : sizes) {
    groups.ranges.push_back({begin, begin});
    begin += size;
  }
  for (Index row = 0; row < count; ++row) {
    groups.rows[groups.ranges[group_of[trial_of(labels, row)]].end++] = row;
  }

  const auto time = [&labels](Index row) { return labels.time[row]; };
  for (const Range range : groups.ranges) {
    const auto rows = std::span(groups.rows).subspan(range.begin, range.size());
    if (!std::ranges::is_sorted(rows, {}, time)) std::ranges::stable_sort(rows, {}, time);
  }
  return groups;
}

/// The number of the window that holds `time`, or 0.
Index window_of(double time, const std::vector<Window>& windows) {
  const auto window = std::ranges::lower_bound(windows, time, {}, &Window::end);
  return window != windows.end() && window->begin <= time ? window->number : 0;
}

std::string trial_id(const RowLabels& rows, Index row, Index window, bool only_source) {
  std::string source = rows.trials.empty() ? "0" : rows.trials[trial_of(rows, row)];
  if (window == 0) return source;
  return only_source ? std::to_string(window) : fmt::format("{}/{}", source, window);
}

void check_windows_used(const std::vector<Window>& windows, const std::vector<bool>& used,
                        const RowLabels& rows) {
  for (const Window& window : windows) {
    if (used[window.number]) continue;
    const auto [first, last] = std::ranges::minmax(rows.time);
    const std::string dates = fmt::format(" days since 1970-01-01 ({} to {})",
                                          format_time(first, true), format_time(last, true));
    refuse(
        "data.windows [{}, {}] holds no row with a value. Move it: the times run from {} to {}{}.",
        window.begin, window.end, first, last, rows.dated ? dates : "");
  }
}

}  // namespace

Timeline select_rows(const RowLabels& rows, const DataOptions& options, const Notify& notify) {
  if (options.stride < 1) refuse("data.stride is {}, but must be at least 1.", options.stride);
  const std::vector<Window> windows = sorted_windows(options);
  check_labels(rows);
  if (std::ranges::find(rows.blank, 0) == rows.blank.end()) {
    refuse("No row of the data has a value. Check data.path, data.channels and data.windows.");
  }
  const Groups groups = group_rows(rows);

  Timeline timeline;
  timeline.dated = rows.dated;
  if (windows.empty()) {  // every rank holds these, so they must not grow by doubling
    const std::size_t most = rows.time.size() / options.stride + groups.ranges.size();
    timeline.time.reserve(most);
    timeline.source_row.reserve(most);
  }
  std::vector<bool> used(windows.size() + 1);
  std::vector<Index> lost;  // a row of each source trial of which nothing is left
  for (const Range group : groups.ranges) {
    Index open_window = -1;
    for (Index i = group.begin; i < group.end; i += options.stride) {
      const Index row = groups.rows[i];
      const Index window = window_of(rows.time[row], windows);
      if (rows.blank[row] != 0 || (window == 0 && !windows.empty())) continue;
      if (window != open_window) {
        const Index at = std::ssize(timeline.time);
        timeline.trials.push_back({trial_id(rows, row, window, groups.ranges.size() == 1),
                                   {at, at},
                                   {},
                                   trial_of(rows, row)});
        open_window = window;
        used[window] = true;
      }
      timeline.time.push_back(rows.time[row]);
      timeline.source_row.push_back(row);
      if (!rows.exposure.empty()) timeline.exposure.push_back(rows.exposure[row]);
      ++timeline.trials.back().fitted.end;
    }
    if (open_window < 0) lost.push_back(groups.rows[group.begin]);
  }

  check_windows_used(windows, used, rows);
  if (timeline.trials.empty()) {
    refuse("data.stride = {} keeps only rows without a value. Change it.", options.stride);
  }
  if (!lost.empty()) {
    notify(fmt::format("Left out {} trial(s) with no value in the selected rows, first \"{}\".",
                       lost.size(), trial_id(rows, lost[0], 0, false)));
  }
  hold_out(timeline.trials, options);
  return timeline;
}

bool is_in_windows(double time, const DataOptions& options) {
  return options.windows.empty() ||
         std::ranges::any_of(options.windows, [time](const auto& window) {
           return window[0] <= time && time <= window[1];
         });
}

double typical_gap(const Timeline& timeline) {
  std::vector<double> gaps;
  for (const Trial& trial : timeline.trials) {
    for (Index row = trial.fitted.begin + 1; row < trial.fitted.end; ++row) {
      const double gap = timeline.time[row] - timeline.time[row - 1];
      if (gap > 0 && std::isfinite(gap)) gaps.push_back(gap);
    }
  }
  if (gaps.empty()) return 1;

  // Replicates stamped a moment apart may be most of the gaps, but say nothing of the time scale.
  const double coincident = 0.01 * order_statistic(gaps, (9 * gaps.size() - 1) / 10);
  std::erase_if(gaps, [coincident](double gap) { return gap <= coincident; });
  const double lower = order_statistic(gaps, (gaps.size() - 1) / 2);
  return std::midpoint(lower, order_statistic(gaps, gaps.size() / 2));
}

}  // namespace hsde
