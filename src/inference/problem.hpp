#pragma once

#include <memory>

#include "data/dataset.hpp"
#include "objective/posterior_table.hpp"
#include "parallel/distributed_vector.hpp"
#include "plan/propose.hpp"

namespace hsde {

/// Some consecutive segments, with all that their marginals depend on.
struct MeshStretch {
  Partition partition;
  Numbers points;
};

/// A model, and its posterior for some data, spread over the ranks: each has the whole model, and a
/// consecutive run of segments with their rows and control points (docs/method.md, "Distribution").
/// It points into itself and into the Dataset, so it stays where it is made.
struct Problem {
  /// With all values zero. Refuses a problem that is too large for the memory. Collective.
  Problem(const Dataset& dataset, Plan its_plan);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  ~Problem() = default;

  /// Gives the model and the posterior their starting values; or only the posterior, under the
  /// values of a `fitted` model. Collective.
  void start(const Proposal& proposal, const Model* fitted = nullptr);
  /// The data for what takes the noise to be Gaussian: a first guess, or the fit of an exact model.
  /// Under heavy tails they lack their outliers, and censored cells have values. Collective.
  [[nodiscard]] const Dataset& regular_rows();
  /// This rank's control points, without the ghost.
  [[nodiscard]] Numbers copy_points() const;
  /// Collective.
  void set_points(const Numbers& owned);

  [[nodiscard]] const Communicator& comm() const { return data->comm(); }
  [[nodiscard]] Index segments() const { return partition.mesh.total_segments; }
  /// Both are of all ranks.
  [[nodiscard]] Index rows() const;
  [[nodiscard]] Index point_numbers() const;
  /// At most, of a path through one trial; 0 unless the posterior is simulated.
  [[nodiscard]] double simulated_steps() const;
  [[nodiscard]] Index point_size() const { return posterior ? posterior->point_size() : 1; }

  /// The control points that this rank owns. A point between two ranks belongs to the later one.
  [[nodiscard]] Range owned_points() const;
  /// A zero vector with the layout of `points`, ghost included. Collective.
  [[nodiscard]] DistributedVector make_points() const;

  /// This rank's part, with the trials counted as in the data.
  [[nodiscard]] PosteriorTable tabulate() const;

  /// Copies the segments `ids` to this rank, from whoever has them. Collective.
  [[nodiscard]] MeshStretch fetch(Range ids) const;

  const Dataset* data;
  const Plan plan;
  TrialTimes trial_times;
  std::unique_ptr<Model> model;
  std::unique_ptr<Posterior> posterior;  // null for an exact model, which has no segments
  Partition partition;
  Index values = 0;  // observed, on all ranks
  double bytes = 0;  // that the fullest rank needs, roughly
  std::optional<DistributedVector> points;

 private:
  std::optional<Dataset> regular_;
};

/// Returns the bytes that a rank needs, roughly, or refuses the problem (docs/cluster.md, "Sizing a
/// job"). Only the model, the posterior family and the count of segments need be there. Collective.
[[nodiscard]] double check_size(const Problem& problem);

}  // namespace hsde
