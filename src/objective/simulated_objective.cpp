#include "objective/simulated_objective.hpp"

#include "posterior/controlled_paths.hpp"

namespace hsde {
namespace {

/// For each n, the most steps that lead to row n of any trial.
Numbers most_steps_to_rows(const SimulatedPosterior& posterior, const Partition& partition) {
  Numbers most;
  for (const Segment& segment : partition.mesh.segments) {
    most.resize(std::max(std::ssize(most), segment.rows.size()));
    for (Index n = 1, row = segment.rows.begin + 1; row < segment.rows.end; ++n, ++row) {
      const double span = partition.position(segment, row) - partition.position(segment, row - 1);
      most[n] = std::max(most[n], posterior.steps_over(span * segment.length));
    }
  }
  return most;
}

/// nELBO = KL(q(t0) || p(t0)) + E[integral of |v|^2 / 2 - sum_n log p(y_n | x(t_n))]
///
/// Only the states are kept for the way back, where each step is taken once more.
template <class T>
class SimulatedNelbo final : public Objective {
 public:
  SimulatedNelbo(const Model& model, const SimulatedPosterior& posterior,
                 const Partition& partition, bool draws_weights)
      : partition_(&partition),
        model_(model),
        draws_weights_(draws_weights),
        paths_(posterior, partition, model_),
        point_(model.dim()),
        point_bar_(model.dim()),
        first_bar_(model.dim()),
        row_(model.channels()),
        sum_(model.parameters.size()) {
    fill(point_.covariance.diagonal(), T{1e-12});
    const Numbers steps = most_steps_to_rows(posterior, partition);
    first_steps_.reserve(steps.size());
    steps_.reserve(static_cast<std::size_t>(as_vector(steps).sum()));
    tape_.reserve((steps_.capacity() + steps.size()) * model.dim());
  }

  double evaluate(const Pass& pass, std::span<const double> /*points*/,
                  const Gradient* gradient) override {
    constexpr Index batches_a_flush = 16;  // a lane's gradient is a sum in T
    model_.refresh(draws_weights_ ? std::optional<WeightDraw>({pass.seed, pass.step})
                                  : std::nullopt);
    std::ranges::fill(sum_, 0);
    const Index paths = pass.times->size();
    double total = 0;
    Index batches = 0;
    for_each_path(pass, [&](const SegmentBatch<T>& batch, const Draws<T>& draws) {
      const auto kl_weight = static_cast<T>(pass.kl_weight);
      total += simulate(batch, draws, kl_weight, gradient != nullptr);
      if (gradient == nullptr) return;
      pull_back(draws, kl_weight * batch.active());
      if (++batches % batches_a_flush == 0) model_.flush_gradient(sum_);
    });
    if (gradient != nullptr) {
      model_.flush_gradient(sum_);
      for (std::size_t i = 0; i < sum_.size(); ++i)
        gradient->shared[i] += sum_[i] / static_cast<double>(paths);
    }
    return total / static_cast<double>(paths);
  }

  double penalty(std::span<double> shared_gradient) override {
    return model_.penalty(shared_gradient);
  }

 private:
  using Step = typename ControlledPaths<T>::Step;

  /// Calls `visit(batch, draws)` with a path in each lane, so that even one trial fills them.
  template <class Visit>
  void for_each_path(const Pass& pass, Visit visit) const {
    SegmentBatch<T> batch;
    Draws<T> draws{pass.seed, pass.step};
    const Index paths = pass.times->size();
    for (const Range run : pass.runs) {
      for (Index n = run.begin * paths; n < run.end * paths; ++n) {
        const Segment& segment = partition_->mesh.segments[n / paths];
        draws.unit[batch.count] = static_cast<std::uint32_t>(segment.id * paths + n % paths);
        batch.segments[batch.count++] = &segment;
        if (batch.count < lanes<T>) continue;
        visit(batch, draws);
        batch.count = 0;
      }
    }
    if (batch.count == 0) return;
    std::fill(batch.segments.begin() + batch.count, batch.segments.end(), batch.segments[0]);
    visit(batch, draws);
  }

  double simulate(const SegmentBatch<T>& batch, const Draws<T>& draws, T kl_weight, bool keeps) {
    const Lanes<T> x = point_.mean;
    const Pack<T> active = batch.active();
    paths_.load(batch);
    paths_.draw_first(draws, 1, x);
    double total = sum(model_.initial.divergence(paths_.first, kl_weight * active,
                                                 keeps ? &first_bar_ : nullptr)) /
                   kl_weight;
    Pack<T> taken = 0;
    for (Index n = 0; n < paths_.rows(); ++n) {
      if (keeps) first_steps_.push_back(std::ssize(steps_));
      if (n > 0) {
        paths_.aim_at(n);
        paths_.for_each_step(paths_.time_of(n - 1), paths_.time_of(n), taken,
                             [&](const Step& step) {
                               if (keeps) {
                                 steps_.push_back(step);
                                 push(x);
                               }
                               total += sum(active * paths_.take(step, draws, 1, x));
                             });
      }
      batch.load_row(*partition_, n, row_);
      total += sum(model_.likelihood->expected_loss(point_, row_, keeps ? &point_bar_ : nullptr));
      if (keeps) push(point_bar_.mean);
    }
    return total;
  }

  void pull_back(const Draws<T>& draws, Pack<T> weight) {
    const Lanes<T> x = point_.mean;
    const Lanes<T> x_bar = point_bar_.mean;
    fill(x_bar, 0);
    for (Index n = paths_.rows() - 1; n > 0; --n) {
      pop(x);
      add(x_bar, x);
      paths_.aim_at(n);
      for (; std::ssize(steps_) > first_steps_[n]; steps_.pop_back()) {
        pop(x);
        paths_.take(steps_.back(), draws, 1, x);
        paths_.take_adjoint(weight, x_bar);
      }
      paths_.aim_adjoint();
    }
    pop(x);
    add(x_bar, x);
    paths_.load_adjoint(x_bar, first_bar_);
    first_steps_.clear();
  }

  void push(ConstLanes<T> column) {
    tape_.insert(tape_.end(), column.data, column.data + column.rows);
  }
  void pop(Lanes<T> column) {
    std::copy(tape_.end() - column.rows, tape_.end(), column.data);
    tape_.erase(tape_.end() - column.rows, tape_.end());
  }

  const Partition* partition_;
  ModelKernels<T> model_;
  bool draws_weights_;
  ControlledPaths<T> paths_;
  Marginal<T> point_, point_bar_, first_bar_;
  Observed<T> row_;
  Numbers sum_;  // of the paths' gradients
  std::vector<Step> steps_;
  std::vector<Index> first_steps_;  // toward each row
  std::vector<Pack<T>> tape_;       // the state before each step, and the gradient at each row
};

}  // namespace

std::unique_ptr<Objective> make_simulated_objective(const Model& model,
                                                    const SimulatedPosterior& posterior,
                                                    const Partition& partition, bool draws_weights,
                                                    Precision precision) {
  if (precision == Precision::single_precision)
    return std::make_unique<SimulatedNelbo<float>>(model, posterior, partition, draws_weights);
  return std::make_unique<SimulatedNelbo<double>>(model, posterior, partition, draws_weights);
}

}  // namespace hsde
