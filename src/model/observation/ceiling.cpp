#include "model/observation/ceiling.hpp"

namespace hsde {

Ceiling::Ceiling(Index channels, bool learned, Parameters& parameters)
    : log_rate(parameters.add("observation.log_ceiling", channels, 1, learned)),
      prior(parameters.add("observation.ceiling_prior", 2, channels, false)) {}

void Ceiling::start(Parameters& parameters, const StartingPoint& start) const {
  as_matrix(parameters[log_rate]) = as_vector(start.ceiling).array().log();
  std::ranges::copy(start.ceiling_prior, parameters[prior].data);
}

Vector Ceiling::headroom(const Parameters& parameters, const Vector& a) const {
  return (1 + (a - as_matrix(parameters[log_rate]).col(0)).array().exp()).inverse();
}

double Ceiling::penalty(const Parameters& parameters, Slot offset,
                        std::span<double> gradient) const {
  const View<double> log_rate_bar = log_rate.in(gradient.data());
  const Vector room = headroom(parameters, as_matrix(parameters[offset]));
  double total = 0;
  for (Index d = 0; d < log_rate.rows; ++d) {
    if (parameters.learned(log_rate)) {
      const double ceiling = std::exp(parameters[log_rate](d));
      const double width = parameters[prior](1, d);
      const double z = (ceiling - parameters[prior](0, d)) / width;
      total += z * z / 2;
      log_rate_bar(d) += z * ceiling / width;
    }
    if (parameters.learned(offset)) {
      total -= std::log(room(d)) / 2;
      offset.in(gradient.data())(d) += (1 - room(d)) / 2;
      log_rate_bar(d) -= (1 - room(d)) / 2;
    }
  }
  return total;
}

}  // namespace hsde
