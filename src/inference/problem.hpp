#pragma once

#include <memory>

#include "data/dataset.hpp"
#include "parallel/distributed_vector.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// Some consecutive segments, with all that their marginals depend on.
struct Stretch {
  Partition partition;
  Numbers points;
};

/// A model, and its posterior for some data, spread over the ranks: each has the whole model, and a
/// consecutive run of segments with their rows and control points (docs/method.md, "Distribution").
/// It points into itself and into the Dataset, so it stays where it is made.
struct Problem {
  /// With all values zero. `resolved` has its defaults filled in. Refuses a problem that is too
  /// large for the memory. Collective.
  Problem(const Dataset& dataset, Options resolved, const Units& units);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  ~Problem() = default;

  /// A new model, with defaults and starting values from the data. Collective.
  [[nodiscard]] static std::unique_ptr<Problem> from_data(const Dataset& data,
                                                          const Options& given);
  /// The posterior of `data` under a copy of `fitted`, in which nothing is learned. Collective.
  [[nodiscard]] static std::unique_ptr<Problem> from_model(const Dataset& data,
                                                           const Options& given,
                                                           const Model& fitted);

  [[nodiscard]] const Communicator& comm() const { return data->comm(); }
  [[nodiscard]] Index segments() const { return partition.mesh.total_segments; }
  /// Both are of all ranks.
  [[nodiscard]] Index rows() const;
  [[nodiscard]] Index point_numbers() const;

  /// The control points that this rank owns. A point between two ranks belongs to the later one.
  [[nodiscard]] Range owned_points() const;
  /// A zero vector with the layout of `points`, ghost included. Collective.
  [[nodiscard]] DistributedVector make_points() const;

  /// Copies the segments `ids` to this rank, from whoever has them. Collective.
  [[nodiscard]] Stretch fetch(Range ids) const;

  const Dataset* data;
  Options options;
  bool samples_are_given = true;  // or train.samples may rise with the precision of the rows
  TrialTimes trial_times;
  std::unique_ptr<Model> model;
  std::unique_ptr<Posterior> posterior;
  Partition partition;
  Index values = 0;                   // observed, on all ranks
  double bytes = 0;                   // that the fullest rank needs, roughly
  std::vector<std::string> warnings;  // about the data, when a new model starts from them
  std::optional<DistributedVector> points;
};

}  // namespace hsde
