#include "base/pack_math.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "nn/network.hpp"
#include "posterior/posterior.hpp"
#include "posterior/trial_encoder.hpp"

namespace hsde {
namespace {

std::vector<Index> decoder_widths(const AmortizedSpec& spec, Index dim) {
  std::vector<Index> widths{spec.encoder_size + 1};
  widths.insert(widths.end(), spec.hidden.begin(), spec.hidden.end());
  widths.push_back(dim + triangle_size(dim));
  return widths;
}

/// A GRU reads a trial's rows: values, masks and gaps. The context at t is its final state plus its
/// states weighted by softmax(-beta (t_n - t)^2). An MLP maps (context, t) to m and a factor of S.
class AmortizedPosterior final : public GaussianPosterior {
 public:
  AmortizedPosterior(const AmortizedSpec& spec, Model& model)
      : dim(model.dim()),
        sharpness(spec.sharpness * model.units.time * model.units.time),
        encoder(model.parameters, "posterior.encoder",
                TrialEncoder<double>::features(model.channels()), spec.encoder_size),
        decoder(model.parameters, "posterior.decoder", decoder_widths(spec, dim), Activation::silu,
                true),
        time_scale(model.parameters.add("posterior.time_scale", 1, 1, false)) {}

  [[nodiscard]] std::unique_ptr<PosteriorKernel<double>> kernel(
      const Partition& partition, WorkingParameters<double>& parameters) const override;
  [[nodiscard]] std::unique_ptr<PosteriorKernel<float>> kernel(
      const Partition& partition, WorkingParameters<float>& parameters) const override;

  [[nodiscard]] Blocks blocks() const override { return dim; }

  void start(const Partition& partition, const StartingPoint& start, Parameters& parameters,
             std::span<double> /*points*/) const override {
    encoder.randomize(parameters, start.seed);
    decoder.randomize(parameters, 0.1, start.seed);
    const View<double> bias = parameters[decoder.layers.back().bias];
    for (Index i = 0; i < dim; ++i) {
      bias(i) = start.center[i];
      bias(dim + packed_diagonal(i)) = std::log(start.state_sd[i]);
    }
    // The decoder sees time in quarters of the longest trial, so that its input is of order 1.
    const TrialTimes& trial_times = *partition.trial_times;
    double longest = 1;
    for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
      longest = std::max(longest, trial_times.elapsed(trial, trial_times.trials[trial].end - 1));
    }
    parameters[time_scale](0) = 4 / longest;
  }

  Index dim;
  double sharpness;  // beta
  Gru encoder;
  Network decoder;
  Slot time_scale;
};

template <class T>
class AmortizedKernel final : public PosteriorKernel<T> {
 public:
  AmortizedKernel(const AmortizedPosterior& family, const Partition& partition,
                  WorkingParameters<T>& parameters)
      : dim_(family.dim),
        units_(family.encoder.units()),
        sharpness_(static_cast<T>(family.sharpness)),
        time_scale_(parameters[family.time_scale]),
        encoder_(family.encoder, partition, parameters, false),
        decoders_{{{family.decoder, parameters, JetShape::values(1), true},
                   {family.decoder, parameters, JetShape::derivatives(1, 1), true}}},
        attention_(encoder_.times.rows, 2),
        kept_attention_(encoder_.times.rows, most_kept),
        kept_bar_(most_kept, units_) {
    for (auto* batch : {&context_, &context_bar_}) *batch = Batch<T>(units_ + 1, 2);
    for (auto* batch : {&output_, &output_bar_}) *batch = Batch<T>(dim_ + triangle_size(dim_), 2);
    for (auto* batch : {&factor_, &factor_rate_, &factor_bar_, &factor_rate_bar_}) {
      *batch = Batch<T>(dim_, dim_);
    }
  }

  void load(const SegmentBatch<T>& batch, std::span<const double> /*points*/) override {
    length_ = batch.gather([](const Segment& s) { return s.length; });
    encoder_.load(batch);
  }

  void marginal(Pack<T> position, bool with_rates, Marginal<T>& q) override {
    columns_ = with_rates ? 2 : 1;
    const Pack<T> time = position * length_;
    attend(time);
    const Lanes<T> context = context_.columns(0, columns_);
    multiply(context.middle_rows(0, units_), encoder_.states.transposed(), attention());
    context_(units_, 0) = time_scale_(0) * time;
    context_(units_, 1) = time_scale_(0);
    fill(output_, 0);
    decoders_[columns_ - 1].forward(context, output_.columns(0, columns_));

    assign(q.mean, mean_part(output_, 0));
    unpack_factor(factor_, factor_part(output_, 0));
    multiply_symmetric(q.covariance, factor_, factor_.transposed());
    if (!with_rates) return;

    assign(q.mean_rate, mean_part(output_, 1));
    const Lanes<T> rate = factor_part(output_, 1);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        factor_rate_(i, j) = rate(packed_diagonal(i)) * factor_(i, j) +
                             (j < i ? factor_(i, i) * rate(triangle_size(i) + j) : 0);
      }
    }
    multiply(q.covariance_rate, factor_rate_, factor_.transposed());
    assign(q.covariance_rate, q.covariance_rate, 2);
    symmetrize(q.covariance_rate);
  }

  void pull_back(const Marginal<T>& q_bar) override {
    multiply(factor_bar_, q_bar.covariance, factor_);
    if (columns_ == 2) pull_back_rates(q_bar);
    assign(factor_bar_, factor_bar_, 2);
    assign(mean_part(output_bar_, 0), q_bar.mean);
    unpack_factor_adjoint(factor_part(output_bar_, 0), factor_, factor_bar_);

    const Lanes<T> context_bar = context_bar_.columns(0, columns_);
    fill(context_bar, 0);
    decoders_[columns_ - 1].backward(output_bar_.columns(0, columns_), context_bar);
    if (kept_ + columns_ > most_kept) pull_back_contexts();
    assign(kept_attention_.middle_rows(0, encoder_.states.rows).columns(kept_, columns_),
           attention());
    assign(kept_bar_.middle_rows(kept_, columns_), context_bar.middle_rows(0, units_).transposed());
    kept_ += columns_;
  }

  double store_gradient(std::span<double> /*points_bar*/) override {
    pull_back_contexts();
    encoder_.store_gradient();
    return 0;
  }

 private:
  [[nodiscard]] Lanes<T> mean_part(Lanes<T> output, Index column) const {
    return output.column(column).middle_rows(0, dim_);
  }
  [[nodiscard]] Lanes<T> factor_part(Lanes<T> output, Index column) const {
    return output.column(column).middle_rows(dim_, triangle_size(dim_));
  }
  [[nodiscard]] Lanes<T> attention() const {
    return attention_.middle_rows(0, encoder_.states.rows).columns(0, columns_);
  }

  /// Several at a time, since one pass over `states_bar` costs more than its arithmetic.
  void pull_back_contexts() {
    multiply(encoder_.states_bar.middle_rows(0, encoder_.states.rows),
             kept_attention_.middle_rows(0, encoder_.states.rows).columns(0, kept_),
             kept_bar_.middle_rows(0, kept_), Store::add);
    kept_ = 0;
  }

  /// The weight of each state in the context, and its rate.
  void attend(Pack<T> time) {
    const Index steps = encoder_.states.rows;
    const auto distance = [&](Index n) {
      return (encoder_.times(n) - time) * (encoder_.times(n) - time);
    };
    Pack<T> least = distance(0);
    for (Index n = 1; n < steps; ++n) {
      least = if_less(0, encoder_.present(n), min(least, distance(n)), least);
    }
    Pack<T> total = 0;
    Pack<T> center = 0;
    for (Index n = 0; n < steps; ++n) {
      // Weights below exp(-40) do not count, and would become slow subnormal numbers.
      const Pack<T> exponent = max(sharpness_ * (distance(n) - least), 0);
      attention_(n, 0) = if_less(exponent, 40, encoder_.present(n) * exp(-min(exponent, 40)), 0);
      total += attention_(n, 0);
      center += attention_(n, 0) * encoder_.times(n);
    }
    for (Index n = 0; n < steps; ++n) {
      attention_(n, 0) = attention_(n, 0) / total;
      attention_(n, 1) = 2 * sharpness_ * attention_(n, 0) * (encoder_.times(n) - center / total);
    }
    attention_(steps - 1, 0) += 1;
  }

  /// Writes the rates' column of `output_bar_`, and adds half their part to `factor_bar_`.
  void pull_back_rates(const Marginal<T>& q_bar) {
    assign(mean_part(output_bar_, 1), q_bar.mean_rate);
    multiply(factor_bar_, q_bar.covariance_rate, factor_rate_, Store::add);
    multiply(factor_rate_bar_, q_bar.covariance_rate, factor_);
    const Lanes<T> rate = factor_part(output_, 1);
    const Lanes<T> rate_bar = factor_part(output_bar_, 1);
    unpack_factor_adjoint(rate_bar, factor_, factor_rate_bar_);
    assign(rate_bar, rate_bar, 2);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        factor_bar_(i, j) += rate(packed_diagonal(i)) * factor_rate_bar_(i, j);
        if (j < i) factor_bar_(i, i) += rate(triangle_size(i) + j) * factor_rate_bar_(i, j);
      }
    }
  }

  static constexpr Index most_kept = 24;

  Index dim_, units_;
  T sharpness_;
  Shared<T> time_scale_;
  TrialEncoder<T> encoder_;
  std::array<NetworkKernel<T>, 2> decoders_;  // without the rates, and with them
  Index columns_ = 1;
  Pack<T> length_ = 0;
  Batch<T> attention_;                  // a row for each row of the trial
  Batch<T> kept_attention_, kept_bar_;  // of the contexts that `states_bar` still lacks
  Index kept_ = 0;
  Batch<T> context_, context_bar_, output_, output_bar_;  // a column of values, and one of rates
  Batch<T> factor_, factor_rate_, factor_bar_, factor_rate_bar_;
};

std::unique_ptr<PosteriorKernel<double>> AmortizedPosterior::kernel(
    const Partition& partition, WorkingParameters<double>& parameters) const {
  return std::make_unique<AmortizedKernel<double>>(*this, partition, parameters);
}

std::unique_ptr<PosteriorKernel<float>> AmortizedPosterior::kernel(
    const Partition& partition, WorkingParameters<float>& parameters) const {
  return std::make_unique<AmortizedKernel<float>>(*this, partition, parameters);
}

}  // namespace

std::unique_ptr<Posterior> make_posterior(const AmortizedSpec& spec, Model& model) {
  return std::make_unique<AmortizedPosterior>(spec, model);
}

}  // namespace hsde
