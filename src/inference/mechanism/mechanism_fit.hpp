#pragma once

#include "inference/mechanism/mechanism_loss.hpp"
#include "linear/bfgs.hpp"

namespace hsde {

/// Maximises the likelihood of a Mechanism from rough starts: each is tried on a part of the data,
/// with less and less slack, and the best goes on with all (docs/equations.md, "The method"). It is
/// alike on every rank, and every call is collective.
class MechanismFit {
 public:
  /// It changes the values of `model`.
  MechanismFit(Model& model, const Dataset& data, std::int64_t seed);

  /// One iteration. Returns its loss.
  double step();
  [[nodiscard]] bool finished() const {
    return is_last() && bfgs_.finished() && !has_more_rounds();
  }
  [[nodiscard]] bool converged() const { return finished() && bfgs_.converged(); }

  [[nodiscard]] Numbers save() const;
  void restore(const Numbers& saved);

 private:
  [[nodiscard]] bool is_last() const { return starts_.rows() > 0 && start_ == starts_.rows(); }
  /// On all rows, a model with a network has three: without it, with it, and with the verdict.
  [[nodiscard]] bool has_more_rounds() const {
    return !is_last() || (model_->mechanism->system->has_network && round_ < 2);
  }
  /// The squares of the rows' gradients, which stand in for the curvature; and 1 on the diagonal.
  [[nodiscard]] Matrix information_at(const Vector& point) const;
  /// With the prior, in the present round.
  [[nodiscard]] Vector losses(const Matrix& points) const;
  /// Null for the coordinate of a spread or of a first value.
  [[nodiscard]] const Unknown* unknown_at(Index i) const;
  void choose_starts();
  void begin_round(const Vector& point);
  void next_round();
  void try_network();

  Model* model_;
  const Communicator* comm_;
  std::int64_t seed_;
  std::vector<Index> entries_;
  std::vector<TrialRows> trials_, some_trials_;

  Matrix starts_;
  Index start_ = 0, round_ = 0;  // the last start is the best one, on all rows
  Bfgs bfgs_;
  Vector best_;
  double best_loss_ = HUGE_VAL;
};

}  // namespace hsde
