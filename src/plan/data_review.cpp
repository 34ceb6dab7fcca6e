#include "plan/data_review.hpp"

#include <fmt/format.h>

#include "base/spelling.hpp"
#include "deck/meaning.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

std::string quoted(const std::string& name) {
  return '"' + name + '"';
}

std::vector<std::string> round_off_channels(const Dataset& data, const DataMoments& moments) {
  const Standardization& units = moments.channels;
  const double largest = as_vector(units.scale).maxCoeff();
  std::vector<std::string> found;
  for (Index d = 0; d < units.size(); ++d) {
    // Channels may have very different units, so one that is merely small must be white too.
    const double fraction = units.scale[d] / std::max(largest, std::abs(units.center[d]));
    if (fraction < (moments.roughness[d] > 1.5 ? 1e-6 : 1e-13))
      found.push_back(quoted(data.channels()[d]));
  }
  return found;
}

/// Those at which a Cholesky factorisation of the correlations finds nothing left.
std::vector<std::string> dependent_channels(const Dataset& data, const DataMoments& moments) {
  const Index channels = moments.channels.size();
  std::vector<std::string> found;
  if (std::ssize(data.timeline().time) < 2 * channels) return found;
  Matrix correlation = Eigen::Map<const Matrix>(moments.correlation.data(), channels, channels);
  correlation.diagonal().array() += 1e-11;  // so that a wiped-out pivot spoils no later one
  const Vector left = covariance_root(correlation).diagonal().cwiseAbs2();
  for (Index d = 0; d < channels; ++d) {
    if (left(d) <= 1e-7) found.push_back(quoted(data.channels()[d]));
  }
  return found;
}

}  // namespace

std::vector<std::string> review_data(const Dataset& data, const DataMoments& moments,
                                     const ModelSpec& model, const std::vector<Cell>& outliers) {
  std::vector<std::string> warnings;
  const auto warn = [&](fmt::format_string<std::string> text,
                        const std::vector<std::string>& items) {
    if (!items.empty()) warnings.push_back(fmt::format(text, first_few(items)));
  };
  warn(
      "These channels are linearly dependent on earlier ones: {}. Leave them out with "
      "data.channels, or lower model.latent_dim.",
      dependent_channels(data, moments));
  if (model.has_counts()) return warnings;
  if (!outliers.empty() && !model.has_heavy_tails()) {
    warnings.push_back(fmt::format(
        "There seem to be outliers: {}. They inflate the noise; if they are errors, write NaN "
        R"(there, or set model.observation.kind = "student_t".)",
        data.describe_cells(outliers)));
  }
  warn(
      "These channels look like round-off: {}. Each counts as much as any other; leave them out "
      "with data.channels.",
      round_off_channels(data, moments));
  return warnings;
}

void check_values(const Dataset& data, const ModelOptions& model) {
  const Timeline& timeline = data.timeline();
  const ObservationOptions& law = model.observation;
  const bool counts = counts_by(law.kind);
  if (!counts && !(law.covariance == "full" && data.has_censored_cells())) return;
  const Index channels = std::ssize(data.channels());
  const Range mine = data.comm().local_range(std::ssize(timeline.time));
  const Numbers values = data.fetch(mine);
  data.comm().together([&] {
    for (Index i = 0; i < std::ssize(values); ++i) {
      const Index row = mine.begin + i / channels;
      const auto cell = [&] { return data.describe_cell(row, i % channels); };
      if (limit_of(values[i])) {
        refuse("{} is censored, which {} cannot be. List it in data.missing, or {}.", cell(),
               counts ? "a count" : "correlated noise",
               counts ? R"(set model.observation.kind = "gaussian")"
                      : R"(fit with model.observation.covariance = "diagonal")");
      }
      if (!counts || std::isnan(values[i])) continue;
      if (values[i] < 0 || values[i] != std::round(values[i])) {
        refuse(R"({} is {}, which is not a count. Correct it, leave the channel out, or set )"
               R"(model.observation.kind = "gaussian".)",
               cell(), values[i]);
      }
      const double trials =
          timeline.exposure.empty() ? law.trials.value_or(1) : timeline.exposure[row];
      if (law.kind == "binomial" && (values[i] > trials || trials != std::round(trials))) {
        refuse(
            "{} is {} out of {} trials. Give their whole number in model.observation.trials, or "
            "as the column data.exposure.",
            cell(), values[i], trials);
      }
    }
  });
}

std::string review_log_scales(const Dataset& data, const Numbers& log_scale) {
  if (log_scale.empty()) return "";
  const Index channels = std::ssize(data.channels());
  const Range mine = data.comm().local_range(std::ssize(data.timeline().time));
  const Numbers values = data.fetch(mine);
  std::vector<Cell> cells;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (log_scale[i % channels] != 0 && number_in(values[i]) <= 0)
      cells.push_back({mine.begin + i / channels, i % channels});
  }
  cells = data.comm().concatenate(cells);
  if (cells.empty()) return "";
  return fmt::format(
      "These values are not positive, and on the model's log scale count as missing: {}. If they "
      "are real, write them as limits such as <0.05, or fit with model.observation.log_scale = [].",
      data.describe_cells(cells));
}

}  // namespace hsde
