#pragma once

#include <vector>

#include "linear/distributed_likelihood.hpp"
#include "linear/fit_coordinates.hpp"
#include "linear/kalman.hpp"

namespace hsde {

/// Maximum likelihood of a linear Gaussian Model, with its initial law's penalty. Several starts
/// race on a part of the rows, each on one rank, so the winner does not depend on the ranks. It is
/// then fitted to all rows, by all ranks (docs/linear_kalman.md, "Fitting a given model").
class LinearFit {
 public:
  /// `model` has been started. It and `data` must outlive this. Collective.
  LinearFit(Model& model, const Dataset& data);

  /// One iteration, of each start that is still in the race. Leaves the best values so far in the
  /// Model, and returns their loss, in nats of the user's units; while that is of a part of the
  /// rows, it is scaled to all. Fails if no start has a finite loss. Collective.
  double step();

  [[nodiscard]] bool finished() const;
  /// If finished and not converged, it ran out of iterations or found no way down.
  [[nodiscard]] bool converged() const;

  /// All its state, which is the same on every rank.
  [[nodiscard]] Numbers save() const;
  /// For the same model and data, on any number of ranks. Sets the Model's values.
  void restore(const Numbers& saved);

 private:
  /// A round of the race: how many starts take part, and until which step.
  struct Round {
    Index starts = 0, end = 0;
  };

  void iterate_starts();
  void end_round();
  void check_progress();
  void try_stationary_start();
  [[nodiscard]] SmoothLoss whole_loss();
  [[nodiscard]] const Bfgs& leader() const;
  void publish();

  Model* model_;
  const Communicator* comm_;
  RowCount count_;
  FitCoordinates coordinates_;
  DistributedLikelihood whole_;
  std::vector<TrialRows> part_;  // on every rank
  KalmanLikelihood part_likelihood_;
  double part_weight_ = 1;  // all values over the part's
  std::vector<Round> rounds_;

  std::vector<Bfgs> starts_;  // after the race, only the winner
  Index round_ = 0, steps_ = 0;
  double marked_loss_ = HUGE_VAL;  // of all rows, some steps ago
  bool creeping_ = false;
};

}  // namespace hsde
