#include "model/mechanism/laws.hpp"

#include "base/cell_value.hpp"
#include "base/pack_math.hpp"
#include "model/observation/count_quantiles.hpp"
#include "model/observation/noise_law.hpp"

namespace hsde {
namespace {

using Values = Pack<double>;

constexpr double least_rate = 1e-12;

template <class Compute>
Values by_lanes(Compute compute) {
  Values result = 0;
  for (Index lane = 0; lane < lanes<double>; ++lane) result.set(lane, compute(lane));
  return result;
}

Values within_unit(Values chance) {
  return min(max(chance, least_rate), 1 - least_rate);
}

/// None if its arguments make no sense.
std::optional<NoiseLaw> noise_in(LawKind kind, const LawArguments& arguments, Index lane) {
  const NoiseLaw law{std::abs(arguments[1][lane]),
                     kind == LawKind::student_t ? arguments[2][lane] : HUGE_VAL};
  if (std::isfinite(arguments[0][lane] / law.scale + law.scale) && law.dof > 0.1) return law;
  return {};
}

Values count_loss(LawKind kind, const LawArguments& arguments, double y) {
  const Values factorial = log_gamma(Values(y + 1));
  if (kind == LawKind::binomial) {
    const Values n = arguments[0], p = within_unit(arguments[1]);
    return if_less(
        n, y, NAN,
        factorial + log_gamma(n - y + 1) - log_gamma(n + 1) - y * log(p) - (n - y) * log1p(-p));
  }
  const Values mean = max(arguments[0], least_rate);
  if (kind == LawKind::poisson) return factorial + mean - y * log(mean);
  const Values size = min(arguments[1], 1e7);  // beyond, rounding is larger than the dispersion
  return factorial + log_gamma(size) - log_gamma(size + y) + size * log1p(mean / size) +
         y * log1p(size / mean);
}

}  // namespace

Values law_loss(LawKind kind, const LawArguments& arguments, double cell) {
  if (is_of_counts(kind)) return count_loss(kind, arguments, std::round(cell));
  const bool in_logs = kind == LawKind::lognormal;
  const double y = in_logs ? std::log(number_in(cell)) : number_in(cell);
  if (const std::optional<Limit> limit = limit_of(cell)) {
    return by_lanes([&](Index lane) {
      const std::optional<NoiseLaw> law = noise_in(kind, arguments, lane);
      return law ? law->fit(arguments[0][lane] - y, 0, limit->side).loss : NAN;
    });
  }
  const Values scale = abs(arguments[1]), error = (y - arguments[0]) / scale;
  if (kind != LawKind::student_t)
    return error * error / 2 + log(scale) + std::log(2 * std::numbers::pi) / 2 + (in_logs ? y : 0);
  const Values dof = min(arguments[2], 1e7);
  return (dof + 1) / 2 * log1p(error * error / dof) + log(scale * sqrt(std::numbers::pi * dof)) +
         log_gamma(dof / 2) - log_gamma((dof + 1) / 2);
}

Values law_value(LawKind kind, const LawArguments& arguments, Values z) {
  return by_lanes([&](Index lane) -> double {
    const double first = arguments[0][lane], second = arguments[1][lane];
    if (!std::isfinite(first + second)) return NAN;
    if (kind == LawKind::binomial)
      return binomial_at(std::round(first), within_unit(second)[0], z[lane]);
    if (is_of_counts(kind))
      return negative_binomial_at(std::max(first, least_rate),
                                  kind == LawKind::poisson ? HUGE_VAL : second, z[lane]);
    const std::optional<NoiseLaw> law = noise_in(kind, arguments, lane);
    const double value = first + (law ? law->quantile(z[lane]) : 0);
    return kind == LawKind::lognormal ? std::exp(value) : value;
  });
}

}  // namespace hsde
