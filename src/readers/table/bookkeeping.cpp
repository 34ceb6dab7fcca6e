#include "readers/table/bookkeeping.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "readers/table/cell.hpp"

namespace hsde {
namespace {

/// Fewer rows may fall in a pattern by chance.
constexpr Index enough_rows = 8;

/// Whether nearly all of `steps` are one and the same, and not zero. A counter may be reset.
bool are_even(const std::vector<double>& steps) {
  if (std::ssize(steps) < enough_rows - 1) return false;
  const double usual = median(steps);
  const auto is_usual = [usual](double step) {
    return std::abs(step - usual) < 1e-5 * std::abs(usual);
  };
  return 10 * std::ranges::count_if(steps, is_usual) >= 9 * std::ssize(steps);
}

/// Whether the column keeps step with the rows or with the time, in rows from all over the table.
bool counts_along(const Source& source, Index column) {
  const Table& table = source.table;
  const auto number = [&](Index row) {
    return parse_number(table.cell(row, column), table.decimal_mark()).value_or(NAN);
  };
  std::vector<double> steps, rates;
  const Index samples = std::min<Index>(table.rows() - 1, 200);
  for (Index sample = 0; sample < samples; ++sample) {
    const Index row = even_part(table.rows() - 1, sample, samples).begin;
    const double step = number(row + 1) - number(row);
    const double rate = step / (source.time(row + 1) - source.time(row));
    if (source.trial(row) != source.trial(row + 1) || !std::isfinite(step)) continue;
    steps.push_back(step);
    if (std::isfinite(rate)) rates.push_back(rate);
  }
  return are_even(steps) || are_even(rates);
}

bool is_fixed_by_trial(const Source& source, Index column) {
  if (source.keys.trials.size() < 2 || source.table.rows() < enough_rows) return false;
  std::vector<std::string_view> of_trial(source.keys.trials.size());
  Index repeats = 0;
  for (Index row = 0; row < source.table.rows(); ++row) {
    const std::string_view cell = source.table.cell(row, column);
    if (is_missing(cell)) continue;
    const std::string_view before = std::exchange(of_trial[source.keys.trial[row]], cell);
    if (!before.empty() && before != cell) return false;
    repeats += before.empty() ? 0 : 1;
  }
  return repeats > 0;
}

}  // namespace

std::string_view bookkeeping_role(const Source& source, Index column) {
  const Table& table = source.table;
  const std::string name = lower_case(table.name(column));
  if (table.numbers_the_rows(column)) return "row numbers";
  if (name == "id" || name.ends_with("_id") || name.ends_with(" id")) return "an id";
  if (!source.keys.columns.event_flags.empty() && table.has("DV") && name != "dv") return "not DV";
  const TimeLikeness likeness = time_likeness(name);
  if ((likeness == TimeLikeness::plain && source.keys.columns.time.empty()) ||
      (source.keys.times.dated && is_calendar_column(table, column))) {
    return "times";
  }
  // Beside a time, "T" is a temperature, which may well rise.
  if (likeness != TimeLikeness::none && !is_one_of(name, "t") &&
      rises(table, column, source.keys)) {
    return "a second clock, which is not used";
  }
  if (is_fixed_by_trial(source, column)) return "constant in each trial";
  return counts_along(source, column) ? "a counter or a clock" : "";
}

}  // namespace hsde
