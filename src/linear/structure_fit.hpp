#pragma once

#include "linear/family.hpp"

namespace hsde {

/// A Structure, fitted.
struct LinearCandidate {
  Structure structure;     // with the fitted periods
  Vector parameters;       // of its ModelFamily
  double loss = HUGE_VAL;  // -log p(y) at the parameters
  double cost = 0;         // of its parameters and its blocks, in a search
  double surprise = 1;     // the typical error of a prediction one row ahead
  double unrest = 1;  // a factor on its variances, if its late forecasts erred more than expected

  /// Lower is better.
  [[nodiscard]] double score() const { return loss + cost; }
};

/// The nats by which a structure must raise the likelihood of normal data to be worth having.
[[nodiscard]] double structure_cost(const Structure& structure, const SampleSize& size);

/// The factor on every variance that makes up for the parameters' being estimates.
[[nodiscard]] double widening(const Structure& structure, const SampleSize& size);

/// The system to forecast with: that of the parameters, with its variances widened. Its means, of
/// forecasts and of smoothed states, are those of the fit.
[[nodiscard]] LinearSystem predictive_system(const LinearCandidate& candidate,
                                             const SampleSize& size);

/// Fits one Structure from the parameters of a LinearCandidate, under any likelihood. It
/// communicates only if that does.
class StructureFit {
 public:
  /// `size` is that of the data of the likelihood. It stops when less than `tolerance` nats are
  /// left to gain, or after `most_evaluations`.
  StructureFit(const LinearCandidate& start, const SampleSize& size, SystemLikelihood likelihood,
               double tolerance = 1e-3, Index most_evaluations = 1000);

  /// One iteration. Returns the loss that is minimised: -log of likelihood times prior.
  double step();
  [[nodiscard]] bool finished() const;
  [[nodiscard]] bool converged() const { return bfgs_.converged(); }
  [[nodiscard]] Index evaluations() const { return bfgs_.evaluations(); }
  /// A bound, give or take one line search, that never grows.
  [[nodiscard]] Index evaluations_left() const;

  /// The best so far. Its score is infinite before the first step.
  [[nodiscard]] LinearCandidate candidate() const;
  [[nodiscard]] LinearSystem system() const { return predictive_system(candidate(), size_); }

  /// `count` systems from the posterior of the parameters, by Metropolis's walk from the best.
  [[nodiscard]] std::vector<LinearSystem> draw_systems(Index count) const;
  /// Of the likelihood, which that takes.
  [[nodiscard]] Index evaluations_to_draw(Index count) const;

  /// For an object that was constructed alike.
  [[nodiscard]] Numbers save() const { return bfgs_.save(); }
  void restore(const Numbers& saved);

 private:
  LinearCandidate start_;
  SampleSize size_;
  ModelFamily family_;
  SystemLikelihood likelihood_;
  Index most_evaluations_;
  Bfgs bfgs_;
};

/// Lists a LinearCandidate's fields for linear/saved_numbers.hpp.
template <class SomeCandidate, class Archive>
void candidate_fields(SomeCandidate& candidate, Archive& archive) {
  structure_fields(candidate.structure, archive);
  archive(candidate.parameters, candidate.loss, candidate.cost, candidate.surprise,
          candidate.unrest);
}

}  // namespace hsde
