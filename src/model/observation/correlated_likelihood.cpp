#include <numbers>

#include "base/fail.hpp"
#include "base/pack_math.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "model/observation/likelihood.hpp"
#include "model/observation/readout.hpp"

namespace hsde {
namespace {

constexpr Index max_channels = 256;

template <class T>
class CorrelatedKernel;

/// y = C x + b + Gaussian noise of covariance R = L L^T, with L lower triangular.
class CorrelatedLikelihood final : public LikelihoodWith<CorrelatedLikelihood, CorrelatedKernel> {
 public:
  CorrelatedLikelihood(const ModelSpec& model, Index count, Parameters& parameters)
      : channels(count),
        readout(model, channels, parameters),
        factor(parameters.add("observation.noise_factor", triangle_size(channels), 1,
                              model.learned.noise)) {}

  [[nodiscard]] bool is_linear_gaussian() const override { return !readout.network; }

  void start(Parameters& parameters, const ObservationOptions& given,
             const StartingPoint& start) const override {
    readout.start(parameters, start);
    as_matrix(parameters[factor]) =
        to_packed_factor(as_vector(start.noise).asDiagonal() * correlation_root(given));
    for (Index d = 0; d < channels; ++d) set_floor(parameters, factor.offset + packed_diagonal(d));
  }

  void suggest_states(const Parameters& parameters, StartingPoint& start) const override {
    const Vector precision = lower(parameters).rowwise().squaredNorm().cwiseInverse();
    suggest_states_linearly(readout.map(parameters), precision, 0.01, start);
  }

  /// Roughly: each channel counts with the noise that the earlier ones leave it.
  [[nodiscard]] double precision(const Parameters& parameters, Index state) const override {
    double total = 0;
    for (Index d = 0; d < channels; ++d) {
      total += std::pow(parameters[readout.matrix](d, state), 2) *
               std::exp(-2 * parameters[factor](packed_diagonal(d)));
    }
    return total;
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    readout.describe(parameters, units, to_user(units.channels), arrays);
    arrays.push_back(named_vector("observation.noise", as_vector(noise(parameters, units))));
    const Matrix root = lower(parameters).rowwise().normalized();
    arrays.push_back(named_matrix("observation.correlation", root.lazyProduct(root.transpose())));
  }

  [[nodiscard]] Numbers noise(const Parameters& parameters, const Units& units) const override {
    const Vector internal = lower(parameters).rowwise().norm();
    return to_numbers(internal.cwiseProduct(as_vector(units.channels.scale)));
  }

  [[nodiscard]] std::vector<Index> at_floor(const Parameters& parameters) const override {
    std::vector<Index> found;
    for (Index d = 0; d < channels && parameters.learned(factor); ++d) {
      if (is_at_floor(parameters, factor.offset + packed_diagonal(d))) found.push_back(d);
    }
    return found;
  }

  double penalty(const Parameters& parameters, std::span<double> gradient) const override {
    return readout.penalty(parameters, gradient);
  }

  Index channels;
  Readout readout;
  Slot factor;

 private:
  [[nodiscard]] Matrix lower(const Parameters& parameters) const {
    return from_packed_factor(parameters[factor], channels);
  }

  [[nodiscard]] Matrix correlation_root(const ObservationOptions& given) const {
    constexpr const char* key = "model.observation.correlation";
    if (given.correlation.empty()) return Matrix::Identity(channels, channels);
    const Matrix correlation = given_matrix(given.correlation, channels, channels, key);
    const auto root = cholesky(correlation);
    if (!root || !correlation.diagonal().isOnes(1e-9)) {
      refuse("{} must be symmetric and positive definite, with ones on its diagonal. Correct it.",
             key);
    }
    return *root;
  }
};

template <class T>
class CorrelatedKernel final : public LikelihoodKernel<T> {
 public:
  CorrelatedKernel(const CorrelatedLikelihood& family, WorkingParameters<T>& parameters,
                   const Units& units)
      : readout_(family.readout, parameters),
        values_(parameters[family.factor]),
        values_bar_(parameters.bar(family.factor)),
        packed_(values_.rows) {
    const Standardization& channels = units.channels;
    for (Index d = 0; d < channels.size(); ++d) {
      log_normalizer_.push_back(
          static_cast<T>(channels.log_slope(d, 0) + std::log(2 * std::numbers::pi) / 2));
      jacobian_.push_back(static_cast<T>(channels.is_log(d) ? channels.scale[d] : 0));
    }
    for (auto* column : {&error_, &variance_, &mean_bar_}) *column = Batch<T>(family.channels);
    for (auto* square : {&lower_, &covariance_, &covariance_bar_, &root_, &inverse_root_,
                         &precision_, &scatter_, &work_}) {
      *square = Batch<T>(family.channels, family.channels);
    }
    CorrelatedKernel::refresh();
  }

  void refresh() override {
    broadcast(packed_, values_);
    unpack_factor(lower_, packed_);
    multiply_symmetric(covariance_, lower_, lower_.transposed());
  }

  // With W the inverse of R among the cells that are present, and E = e e^T + C S C^T, the loss is
  // (tr(W E) + log det(2 pi R)) / 2, and its gradient in R is (W - W E W) / 2.
  Pack<T> expected_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>* q_bar) override {
    Pack<T> normalizer = invert_among_present(y.weight);
    for (Index d = 0; d < error_.rows; ++d) normalizer += y.weight(d) * jacobian_[d] * y.value(d);
    readout_.moments(q, error_, variance_);
    add(error_, y.value, -1);
    readout_.covariance(q, scatter_);
    multiply(scatter_, error_, error_.transposed(), Store::add);
    if (q_bar != nullptr) {
      multiply(mean_bar_, precision_, error_);
      readout_.pull_back(q, mean_bar_, precision_, *q_bar);
      multiply(work_, precision_, scatter_);
      add(covariance_bar_, precision_);
      multiply(covariance_bar_, work_, precision_, Store::subtract);
    }
    return T{0.5} * dot<T>(precision_, scatter_) + normalizer;
  }

  void flush_gradient() override {
    multiply_lower(work_, covariance_bar_, lower_);
    unpack_factor_adjoint(packed_, lower_, work_);
    add(values_bar_, packed_);
    fill(covariance_bar_, 0);
  }

  void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) override {
    readout_.moments(q, mean, variance);
  }

  void signal(ConstLanes<T> states, Lanes<T> out) override { readout_.apply(states, out); }

  void observe(ConstLanes<T> state, ConstLanes<T> z, T /*exposure*/, Lanes<T> out) override {
    readout_.apply(state, out);
    multiply(out, lower_, z, Store::add);
  }

 private:
  /// Sets W, by Cholesky's method with a row of the identity for each missing cell. Returns
  /// log det(2 pi R) / 2, in the user's units.
  Pack<T> invert_among_present(ConstLanes<T> present) {
    for (Index i = 0; i < root_.rows; ++i) {
      for (Index j = 0; j <= i; ++j) root_(i, j) = present(i) * present(j) * covariance_(i, j);
      root_(i, i) += 1 - present(i);
    }
    eliminate(root_, root_.rows);
    Pack<T> normalizer = 0;
    for (Index i = 0; i < root_.rows; ++i) {
      normalizer += log(root_(i, i)) + present(i) * log_normalizer_[i];
    }
    invert_lower(inverse_root_, root_);
    scale_rows(inverse_root_, present, inverse_root_);
    multiply_symmetric(precision_, inverse_root_.transposed(), inverse_root_);
    return normalizer;
  }

  ReadoutKernel<T> readout_;
  Shared<T> values_;
  Lanes<T> values_bar_;
  std::vector<T> log_normalizer_, jacobian_;  // the second is that of a log scale, over y
  Batch<T> packed_, error_, variance_, mean_bar_;
  Batch<T> lower_, covariance_, covariance_bar_;  // L, R, and twice R's gradient
  Batch<T> root_, inverse_root_, precision_;      // among the cells that are present
  Batch<T> scatter_, work_;
};

}  // namespace

std::unique_ptr<Likelihood> make_correlated_likelihood(const ModelSpec& model, Index channels,
                                                       Parameters& parameters) {
  if (channels > max_channels) {
    refuse(R"(A full noise covariance takes at most {} channels, and the data have {}. Set )"
           R"(model.observation.covariance = "diagonal".)",
           max_channels, channels);
  }
  return std::make_unique<CorrelatedLikelihood>(model, channels, parameters);
}

}  // namespace hsde
