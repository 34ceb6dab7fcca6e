#include "plan/observation_law.hpp"

#include "base/spelling.hpp"
#include "deck/meaning.hpp"
#include "plan/channel_means.hpp"
#include "plan/defaults.hpp"

namespace hsde {

bool has_counts(const Options& given, const Dataset& data) {
  return expects_counts(given) ||
         (!given.model.observation.kind && !data.timeline().exposure.empty());
}

bool looks_like_counts(const Options& given, const Dataset& data) {
  constexpr double small_count = 10;  // larger ones are all but normal, or log-normal
  const ObservationOptions& law = given.model.observation;
  if (law.kind || law.covariance || law.log_scale || given.data.transform != "none" ||
      is_structured(given.model) || given.posterior.kind == "exact" || data.has_censored_cells())
    return false;
  const Numbers values = data.fetch(data.comm().local_range(std::ssize(data.timeline().time)));
  const auto any = [&](auto test) { return data.comm().any(std::ranges::any_of(values, test)); };
  if (any([](double y) { return y < 0 || y > std::floor(y); }) ||
      !any([](double y) { return y < small_count; }))
    return false;

  // A rounded measurement is smoother than counts can be: their variance is at least their mean.
  const TrialTimes trial_times = trial_times_of(data, 1);
  const ChannelMeans rows(data, trial_times);
  const Numbers means = rows.mean(0, [](const Neighbourhood& y) { return y.value; });
  const Numbers noises = rows.mean(
      0, [](const Neighbourhood& y) { return std::pow(y.before - 2 * y.value + y.after, 2) / 6; });
  std::size_t rough = 0;
  for (std::size_t d = 0; d < means.size(); ++d) rough += noises[d] > means[d] / 2 ? 1 : 0;
  return 2 * rough > means.size();
}

std::optional<Numbers> given_log_scale(const ObservationOptions& given, const Dataset& data) {
  if (!given.log_scale) return {};
  const std::vector<std::string>& channels = data.channels();
  Numbers flags(given.log_scale->empty() ? 0 : channels.size());
  for (const std::string& name : *given.log_scale) {
    const auto found = std::ranges::find(channels, name);
    if (found == channels.end()) {
      refuse(R"(model.observation.log_scale has "{}", which is no channel. Did you mean "{}"?)",
             name, nearest(name, channels));
    }
    flags[found - channels.begin()] = 1;
  }
  return flags;
}

Options with_noise_law(Options given, const Screening& screening, const Dataset& data) {
  constexpr double heavy_dof = 3;
  constexpr double light_dof = 10;
  ObservationOptions& law = given.model.observation;
  for (std::size_t d = 0; d < screening.log_scale().size(); ++d) {
    if (d == 0) law.log_scale.emplace();
    if (screening.log_scale()[d] != 0) law.log_scale->push_back(data.channels()[d]);
  }
  const bool needs_gaussian =
      given.train.optimizer == "least_squares" || !law.noise.empty() || law.covariance == "full" ||
      !law.correlation.empty() ||
      (given.posterior.kind == "exact" && !key_that_names_model(given).empty());
  if (!law.kind && !needs_gaussian && !screening.outliers().empty()) law.kind = "student_t";
  if (law.kind == "student_t" && law.dof.empty()) {
    law.dof.assign(data.channels().size(), light_dof);
    for (const Cell& cell : screening.outliers()) law.dof[cell.channel] = heavy_dof;
  }
  return given;
}

}  // namespace hsde
