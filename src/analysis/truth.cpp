#include "analysis/truth.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "data/dates.hpp"

namespace hsde {

Truth::Truth(Dataset truth, const std::string& name, const Dataset& data, double gap)
    : truth_(std::move(truth)) {
  const Timeline& known = truth_.timeline();
  const Timeline& wanted = data.timeline();
  std::unordered_map<std::string, Range> rows_of;
  for (const Trial& trial : known.trials) rows_of[trial.id] = all_rows(trial);
  if (known.trials.size() == 1 && wanted.trials.size() == 1) {
    rows_of[wanted.trials[0].id] = all_rows(known.trials[0]);
  }
  const double slack = 1e-4 * gap;  // text files round their times
  for (const Trial& trial : wanted.trials) {
    const Range rows = rows_of[trial.id];
    const auto end = known.time.begin() + rows.end;
    std::vector<Index>& matches = matches_.emplace_back();
    for (Index row = trial.held_out.begin; row < trial.held_out.end; ++row) {
      const double time = wanted.time[row];
      const auto found = std::lower_bound(known.time.begin() + rows.begin, end, time - slack);
      if (found == end || *found > time + slack) {
        refuse(
            "{} has no row for trial {} at time {}. --truth must cover every row that is scored.",
            name, trial.id, format_time(time, wanted.dated));
      }
      matches.push_back(found - known.time.begin());
    }
  }
}

std::vector<Matrix> Truth::fetch(const std::vector<TrialRows>& trials, const Units& units) const {
  Range span;
  for (const TrialRows& trial : trials) {
    const std::vector<Index>& matches = matches_[trial.number];
    span = {span.size() > 0 ? std::min(span.begin, matches.front()) : matches.front(),
            std::max(span.end, matches.back() + 1)};
  }
  const Numbers values = truth_.fetch(span);
  const Index channels = units.channels.size();
  std::vector<Matrix> tables;
  for (const TrialRows& trial : trials) {
    Matrix& table = tables.emplace_back(Matrix::Constant(trial.size(), channels, NAN));
    for (Index row = trial.fitted; row < trial.size(); ++row) {
      const Index source = matches_[trial.number][row - trial.fitted] - span.begin;
      for (Index d = 0; d < channels; ++d) {
        table(row, d) = units.channels.to_internal(d, values[source * channels + d]);
      }
    }
  }
  return tables;
}

}  // namespace hsde
