#include "base/pack_math.hpp"
#include "model/observation/scalar_kernel.hpp"

namespace hsde {
namespace {

template <class T>
class NoiseKernel;

/// y = C x + b + independent noise, which is Gaussian or Student's t.
class NoiseLikelihood final : public LikelihoodWith<NoiseLikelihood, NoiseKernel> {
 public:
  NoiseLikelihood(const ModelSpec& model, Index channels, Parameters& parameters)
      : readout(model, channels, parameters),
        log_noise(parameters.add("observation.log_noise", channels, 1, model.learned.noise)),
        is_exact_(model.exact) {
    if (!model.has_heavy_tails()) return;
    log_dof = parameters.add("observation.log_dof", channels, 1, model.learned.dof && !is_exact_);
  }

  [[nodiscard]] bool is_linear_gaussian() const override {
    return !has_heavy_tails() && !readout.network;
  }
  [[nodiscard]] bool has_heavy_tails() const override { return log_dof.size() > 0; }

  /// The noise of an exact model is that of a Gaussian without the outliers. Its t has the same
  /// central 80%.
  template <class Values>
  [[nodiscard]] NoiseLaw law(const Values& values, Index channel) const {
    const double noise = std::exp(double{values[log_noise](channel)});
    if (!has_heavy_tails()) return {noise};
    const double dof = std::exp(double{values[log_dof](channel)});
    return {is_exact_ ? noise / (1 + 0.75 / dof) : noise, dof};
  }

  void start(Parameters& parameters, const ObservationOptions& given,
             const StartingPoint& start) const override {
    readout.start(parameters, start);
    as_matrix(parameters[log_noise]) = as_vector(start.noise).array().log();
    for (Index d = 0; d < log_noise.rows; ++d) set_floor(parameters, log_noise.offset + d);
    start_shape(parameters, given);
  }

  void start_shape(Parameters& parameters, const ObservationOptions& given) const override {
    constexpr double least_dof = 3;  // so that a forecast has a mean and a variance
    if (!has_heavy_tails()) return;
    const Vector dof = given_vector(given.dof, log_dof.rows, "model.observation.dof", true);
    for (Index d = 0; d < log_dof.rows; ++d) {
      parameters[log_dof](d) = std::log(dof(d));
      parameters.floors()[log_dof.offset + d] = std::log(std::min(dof(d), least_dof));
    }
  }

  /// The prior is so broad that it only decides what the row cannot.
  void suggest_states(const Parameters& parameters, StartingPoint& start) const override {
    const Vector variance = (2 * as_matrix(parameters[log_noise])).array().exp();
    suggest_states_linearly(readout.map(parameters),
                            (variance + readout.left_out(parameters)).cwiseInverse(), 0.01, start);
  }

  [[nodiscard]] double precision(const Parameters& parameters, Index state) const override {
    const auto loadings = as_matrix(parameters[readout.matrix]).col(state).array().square();
    return (loadings * (-2 * as_matrix(parameters[log_noise]).col(0).array()).exp()).sum();
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    readout.describe(parameters, units, to_user(units.channels), arrays);
    arrays.push_back(named_vector("observation.noise", as_vector(noise(parameters, units))));
    if (has_heavy_tails())
      arrays.push_back(
          named_vector("observation.dof", as_matrix(parameters[log_dof]).array().exp()));
  }

  [[nodiscard]] Numbers noise(const Parameters& parameters, const Units& units) const override {
    Numbers scales = units.channels.scale;
    for (Index d = 0; d < log_noise.rows; ++d) scales[d] *= law(parameters, d).scale;
    return scales;
  }

  [[nodiscard]] std::vector<Index> at_floor(const Parameters& parameters) const override {
    std::vector<Index> channels;
    for (Index d = 0; d < log_noise.rows && parameters.learned(log_noise); ++d) {
      if (is_at_floor(parameters, log_noise.offset + d)) channels.push_back(d);
    }
    return channels;
  }

  /// dof ~ Gamma(2, 0.1), after Juarez and Steel (2010). Gaussian data would raise it without end.
  double penalty(const Parameters& parameters, std::span<double> gradient) const override {
    double total = readout.penalty(parameters, gradient);
    for (Index d = 0; d < log_dof.rows && parameters.learned(log_dof); ++d) {
      const double ratio = std::exp(parameters[log_dof](d)) / 20;
      total += 2 * (ratio - 1 - std::log(ratio));
      gradient[log_dof.offset + d] += 2 * (ratio - 1);
    }
    return total;
  }

  Readout readout;
  Slot log_noise;
  Slot log_dof;  // empty for a Gaussian

 private:
  bool is_exact_;
};

/// The parameters of a cell are the logarithms of the scale and of the degrees of freedom.
template <class T>
class NoiseKernel final : public ScalarKernel<T, NoiseKernel<T>> {
 public:
  NoiseKernel(const NoiseLikelihood& family, WorkingParameters<T>& parameters, const Units& units)
      : ScalarKernel<T, NoiseKernel>(family.readout, parameters,
                                     {family.log_noise, family.log_dof}),
        family_(&family),
        parameters_(&parameters),
        units_(units.channels),
        laws_(units_.size()),
        terms_(units_.size()) {
    NoiseKernel::refresh();
  }

  void refresh() override {
    for (Index d = 0; d < units_.size(); ++d) {
      const auto [scale, dof] = laws_[d] = family_->law(*parameters_, d);
      const NoiseLaw::Fit peak = laws_[d].fit(0, 0, 0);
      terms_[d] = {static_cast<T>(1 / (scale * scale)), static_cast<T>(dof),
                   static_cast<T>(peak.loss + units_.log_slope(d, 0)),
                   static_cast<T>(units_.is_log(d) ? units_.scale[d] : 0),
                   static_cast<T>(peak.log_dof_bar)};
    }
  }

  [[nodiscard]] CellLoss<T> cell(Index d, Pack<T> mean, Pack<T> variance, const Observed<T>& y,
                                 bool differentiate) const {
    const Terms& terms = terms_[d];
    const Pack<T> error = mean - y.value(d);
    const auto student_at = [&](Pack<T> e) { return student(terms, e); };
    CellLoss<T> loss =
        laws_[d].is_gaussian()
            ? gaussian(terms, error, variance, y.weight(d))
            : where_present(y.weight(d),
                            this->expectation(error, variance, differentiate, student_at));
    loss.value += y.weight(d) * (terms.at_peak + terms.jacobian * y.value(d));
    if (y.censored && any_less(Pack<T>(0), abs(y.side(d)))) {
      const auto beyond_at = [&](Pack<T> e) { return beyond(laws_[d], e, y.side(d)); };
      loss += this->expectation(error, variance, differentiate, beyond_at);
    }
    return loss;
  }

  [[nodiscard]] std::optional<ChannelNoise<T>> channel_noise(const Marginal<T>& q) override {
    const auto [matrix, offset] = this->readout.tangent(q);
    return ChannelNoise<T>{matrix, offset, laws_};
  }

  void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) override {
    this->readout.moments(q, mean, variance);
  }

  void signal(ConstLanes<T> states, Lanes<T> out) override { this->readout.apply(states, out); }

  void observe(ConstLanes<T> state, ConstLanes<T> z, T /*exposure*/, Lanes<T> out) override {
    this->readout.apply(state, out);
    for (Index d = 0; d < out.rows; ++d) {
      Pack<T> noise = static_cast<T>(laws_[d].scale) * z(d);
      for (Index lane = 0; !laws_[d].is_gaussian() && lane < lanes<T>; ++lane)
        noise.set(lane, static_cast<T>(laws_[d].quantile(z(d)[lane])));
      out(d) += noise;
    }
  }

 private:
  /// Of a channel. The loss in the user's units is at_peak + jacobian y, where there is no error.
  struct Terms {
    T precision, dof, at_peak, jacobian, peak_by_log_dof;
  };

  static CellLoss<T> gaussian(const Terms& terms, Pack<T> error, Pack<T> variance, Pack<T> weight) {
    const Pack<T> precision = weight * terms.precision;
    const Pack<T> misfit = precision * (error * error + variance);
    return {T{0.5} * misfit, precision * error, {weight - misfit, 0}, precision};
  }

  static CellLoss<T> student(const Terms& terms, Pack<T> error) {
    const Pack<T> ratio = terms.precision / terms.dof * error * error;
    const Pack<T> logarithm = T{0.5} * log1p(ratio);
    const Pack<T> pull = (terms.dof + 1) / (1 + ratio);
    return {
        (terms.dof + 1) * logarithm,
        terms.precision / terms.dof * pull * error,
        {1 - pull * ratio, terms.peak_by_log_dof + terms.dof * logarithm - T{0.5} * pull * ratio}};
  }

  /// In the lanes that are censored.
  static CellLoss<T> beyond(const NoiseLaw& law, Pack<T> error, Pack<T> side) {
    CellLoss<T> loss;
    for (Index lane = 0; lane < lanes<T>; ++lane) {
      if (side[lane] == 0) continue;
      const NoiseLaw::Fit fit = law.fit(error[lane], 0, static_cast<int>(side[lane]));
      loss.value.set(lane, static_cast<T>(fit.loss));
      loss.slope.set(lane, static_cast<T>(fit.slope));
      loss.parameter_bar[0].set(lane, static_cast<T>(fit.log_scale_bar));
      loss.parameter_bar[1].set(lane, static_cast<T>(fit.log_dof_bar));
    }
    return loss;
  }

  const NoiseLikelihood* family_;
  const WorkingParameters<T>* parameters_;
  Standardization units_;
  std::vector<NoiseLaw> laws_;
  std::vector<Terms> terms_;
};

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const NoiseSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters) {
  if (spec.law == NoiseSpec::Law::correlated)
    return make_correlated_likelihood(model, channels, parameters);
  return std::make_unique<NoiseLikelihood>(model, channels, parameters);
}

}  // namespace hsde
