#include <algorithm>
#include <cmath>
#include <utility>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "readers/formats.hpp"
#include "readers/table/census.hpp"
#include "readers/table/labels.hpp"
#include "readers/table/row_keys.hpp"
#include "readers/table/row_rules.hpp"

namespace hsde {
namespace {

/// The column named "value"; else the only one of numbers that is left.
Index default_value_column(const Source& source) {
  const Table& table = source.table;
  const KeyColumns& taken = source.keys.columns;
  if (table.has("value") && !taken.has(table.find("value", "data.value"))) {
    return table.find("value", "data.value");
  }
  const std::vector<Census> census = take_census(table, taken);
  const auto column = table.only_column(
      taken.others(table), [&](Index c) { return !census[c].is_empty() && !census[c].is_text(); },
      "the values", "Name one in data.value");
  if (!column) {
    refuse("{} has no column of numbers for the values. Name it in data.value.", table.file());
  }
  return *column;
}

/// The rows of one source that share a trial and a time, in order of their variable.
struct Visit {
  Index source = 0;
  std::span<const Index> rows;
};

/// The number that the rows of a visit give in a column, or NaN. Refuses two.
double shared_number(const Source& source, std::span<const Index> rows, Index column) {
  const Table& table = source.table;
  std::optional<Index> first;
  double shared = NAN;
  for (const Index row : rows) {
    const double number = table.finite_number(row, column);
    if (std::isnan(number) || number == shared) continue;
    if (first) {
      refuse(
          "{}: {} here, but {} on line {}, at the same time. The rows of one time must agree "
          "in {}. Correct one, or tell them apart with data.trial.",
          table.where(row, column), number, shared, table.line(*first),
          source.keys.columns.key_of.at(column));
    }
    first = row;
    shared = number;
  }
  return shared;
}

/// Turns the rows of long tables into those of a series.
class Pivot {
 public:
  Pivot(const std::vector<Source>& sources, const DataOptions& options)
      : sources_(&sources), options_(&options), rules_(options), labels_(read_labels(sources)) {
    for (Index s = 0; s < std::ssize(sources); ++s) {
      const Source& source = sources[s];
      const auto& order = orders_.emplace_back(rows_in_order(source.keys, labels_.of_row[s]));
      const auto moment = [&](Index row) { return std::pair(source.trial(row), source.time(row)); };
      for_each_run(std::span(order), moment, [&](auto rows) { visits_.push_back({s, rows}); });
    }
  }

  [[nodiscard]] std::span<const Index> variables(Index source) const {
    return labels_.of_row[source];
  }

  [[nodiscard]] Series make_series(const Notify& notify) {
    Series series = empty_series(*sources_);
    mention_lookalikes(labels_.names, file(), "variable", notify);
    choose_inputs(series);
    choose_channels(series, notify);
    Index rows = 0;
    for (const Visit& visit : visits_) rows += depth(visit);
    check_built_cells(rows, std::ssize(series.channels), file(),
                      "Choose fewer variables in data.channels, or check data.variable");
    series.values.reserve(rows * series.channels.size());
    for (const Visit& visit : visits_) append(visit, series);
    return series;
  }

 private:
  /// Where the values of a variable go, if anywhere.
  struct Use {
    std::optional<Index> channel, input;
  };

  [[nodiscard]] const std::string& file() const { return sources_->front().table.file(); }

  /// Calls `use` with each variable of a visit and its rows.
  template <class Function>
  void for_each_variable(const Visit& visit, Function use) const {
    const auto label = [&](Index row) { return labels_.of_row[visit.source][row]; };
    for_each_run(visit.rows, label, [&](std::span<const Index> rows) {
      if (label(rows[0]) != ColumnLabels::none) use(label(rows[0]), rows);
    });
  }

  /// A time that only an input has is not one at which channels are absent.
  [[nodiscard]] bool is_observation(const Visit& visit) const {
    return std::ranges::any_of(visit.rows, [&](Index row) {
      const Index label = labels_.of_row[visit.source][row];
      return label == ColumnLabels::none || !uses_[label].input;
    });
  }

  /// The rows of the series that a visit makes.
  [[nodiscard]] Index depth(const Visit& visit) const {
    Index most = 1;
    for_each_variable(visit, [&](Index label, auto rows) {
      if (uses_[label].channel || uses_[label].input) most = std::max(most, std::ssize(rows));
    });
    return most;
  }

  void choose_inputs(Series& series) {
    uses_.resize(labels_.names.size());
    const Source& first = sources_->front();
    for (Index u = 0; u < std::ssize(options_->inputs.columns); ++u) {
      const Column& input = options_->inputs.columns[u];
      const auto label = labels_.find(input);
      const auto column = first.keys.columns.inputs[u];
      const auto lacks_column = [u](const Source& s) { return !s.keys.columns.inputs[u]; };
      if (std::ranges::any_of(*sources_, lacks_column)) {
        const auto& name = std::get<std::string>(input);
        if (!label) {
          refuse(R"({} has no column or variable "{}" for data.inputs.columns. Did you mean "{}"?)",
                 std::ranges::find_if(*sources_, lacks_column)->table.file(), name,
                 nearest(name, labels_.names));
        }
        if (uses_[*label].input) {
          refuse(R"({}: data.inputs.columns has "{}" twice. Name it once.)", file(), name);
        }
        uses_[*label].input = u;
      }
      series.inputs.push_back(column ? first.table.name(*column) : labels_.names[*label]);
    }
  }

  /// The variables whose numbers vary, counting the zeros that absent cells may stand for.
  [[nodiscard]] std::vector<Column> varying_variables(const Notify& notify) const {
    std::vector<Census> census(labels_.names.size());
    std::vector<Index> appearances(labels_.names.size());
    Index observations = 0;
    for (const Visit& visit : visits_) {
      const Table& table = (*sources_)[visit.source].table;
      const Index column = *(*sources_)[visit.source].keys.columns.value;
      observations += is_observation(visit) ? 1 : 0;
      for_each_variable(visit, [&](Index label, auto rows) {
        ++appearances[label];
        for (const Index r : rows) census[label].add(table.cell(r, column), table.decimal_mark());
      });
    }
    std::vector<ChannelCandidate> pool;
    for (std::size_t label = 0; label < census.size(); ++label) {
      if (uses_[label].input) continue;
      const bool has_zeros = appearances[label] < observations && options_->absent != "missing";
      if (has_zeros && census[label].is_constant()) census[label].add(0);
      pool.push_back({labels_.names[label], census[label]});
    }
    return default_channels(pool, file(), notify);
  }

  void choose_channels(Series& series, const Notify& notify) {
    const auto wanted = options_->channels.empty() ? varying_variables(notify) : options_->channels;
    const Unseen unseen = options_->absent ? Unseen::add : Unseen::refuse;
    const auto chosen = choose_labels(labels_, wanted, unseen, file(), "variable", notify);
    uses_.resize(labels_.names.size());
    for (const Index label : chosen) {
      if (uses_[label].input) {
        refuse("{}: {} is an input, and cannot be in data.channels too. Remove it there.", file(),
               excerpt(labels_.names[label]));
      }
      uses_[label].channel = std::ssize(series.channels);
      series.channels.push_back(labels_.names[label]);
    }
  }

  /// A row without a variable records a time at which nothing was seen.
  void check_nameless_rows(const Visit& visit) const {
    const Source& source = (*sources_)[visit.source];
    for (const Index row : visit.rows) {
      if (labels_.of_row[visit.source][row] != ColumnLabels::none) break;
      const double value = source.table.number(row, *source.keys.columns.value);
      if (std::isnan(value) || value == 0) continue;
      refuse("{}: the row has a value, but no variable. Fill in the name on every row.",
             source.table.where(row, *source.keys.columns.variable));
    }
  }

  [[noreturn]] void refuse_absent(const Visit& visit, const std::string& channel) const {
    const Source& source = (*sources_)[visit.source];
    const Index row = std::ranges::min(visit.rows);
    refuse(R"({}, line {}: the time {} has no row for {}. Set data.absent to "missing" if it was )"
           R"(not measured, or to "zero" if none was counted.)",
           source.table.file(), source.table.line(row),
           format_time(source.time(row), source.keys.times.dated), excerpt(channel));
  }

  [[nodiscard]] double value_of(const Source& source, Index row,
                                std::optional<double> exposure) const {
    const KeyColumns& columns = source.keys.columns;
    if (!columns.is_observation(source.table, row)) return NAN;
    double value = source.table.measurement(row, *columns.value);
    if (const auto flaw = rules_.apply({&value, 1}, source.time(row), exposure)) {
      refuse("{}: {}", source.table.where(row, flaw->channel ? *columns.value : *columns.exposure),
             flaw->objection);
    }
    return value;
  }

  void append(const Visit& visit, Series& series) const {
    check_nameless_rows(visit);
    const Source& source = (*sources_)[visit.source];
    const KeyColumns& columns = source.keys.columns;
    const Index width = std::ssize(series.channels);
    const Index inputs = std::ssize(series.inputs);
    const Index first = std::ssize(series.time);
    const Index end = first + depth(visit);
    series.trial.resize(end, source.trial(visit.rows[0]));
    series.time.resize(end, source.time(visit.rows[0]));
    series.values.resize(end * width, NAN);
    series.input_values.resize(end * inputs, NAN);
    std::optional<double> exposure;
    if (columns.exposure) {
      exposure = shared_number(source, visit.rows, *columns.exposure);
      series.exposure.resize(end, *exposure);
    }
    for (Index u = 0; u < inputs; ++u) {
      if (!columns.inputs[u]) continue;
      series.input_values[first * inputs + u] =
          shared_number(source, visit.rows, *columns.inputs[u]);
    }

    std::vector<bool> present(width);
    for_each_variable(visit, [&](Index label, auto rows) {
      const std::optional<Index> channel = uses_[label].channel;
      const std::optional<Index> input = uses_[label].input;
      if (channel) present[*channel] = true;
      for (Index k = 0; k < std::ssize(rows); ++k) {
        if (channel) {
          series.values[(first + k) * width + *channel] = value_of(source, rows[k], exposure);
        } else if (input) {
          series.input_values[(first + k) * inputs + *input] =
              source.table.finite_number(rows[k], *columns.value);
        }
      }
    });

    const bool exposed = !exposure || unless_marked_missing(*exposure, *options_) > 0;
    if (options_->absent == "missing" || !exposed || !is_observation(visit)) return;
    for (Index d = 0; d < width; ++d) {
      if (present[d]) continue;
      if (!options_->absent) refuse_absent(visit, series.channels[d]);
      series.values[first * width + d] = 0;  // under "log1p" too
    }
  }

  const std::vector<Source>* sources_;
  const DataOptions* options_;
  RowRules rules_;
  ColumnLabels labels_;
  std::vector<std::vector<Index>> orders_;  // [sources][rows], which the visits point into
  std::vector<Visit> visits_;
  std::vector<Use> uses_;  // of each label
};

}  // namespace

Series read_long_tables(std::vector<Source> sources, const DataOptions& options,
                        const Notify& notify) {
  for (Source& source : sources) {
    KeyColumns& columns = source.keys.columns;
    if (columns.value) continue;
    columns.value = columns.claim(source.table, default_value_column(source), "data.value");
  }
  Pivot pivot(sources, options);
  for (Index s = 0; s < std::ssize(sources); ++s) {
    const auto& [table, keys, first_trial] = sources[s];
    check_one_series(table, keys, text_columns(take_census(table, keys.columns)), notify,
                     pivot.variables(s));
  }
  report_unused_columns(sources[0].table, sources[0].keys.columns, notify);
  return pivot.make_series(notify);
}

}  // namespace hsde
