#include <numbers>

#include "model/observation/likelihood.hpp"
#include "model/observation/readout.hpp"

namespace hsde {
namespace {

template <class T>
class GaussianKernel;

/// y = C x + b + independent Gaussian noise.
class GaussianLikelihood final : public LikelihoodWith<GaussianLikelihood, GaussianKernel> {
 public:
  GaussianLikelihood(const ModelSpec& model, Index channels, Parameters& parameters)
      : readout(model, channels, parameters),
        log_noise(parameters.add("observation.log_noise", channels, 1, model.learned.noise)) {}

  [[nodiscard]] bool is_linear_gaussian() const override { return true; }

  void start(Parameters& parameters, const ObservationOptions& /*given*/,
             const StartingPoint& start) const override {
    readout.start(parameters, start);
    as_matrix(parameters[log_noise]) = as_vector(start.noise).array().log();
    for (Index d = 0; d < log_noise.rows; ++d) set_floor(parameters, log_noise.offset + d);
  }

  /// The prior is so broad that it only decides what the row cannot.
  void suggest_states(const Parameters& parameters, StartingPoint& start) const override {
    const Vector precision = (-2 * as_matrix(parameters[log_noise])).array().exp();
    suggest_states_linearly(readout.map(parameters), precision, 0.01, start);
  }

  [[nodiscard]] double precision(const Parameters& parameters, Index state) const override {
    const auto loadings = as_matrix(parameters[readout.matrix]).col(state).array().square();
    return (loadings * (-2 * as_matrix(parameters[log_noise]).col(0).array()).exp()).sum();
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    readout.describe(parameters, units, to_user(units.channels), arrays);
    arrays.push_back(named_vector("observation.noise", as_vector(noise(parameters, units))));
  }

  [[nodiscard]] Numbers noise(const Parameters& parameters, const Units& units) const override {
    const Vector internal = as_matrix(parameters[log_noise]).array().exp();
    return to_numbers(internal.cwiseProduct(as_vector(units.channels.scale)));
  }

  [[nodiscard]] std::vector<Index> at_floor(const Parameters& parameters) const override {
    std::vector<Index> channels;
    for (Index d = 0; d < log_noise.rows && parameters.learned(log_noise); ++d) {
      if (is_at_floor(parameters, log_noise.offset + d)) channels.push_back(d);
    }
    return channels;
  }

  Readout readout;
  Slot log_noise;
};

template <class T>
class GaussianKernel final : public LikelihoodKernel<T> {
 public:
  GaussianKernel(const GaussianLikelihood& family, WorkingParameters<T>& parameters,
                 const Units& units)
      : readout_(family.readout, parameters),
        log_noise_(parameters[family.log_noise]),
        log_noise_bar_(parameters.bar(family.log_noise)),
        channel_scale_(units.channels.scale),
        precision_(log_noise_.rows),
        log_normalizer_(log_noise_.rows) {
    for (auto* column : {&mean_, &variance_, &mean_bar_, &weight_}) {
      *column = Batch<T>(log_noise_.rows);
    }
    GaussianKernel::refresh();
  }

  void refresh() override {
    for (Index d = 0; d < log_noise_.rows; ++d) {
      precision_[d] = std::exp(-2 * log_noise_(d));
      log_normalizer_[d] = static_cast<T>(
          log_noise_(d) + std::log(channel_scale_[d] * std::sqrt(2 * std::numbers::pi)));
    }
  }

  // sum_d ((y_d - c_d m - b_d)^2 + c_d S c_d^T) / (2 sigma_d^2) + log(sigma_d sqrt(2 pi))
  Pack<T> expected_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>* q_bar) override {
    readout_.moments(q, mean_, variance_);
    Pack<T> loss = 0;
    for (Index d = 0; d < mean_.rows; ++d) {
      const Pack<T> error = mean_(d) - y.value(d);
      weight_(d) = y.weight(d) * precision_[d];
      mean_bar_(d) = weight_(d) * error;
      const Pack<T> misfit = weight_(d) * (error * error + variance_(d));
      loss += T{0.5} * misfit + y.weight(d) * log_normalizer_[d];
      if (q_bar != nullptr) log_noise_bar_(d) += y.weight(d) - misfit;
    }
    if (q_bar != nullptr) readout_.pull_back(q, mean_bar_, weight_, *q_bar);
    return loss;
  }

  void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) override {
    readout_.moments(q, mean, variance);
  }

  void signal(ConstLanes<T> states, Lanes<T> out) override { readout_.apply(states, out); }

  void observe(ConstLanes<T> state, ConstLanes<T> z, T /*exposure*/, Lanes<T> out) override {
    readout_.apply(state, out);
    for (Index d = 0; d < out.rows; ++d) out(d) += z(d) / std::sqrt(precision_[d]);
  }

 private:
  ReadoutKernel<T> readout_;
  Shared<T> log_noise_;
  Lanes<T> log_noise_bar_;
  std::vector<double> channel_scale_;
  std::vector<T> precision_, log_normalizer_;
  Batch<T> mean_, variance_, mean_bar_, weight_;
};

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const GaussianSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters) {
  if (spec.correlated) return make_correlated_likelihood(model, channels, parameters);
  return std::make_unique<GaussianLikelihood>(model, channels, parameters);
}

}  // namespace hsde
