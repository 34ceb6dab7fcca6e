#include "objective/objective.hpp"

#include "objective/simulated_objective.hpp"

namespace hsde {
namespace {

/// nELBO = KL(q(t0) || p(t0)) - sum_n E_q log p(y_n | x) + integral of c(t) dt
template <class T>
class Nelbo final : public Objective {
 public:
  Nelbo(const Model& model, const Posterior& posterior, const Partition& partition,
        const PathSettings& settings)
      : partition_(&partition),
        model_(model, posterior.blocks()),
        draws_weights_(settings.draws_weights),
        posterior_(as_gaussian(posterior).kernel(partition, model_.parameters)),
        path_cost_(make_path_integrand(model_, settings, posterior.blocks())),
        q_(posterior.blocks()),
        q_bar_(posterior.blocks()),
        row_(model.channels()),
        inputs_(model.inputs()) {}

  double evaluate(const Pass& pass, std::span<const double> points,
                  const Gradient* gradient) override {
    // A lane's gradient is a sum in T: in single precision it moves to double before it grows long.
    constexpr Index batches_a_flush = sizeof(T) < sizeof(double) ? 256 : Index{1} << 40;
    model_.refresh(draws_weights_ ? std::optional<WeightDraw>({pass.seed, pass.step})
                                  : std::nullopt);
    Marginal<T>* const q_bar = gradient != nullptr ? &q_bar_ : nullptr;
    const auto kl_weight = static_cast<T>(pass.kl_weight);
    double total = 0;
    Index batches = 0;
    for_each_batch<T>(partition_->mesh.segments, pass.runs, [&](const SegmentBatch<T>& batch) {
      posterior_->load(batch, points);
      losses_ = 0;
      total += (initial_term(batch, kl_weight, q_bar) + path_term(batch, pass, q_bar)) / kl_weight;
      total += data_term(batch, q_bar);
      for (Index lane = 0; lane < batch.count && !pass.losses.empty(); ++lane) {
        pass.losses[index_of(*batch.segments[lane])] += losses_[lane];
      }
      if (gradient == nullptr) return;
      total += 0 * posterior_->store_gradient(gradient->points);
      if (++batches % batches_a_flush == 0) model_.flush_gradient(gradient->shared);
    });
    if (gradient != nullptr) model_.flush_gradient(gradient->shared);
    return total;
  }

  double penalty(std::span<double> shared_gradient) override {
    return model_.penalty(shared_gradient);
  }

  void grade_times(std::span<const double> points, std::span<const Range> runs) override {
    model_.refresh();
    Eigenframe<T> frame(q_.blocks);
    gradings_.resize(partition_->mesh.segments.size());
    for_each_batch<T>(partition_->mesh.segments, runs, [&](const SegmentBatch<T>& batch) {
      posterior_->load(batch, points);
      // The time in which diffusion alone doubles the least variance.
      const auto doubling_time = [&](T position) {
        posterior_->marginal(position, false, q_);
        model_.diffusion.center_at(q_.mean);
        frame.enter(q_, model_.diffusion.whitened());
        Pack<T> least = frame.variances()(0);
        for (Index i = 1; i < q_.mean.rows; ++i) least = min(least, frame.variances()(i));
        return least;
      };
      const Pack<T> first = doubling_time(0);
      const Pack<T> last = doubling_time(1);
      for (Index lane = 0; lane < batch.count; ++lane) {
        const Segment& segment = *batch.segments[lane];
        constexpr double finest = sizeof(T) == 8 ? 1e-12 : 1e-6;  // that a position near 1 resolves
        gradings_[index_of(segment)] = {std::clamp(first[lane] / segment.length, finest, 1.0),
                                        std::clamp(last[lane] / segment.length, finest, 1.0)};
      }
    });
  }

  [[nodiscard]] Grading<double> grading(const Segment& segment, const Pass& pass) const override {
    constexpr double even = 1e2;
    // With rows within it, times that crowd at its ends would leave its middle unwatched.
    if (segment.rows.size() > 2) return {even, even};
    if (!gradings_.empty()) return gradings_[index_of(segment)];
    const double fraction = std::clamp(pass.doubling_time / segment.length, 1e-6, even);
    return {fraction, fraction};
  }

 private:
  [[nodiscard]] Index index_of(const Segment& segment) const {
    return &segment - partition_->mesh.segments.data();
  }

  double tally(Pack<T> term) {
    losses_ += term;
    return sum(term);
  }

  double initial_term(const SegmentBatch<T>& batch, T kl_weight, Marginal<T>* q_bar) {
    const Pack<T> opens =
        batch.active() * batch.gather([](const Segment& s) { return s.opens_trial; });
    if (sum(opens) == 0) return 0;
    posterior_->marginal(0, false, q_);
    const double kl = tally(model_.initial.divergence(q_, kl_weight * opens, q_bar));
    if (q_bar != nullptr) posterior_->pull_back(*q_bar);
    return kl;
  }

  double data_term(const SegmentBatch<T>& batch, Marginal<T>* q_bar) {
    double total = 0;
    for (Index n = 0, rows = batch.most_rows(); n < rows; ++n) {
      posterior_->marginal(batch.load_row(*partition_, n, row_), false, q_);
      total += tally(model_.likelihood->expected_loss(q_, row_, q_bar));
      if (q_bar != nullptr) posterior_->pull_back(*q_bar);
    }
    return total;
  }

  double path_term(const SegmentBatch<T>& batch, const Pass& pass, Marginal<T>* q_bar) {
    const Pack<T> start = batch.gather([](const Segment& s) { return s.start; });
    const Pack<T> length = batch.gather([](const Segment& s) { return s.length; });
    const Pack<T> weight = batch.active() * length * static_cast<T>(pass.kl_weight);
    const bool graded = !gradings_.empty() || pass.doubling_time > 0;
    const auto grading = grading_of(batch, pass);
    Draws<T> draws{pass.seed, pass.step};
    for (Index lane = 0; lane < lanes<T>; ++lane) {
      draws.unit[lane] = static_cast<std::uint32_t>(batch.segments[lane]->id);
    }

    double total = 0;
    for (Index n = 0; n < pass.times->size(); ++n) {
      draws.sample.fill(static_cast<std::uint32_t>(n));
      const auto node = pass.times->node(n, draws, graded ? &grading : nullptr);
      posterior_->marginal(node.position, true, q_);
      batch.load_inputs(*partition_->trial_times, model_.model->units, node.position, inputs_);
      path_cost_->prepare({&q_, &draws, start + length * node.position, inputs_});
      total += tally(path_cost_->cost(weight * node.weight, q_bar));
      if (q_bar != nullptr) posterior_->pull_back(*q_bar);
    }
    return total;
  }

  const Partition* partition_;
  ModelKernels<T> model_;
  bool draws_weights_;
  std::unique_ptr<PosteriorKernel<T>> posterior_;
  std::unique_ptr<PathIntegrand<T>> path_cost_;
  Marginal<T> q_, q_bar_;
  Observed<T> row_;
  Pack<T> losses_ = 0;  // of the batch, so far
  Batch<T> inputs_;
  std::vector<Grading<double>> gradings_;  // of each segment; empty while times are even
};

}  // namespace

std::unique_ptr<Objective> make_objective(const Model& model, const Posterior& posterior,
                                          const Partition& partition, const PathSettings& settings,
                                          Precision precision) {
  if (const auto* simulated = dynamic_cast<const SimulatedPosterior*>(&posterior))
    return make_simulated_objective(model, *simulated, partition, settings.draws_weights,
                                    precision);
  if (precision == Precision::single_precision) {
    return std::make_unique<Nelbo<float>>(model, posterior, partition, settings);
  }
  return std::make_unique<Nelbo<double>>(model, posterior, partition, settings);
}

}  // namespace hsde
