#pragma once

#include <cstdint>
#include <optional>

#include "inference/estimate.hpp"
#include "inference/loss.hpp"
#include "inference/natural_learning.hpp"
#include "inference/rate_schedule.hpp"
#include "linear/structure_fit.hpp"

namespace hsde {

/// A number for each parameter that this rank updates: of its shard of the shared ones, and of its
/// control points.
struct Shard {
  explicit Shard(const Problem& problem);

  DistributedVector shared, points;
};

struct AdamState {
  explicit AdamState(const Problem& problem) : mean(problem), square(problem), snapshot(problem) {}

  Shard mean, square;  // moving averages of the gradient and of its square
  Shard snapshot;      // recent parameters with a good loss
};

/// A Problem, and all else that decides how its optimiser goes on. A checkpoint stores it.
struct Training : StepLog {
  /// A value of `converged`: no step lowers the loss, though the gradient says that one should.
  static constexpr std::int64_t stuck = -1;

  /// With all values zero. Collective.
  Training(const Dataset& data, Plan plan);

  /// Runs the plan's optimiser to its end, or returns false if it must stop first. Collective.
  [[nodiscard]] bool run(Driver& driver, const std::string& name = "");

  /// Fails unless the loss at the starting values is finite.
  void set_first_loss(double loss);
  /// A deterministic loss takes the path cost at fixed times. With too few, an optimiser lowers the
  /// loss between them and spoils the nELBO (docs/method.md, "Graded times"). This raises `samples`
  /// to what the present model needs, unless the user chose it, and says whether it did.
  bool add_times_for_spikes();
  /// Says so if `nelbo` lies far above the last loss. Only the root knows that, and returns true.
  bool review_fixed_times(const Estimate& nelbo, const Notify& notify) const;

  /// Why it has not converged, and what to do.
  [[nodiscard]] std::string advice() const;

  /// The times at which the path cost is taken in a step, on all ranks.
  [[nodiscard]] Index samples_per_step() const;
  /// The plan's recipe, with the samples that are now in use.
  [[nodiscard]] Recipe recipe() const;

  Problem problem;
  int samples;  // in each segment
  RateSchedule schedule;
  std::int64_t moments_start = 0;  // the step at which Adam's moments were last zero
  std::int64_t skipped = 0;
  std::int64_t skipped_in_a_row = 0;
  std::int64_t rollbacks = 0;
  std::int64_t converged = 0;  // 1 once the loss has stopped falling
  double first_loss = 0;
  double snapshot_loss = 0;
  std::optional<AdamState> adam;
  NaturalState natural;
  std::optional<LinearCandidate> linear;  // where the fit of a structured exact model began
  Numbers exact_state;  // of the fit of any exact model; empty before its first step
};

/// At the proposal's starting values; under the values of a `fitted` model, if that is given.
/// Collective.
[[nodiscard]] std::unique_ptr<Training> start_training(const Dataset& data,
                                                       const Proposal& proposal,
                                                       const Model* fitted = nullptr);

}  // namespace hsde
