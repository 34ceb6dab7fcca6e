#include "model/observation/ceiling.hpp"

#include <limits>

#include "base/pack_math.hpp"

namespace hsde {
namespace {

constexpr Index hermite_nodes = 12;

/// s = 1 / (1 + exp(-u)), in a form that neither overflows nor cancels.
template <class T>
struct Logistic {
  explicit Logistic(Pack<T> argument) : u(argument), tail(exp(-abs(u))), large(1 / (1 + tail)) {}

  [[nodiscard]] Pack<T> value() const { return large * if_less(u, 0, tail, 1); }
  [[nodiscard]] Pack<T> complement() const { return large * if_less(u, 0, 1, tail); }
  [[nodiscard]] Pack<T> logarithm() const { return min(u, 0) + log(large); }

  Pack<T> u, tail, large;
};

}  // namespace

Ceiling::Ceiling(const ModelSpec& model, Index channels, Parameters& parameters)
    : log_rate(parameters.add("observation.log_ceiling", channels, 1, model.learned.ceiling)),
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

template <class T>
CeilingKernel<T>::CeilingKernel(const Ceiling& ceiling, WorkingParameters<T>& parameters)
    : log_rate_(parameters[ceiling.log_rate]),
      log_rate_bar_(parameters.bar(ceiling.log_rate)),
      rule_(gauss_hermite(hermite_nodes)) {}

template <class T>
Pack<T> CeilingKernel<T>::rate(Index channel, Pack<T> a) const {
  return std::exp(log_rate_(channel)) * Logistic<T>(a - log_rate_(channel)).value();
}

template <class T>
void CeilingKernel<T>::to_rate_moments(Index channel, Pack<T>& mean, Pack<T>& variance) const {
  const Pack<T> sd = sqrt(max(variance, 0));
  const Pack<T> middle = rate(channel, mean);
  Pack<T> first = 0;
  Pack<T> second = 0;
  for (std::size_t n = 0; n < rule_.nodes.size(); ++n) {
    const Pack<T> change = rate(channel, mean + static_cast<T>(rule_.nodes[n]) * sd) - middle;
    first += static_cast<T>(rule_.weights[n]) * change;
    second += static_cast<T>(rule_.weights[n]) * change * change;
  }
  mean = middle + first;
  variance = second - first * first;
}

// With r = R s and s the logistic function of a - log R, the loss e r - y log r has the derivative
// (e r - y) (1 - s) in a, and (e r - y) s in log R.
template <class T>
CountLoss<T> CeilingKernel<T>::expected_loss(Index channel, Pack<T> mean, Pack<T> variance,
                                             Pack<T> count, Pack<T> exposure, bool differentiate) {
  const T log_ceiling = log_rate_(channel);
  const Pack<T> most = exposure * std::exp(log_ceiling);
  const Pack<T> sd = sqrt(max(variance, std::numeric_limits<T>::epsilon()));
  // A particle has no variance.
  const Quadrature& rule = differentiate || any_less(Pack<T>(0), variance) ? rule_ : point_;
  CountLoss<T> loss{-count * log_ceiling, 0, 0};
  Pack<T> ceiling_bar = 0;
  for (std::size_t n = 0; n < rule.nodes.size(); ++n) {
    const auto z = static_cast<T>(rule.nodes[n]);
    const auto weight = static_cast<T>(rule.weights[n]);
    const Logistic<T> s(mean + z * sd - log_ceiling);
    const Pack<T> excess = weight * (most * s.value() - count);
    loss.value += weight * (most * s.value() - count * s.logarithm());
    loss.mean_bar += excess * s.complement();
    loss.curvature += z * excess * s.complement();
    ceiling_bar += excess * s.value();
  }
  loss.curvature = loss.curvature / sd;
  if (differentiate) log_rate_bar_(channel) += ceiling_bar;
  return loss;
}

template class CeilingKernel<double>;
template class CeilingKernel<float>;

}  // namespace hsde
