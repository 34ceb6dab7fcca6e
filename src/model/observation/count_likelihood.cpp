#include <optional>

#include "base/pack_math.hpp"
#include "model/observation/ceiling.hpp"
#include "model/observation/count_quantiles.hpp"
#include "model/observation/scalar_kernel.hpp"

namespace hsde {
namespace {

template <class T>
class CountKernel;

/// Counts whose mean is rate * exposure / typical exposure. The rate is exp(C x + b), unless it has
/// a ceiling. That of a binomial count is its trials, which are its exposure.
class CountLikelihood final : public LikelihoodWith<CountLikelihood, CountKernel> {
 public:
  CountLikelihood(const CountSpec& spec, const ModelSpec& model, Index channels,
                  Parameters& parameters)
      : law(spec.law),
        readout(model, channels, parameters),
        exposure(parameters.add("observation.exposure", 1, 1, false)) {
    if (spec.has_ceiling)
      ceiling.emplace(channels, model.learned.ceiling && law != CountSpec::Law::binomial,
                      parameters);
    if (law == CountSpec::Law::negative_binomial)
      log_size = parameters.add("observation.log_size", channels, 1, model.learned.size);
  }

  void start(Parameters& parameters, const ObservationOptions& given,
             const StartingPoint& start) const override {
    readout.start(parameters, start);
    parameters[exposure](0) = start.exposure;
    if (ceiling) ceiling->start(parameters, start);
    if (log_size.size() == 0) return;
    as_matrix(parameters[log_size]) =
        given_vector(given.size, log_size.rows, "model.observation.size", true).array().log();
  }

  /// The rate at a, over exp(a).
  [[nodiscard]] Vector headroom(const Parameters& parameters, const Vector& a) const {
    return ceiling ? ceiling->headroom(parameters, a) : Vector::Ones(a.size());
  }

  /// To first order, a count is its mean times 1 + headroom c x, and has that mean as its variance.
  void suggest_states(const Parameters& parameters, StartingPoint& start) const override {
    const auto [matrix, offset] = readout.map(parameters);
    const Vector scale = as_vector(start.units.channels.scale);
    const Vector log_sd = matrix.rowwise().norm().cwiseProduct(headroom(parameters, offset));
    const Vector a = offset + log_sd.cwiseAbs2() / 2;
    const Vector room = headroom(parameters, a);
    const Vector mean = a.array().exp() * room.array() / scale.array();
    suggest_states_linearly({mean.cwiseProduct(room).asDiagonal() * matrix, mean},
                            scale.cwiseQuotient(mean), 1, start);
    start.farthest_guess = farthest_guess;
  }

  [[nodiscard]] double precision(const Parameters& parameters, Index state) const override {
    const auto loadings = as_matrix(parameters[readout.matrix]).col(state).array().square();
    const Vector offset = as_matrix(parameters[readout.offset]);
    return (loadings * offset.array().exp() * headroom(parameters, offset).array().cube()).sum();
  }

  [[nodiscard]] std::optional<CountScale> counts(const Parameters& parameters) const override {
    CountScale scale{parameters[exposure](0),
                     {},
                     to_numbers(as_matrix(parameters[log_size]).reshaped().array().exp())};
    if (ceiling)
      scale.ceiling =
          to_numbers(as_matrix(parameters[ceiling->log_rate]).array().exp() / scale.exposure);
    return scale;
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    const Index channels = readout.offset.rows;
    const auto [typical, most, size] = *counts(parameters);
    readout.describe(
        parameters, units,
        {Matrix::Identity(channels, channels), Vector::Constant(channels, -std::log(typical))},
        arrays);
    arrays.push_back({"observation.exposure", {}, {typical}});
    if (ceiling) arrays.push_back({"observation.ceiling", {channels}, most});
    if (!size.empty()) arrays.push_back({"observation.size", {channels}, size});
  }

  /// Half a count more in each channel (Jeffreys' prior), and a standard normal prior on C. Without
  /// them, a channel that was silent could never fire, and one with a single count fits it exactly.
  /// 1 / sqrt(size) is exponential with mean 1, since Poisson counts would raise a size without
  /// end.
  double penalty(const Parameters& parameters, std::span<double> gradient) const override {
    double total = ceiling ? ceiling->penalty(parameters, readout.offset, gradient) : 0;
    total += readout.penalty(parameters, gradient);
    if (parameters.learned(readout.offset)) {
      total -= as_matrix(parameters[readout.offset]).sum() / 2;
      as_matrix(readout.offset.in(gradient.data())).array() -= 0.5;
    }
    if (parameters.learned(readout.matrix)) {
      total += as_matrix(parameters[readout.matrix]).squaredNorm() / 2;
      as_matrix(readout.matrix.in(gradient.data())) += as_matrix(parameters[readout.matrix]);
    }
    for (Index d = 0; d < log_size.rows && parameters.learned(log_size); ++d) {
      const double dispersion = std::exp(-parameters[log_size](d) / 2);
      total += dispersion - 1 - std::log(dispersion);
      gradient[log_size.offset + d] += (1 - dispersion) / 2;
    }
    return total;
  }

  CountSpec::Law law;
  Readout readout;
  Slot exposure;
  Slot log_size;  // empty unless the law is negative binomial
  std::optional<Ceiling> ceiling;
};

/// The parameters of a cell are the logarithms of the ceiling and of the size.
template <class T>
class CountKernel final : public ScalarKernel<T, CountKernel<T>> {
 public:
  CountKernel(const CountLikelihood& family, WorkingParameters<T>& parameters, const Units& units)
      : ScalarKernel<T, CountKernel>(
            family.readout, parameters,
            {family.ceiling ? family.ceiling->log_rate : Slot{}, family.log_size}),
        law_(family.law),
        typical_(parameters[family.exposure]),
        log_ceiling_(parameters[family.ceiling ? family.ceiling->log_rate : Slot{}]),
        log_size_(parameters[family.log_size]),
        scale_(units.channels.scale.begin(), units.channels.scale.end()) {}

  [[nodiscard]] CellLoss<T> cell(Index d, Pack<T> mean, Pack<T> variance, const Observed<T>& y,
                                 bool differentiate) const {
    const Pack<T> count = y.weight(d) * y.value(d) * scale_[d];
    const Pack<T> exposure = relative(y.exposure);
    const auto expect = [&](auto loss_of) {
      return this->expectation(mean, variance, differentiate,
                               [&, link = link_of(d)](Pack<T> a) { return loss_of(link(a)); });
    };
    CellLoss<T> loss;
    if (law_ == CountSpec::Law::binomial) {
      loss = binomial(count, exposure * typical_(0), log_ceiling_(d), expect);
    } else if (law_ == CountSpec::Law::negative_binomial) {
      loss = negative_binomial(count, exposure, std::exp(log_size_(d)), expect);
    } else if (log_ceiling_.rows > 0) {
      loss = poisson(count, exposure, expect);
    } else {
      const Pack<T> expected = exposure * exp(mean + T{0.5} * variance);
      loss = {expected - count * (mean + log(exposure)), expected - count, {0, 0}, expected};
    }
    loss.value += log_gamma(count + 1);
    return where_present(y.weight(d), loss);
  }

  void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) override {
    this->readout.moments(q, mean, variance);
    for (Index d = 0; d < mean.rows; ++d) {
      to_rate_moments(d, mean(d), variance(d));
      mean(d) = mean(d) / unit(d);
      variance(d) = variance(d) / unit(d) / unit(d);
    }
  }

  void signal(ConstLanes<T> states, Lanes<T> out) override {
    this->readout.apply(states, out);
    for_each_entry(out,
                   [&](Index d, Index j) { out(d, j) = link_of(d)(out(d, j)).value / unit(d); });
  }

  void observe(ConstLanes<T> state, ConstLanes<T> z, T exposure, Lanes<T> out) override {
    this->readout.apply(state, out);
    const double share = relative(exposure)[0];
    for (Index d = 0; d < out.rows; ++d) {
      const Pack<T> rate = link_of(d)(out(d)).value;
      const double size = log_size_.rows > 0 ? std::exp(log_size_(d)) : HUGE_VAL;
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        const double count =
            law_ == CountSpec::Law::binomial
                ? binomial_at(std::round(share * typical_(0)), rate[lane] / typical_(0), z(d)[lane])
                : negative_binomial_at(share * rate[lane], size, z(d)[lane]);
        out(d).set(lane, static_cast<T>(count) / scale_[d]);
      }
    }
  }

 private:
  /// In counts for the typical exposure.
  struct Rate {
    Pack<T> a, value, logarithm;
    Pack<T> headroom;  // the slope of the logarithm in a; the rest of 1 is that in log R

    /// From the slope of a loss in the logarithm.
    [[nodiscard]] CellLoss<T> chain(Pack<T> loss, Pack<T> slope, Pack<T> size_bar = 0) const {
      return {loss, slope * headroom, {slope * (1 - headroom), size_bar}};
    }
  };

  /// From a to its Rate, in a form that neither overflows nor cancels.
  [[nodiscard]] auto link_of(Index channel) const {
    const bool bounded = log_ceiling_.rows > 0;
    const T log_ceiling = bounded ? log_ceiling_(channel) : 0;
    return [=, ceiling = std::exp(log_ceiling)](Pack<T> a) -> Rate {
      if (!bounded) return {a, exp(a), a, 1};
      const Pack<T> u = a - log_ceiling;
      const Pack<T> tail = exp(-abs(u));
      const Pack<T> large = 1 / (1 + tail);
      return {a, ceiling * large * if_less(u, 0, tail, 1), min(a, log_ceiling) + log(large),
              large * if_less(u, 0, 1, tail)};
    };
  }

  // The laws, but for log y!. `expect` takes the mean of a loss of the Rate.

  static CellLoss<T> poisson(Pack<T> count, Pack<T> exposure, auto expect) {
    CellLoss<T> loss = expect([&](const Rate& rate) {
      const Pack<T> mean = exposure * rate.value;
      return rate.chain(mean - count * rate.logarithm, mean - count);
    });
    loss.value -= count * log(exposure);
    return loss;
  }

  static CellLoss<T> negative_binomial(Pack<T> count, Pack<T> exposure, Pack<T> size, auto expect) {
    CellLoss<T> loss = expect([&, share = exposure / size](const Rate& rate) {
      const Pack<T> odds = share * rate.value;
      const Pack<T> logarithm = log1p(odds);
      const Pack<T> pull = (count + size) * odds / (1 + odds);
      return rate.chain((count + size) * logarithm - count * rate.logarithm, pull - count,
                        size * logarithm - pull);
    });
    loss.value += log_gamma(size) - log_gamma(count + size) + count * log(size / exposure);
    loss.parameter_bar[1] += size * (digamma(size) - digamma(count + size)) + count;
    return loss;
  }

  static CellLoss<T> binomial(Pack<T> count, Pack<T> trials, T log_ceiling, auto expect) {
    CellLoss<T> loss = expect([&](const Rate& rate) -> CellLoss<T> {
      const Pack<T> slope = trials * (1 - rate.headroom) - count;
      return {
          trials * (rate.a - rate.logarithm) - count * (rate.a - log_ceiling), slope, {-slope, 0}};
    });
    loss.value += log_gamma(trials - count + 1) - log_gamma(trials + 1);
    return loss;
  }

  /// Replaces the moments of a by those of the rate.
  void to_rate_moments(Index channel, Pack<T>& mean, Pack<T>& variance) const {
    if (log_ceiling_.rows == 0) {  // the rate is log-normal
      mean = exp(mean + T{0.5} * variance);
      variance = mean * mean * (exp(variance) - 1);
      return;
    }
    const auto link = link_of(channel);
    const Pack<T> middle = link(mean).value;
    const CellLoss<T> moments = this->expectation(mean, variance, true, [&](Pack<T> a) {
      const Pack<T> change = link(a).value - middle;
      return CellLoss<T>{change, change * change};
    });
    mean = middle + moments.value;
    variance = moments.slope - moments.value * moments.value;
  }

  [[nodiscard]] Pack<T> relative(Pack<T> exposure) const {
    return if_less(0, exposure, exposure / typical_(0), 1);
  }
  /// A Rate over this is for a unit of exposure, and standardised.
  [[nodiscard]] T unit(Index channel) const { return typical_(0) * scale_[channel]; }

  CountSpec::Law law_;
  Shared<T> typical_, log_ceiling_, log_size_;  // the last two may be empty
  std::vector<T> scale_;
};

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const CountSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters) {
  return std::make_unique<CountLikelihood>(spec, model, channels, parameters);
}

}  // namespace hsde
