#include "nn/weight_prior.hpp"

#include <cmath>
#include <numeric>

#include "base/random.hpp"

namespace hsde {
namespace {

constexpr double first_sd = 1e-3;  // small, so that the weights learn before they are judged
constexpr double least_weight_sd = 1e-5;
constexpr Index draws_a_unit = 4;

}  // namespace

WeightPrior::WeightPrior(Parameters& parameters, const std::string& name, Slot weights,
                         std::optional<double> precision, Tied tied, double temperature)
    : weights_(weights),
      precision_(precision.value_or(0) * static_cast<double>(weights.cols)),
      temperature_(temperature),
      groups_(tied == Tied::all      ? 1
              : tied == Tied::column ? weights.cols
                                     : weights.size()) {
  if (precision || !parameters.learned(weights)) return;
  log_sd_ = parameters.add(name + ".log_sd", weights.rows, weights.cols, true);
}

void WeightPrior::start(Parameters& parameters) const {
  std::fill_n(parameters.values().begin() + log_sd_.offset, log_sd_.size(), std::log(first_sd));
  std::fill_n(parameters.floors().begin() + log_sd_.offset, log_sd_.size(),
              std::log(least_weight_sd));
}

void WeightPrior::draw(const WeightDraw& key, std::span<double> values) const {
  std::array<Pack<double>, draws_a_unit> z{};
  Draws<double> draws{key.seed, key.step};
  draws.sample.fill(static_cast<std::uint32_t>(weights_.offset));
  for (Index i = 0; i < log_sd_.size(); ++i) {
    const Index place = i % (draws_a_unit * lanes<double>);
    if (place == 0) {
      std::iota(draws.unit.begin(), draws.unit.end(), static_cast<std::uint32_t>(i / draws_a_unit));
      draws.normal(Purpose::weight_noise, 0, Lanes<double>::dense(z.data(), draws_a_unit, 1));
    }
    values[weights_.offset + i] +=
        std::exp(values[log_sd_.offset + i]) * z[place % draws_a_unit][place / draws_a_unit];
  }
}

void WeightPrior::draw_adjoint(const Parameters& parameters, std::span<const double> drawn,
                               std::span<double> gradient) const {
  for (Index i = 0, at = weights_.offset; i < log_sd_.size(); ++i, ++at) {
    gradient[log_sd_.offset + i] += gradient[at] * (drawn[at] - parameters.values()[at]);
  }
}

double WeightPrior::prior_variance(const Parameters& parameters, Index group) const {
  const double* const mean = parameters[weights_].data;
  const double* const log_sd = parameters[log_sd_].data;
  const auto count = static_cast<double>(weights_.size()) / static_cast<double>(groups_);
  double variance = 0;
  for (Index i = group; i < weights_.size(); i += groups_) {
    variance += (mean[i] * mean[i] + std::exp(2 * log_sd[i])) / count;
  }
  return variance;
}

void WeightPrior::add_precision(const Parameters& parameters, std::span<double> precisions) const {
  for (Index group = 0; group < groups_; ++group) {
    const double precision =
        log_sd_.size() == 0 ? precision_ : temperature_ / prior_variance(parameters, group);
    for (Index i = group; i < weights_.size(); i += groups_)
      precisions[weights_.offset + i] += precision;
  }
}

double WeightPrior::settle_sd(Parameters& parameters, std::span<const double> curvatures) const {
  double rise = 0;
  for (Index group = 0; log_sd_.size() > 0 && group < groups_; ++group) {
    const double prior = prior_variance(parameters, group);
    for (Index i = group; i < weights_.size(); i += groups_) {
      const double curvature = curvatures[weights_.offset + i];
      const double variance =
          std::max(1 / (curvature / temperature_ + 1 / prior), least_weight_sd * least_weight_sd);
      parameters[log_sd_].data[i] = std::log(variance) / 2;
      rise += curvature * variance / 2;
    }
  }
  return rise;
}

// At the best prior variance v, each weight adds log(v / sigma^2) / 2.
double WeightPrior::penalty(const Parameters& parameters, std::span<double> gradient) const {
  const double* const mean = parameters[weights_].data;
  double* const mean_bar = &gradient[weights_.offset];
  double total = 0;
  if (log_sd_.size() == 0) {
    for (Index i = 0; i < weights_.size(); ++i) {
      total += precision_ * mean[i] * mean[i] / 2;
      mean_bar[i] += precision_ * mean[i];
    }
    return total;
  }
  const double* const log_sd = parameters[log_sd_].data;
  const auto count = static_cast<double>(weights_.size()) / static_cast<double>(groups_);
  for (Index first = 0; first < groups_; ++first) {
    const double variance = prior_variance(parameters, first);
    total += count * std::log(variance) / 2;
    for (Index i = first; i < weights_.size(); i += groups_) {
      total -= log_sd[i];
      mean_bar[i] += temperature_ * mean[i] / variance;
      gradient[log_sd_.offset + i] += temperature_ * (std::exp(2 * log_sd[i]) / variance - 1);
    }
  }
  return temperature_ * total;
}

}  // namespace hsde
