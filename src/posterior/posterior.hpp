#pragma once

#include <memory>
#include <span>

#include "linalg/marginal.hpp"
#include "model/model.hpp"
#include "posterior/partition.hpp"

namespace hsde {

/// Evaluates the means and covariances of a batch of segments.
template <class T>
class Marginals {
 public:
  virtual ~Marginals() = default;

  /// `points` are the partition's control points (Posterior::points_of).
  virtual void load(const SegmentBatch<T>& batch, std::span<const double> points) = 0;

  /// q at `position`, from 0 to 1 along each segment; its rates only if `with_rates`.
  virtual void marginal(Pack<T> position, bool with_rates, Marginal<T>& q) = 0;
};

/// Gaussian marginals, which also carry gradients back to the parameters.
template <class T>
class PosteriorKernel : public Marginals<T> {
 public:
  /// The adjoint of the last `marginal`. It accumulates, until `store_gradient`.
  virtual void pull_back(const Marginal<T>& q_bar) = 0;

  /// The adjoint of `load`: adds to `points_bar` and to the shared parameters' gradient. Returns
  /// the sum of what it added to the first, which shows whether that was finite.
  virtual double store_gradient(std::span<double> points_bar) = 0;
};

/// A family of posteriors over paths. Its parameters are control points, which lie along the mesh
/// and are distributed with it, or blocks of the model's shared Parameters.
class Posterior {
 public:
  virtual ~Posterior() = default;

  /// Without their rates. A family that must simulate them takes so many `draws`, an even number,
  /// and is quickest if the positions rise.
  [[nodiscard]] virtual std::unique_ptr<Marginals<double>> marginals(const Partition& partition,
                                                                     ModelKernels<double>& model,
                                                                     Index draws) const = 0;

  /// The pattern of S. Its kernels write no entry outside it, and ignore the gradient there.
  [[nodiscard]] virtual Blocks blocks() const = 0;

  /// The numbers in one control point.
  [[nodiscard]] virtual Index point_size() const { return 1; }

  /// The control points on which a segment depends. Within a trial, its last is the next one's
  /// first. A partition stores those of all its segments in order.
  [[nodiscard]] virtual Range points_of(const Segment& /*segment*/) const { return {}; }

  /// Where point `j` of `segment` begins among the numbers of a partition.
  [[nodiscard]] Index offset(const Partition& partition, const Segment& segment, Index j) const {
    return (points_of(segment).begin - points_of(partition.mesh.segments[0]).begin + j) *
           point_size();
  }

  /// Sets the shared parameters and the partition's control points, alike on any number of ranks.
  virtual void start(const Partition& partition, const StartingPoint& start, Parameters& parameters,
                     std::span<double> points) const = 0;
};

/// A family of Gaussian marginals N(m(t), S(t)), whose bound needs no simulation.
class GaussianPosterior : public Posterior {
 public:
  [[nodiscard]] virtual std::unique_ptr<PosteriorKernel<double>> kernel(
      const Partition& partition, WorkingParameters<double>& parameters) const = 0;
  [[nodiscard]] virtual std::unique_ptr<PosteriorKernel<float>> kernel(
      const Partition& partition, WorkingParameters<float>& parameters) const = 0;

  [[nodiscard]] std::unique_ptr<Marginals<double>> marginals(const Partition& partition,
                                                             ModelKernels<double>& model,
                                                             Index /*draws*/) const final {
    return kernel(partition, model.parameters);
  }
};

/// `posterior` must be one.
[[nodiscard]] inline const GaussianPosterior& as_gaussian(const Posterior& posterior) {
  return dynamic_cast<const GaussianPosterior&>(posterior);
}

struct ElementSpec {
  int degree = 0;
  Index block_size = 0;  // of S; K if it is full
  MeshRule mesh;
};

struct AmortizedSpec {
  int encoder_size = 0;
  std::vector<int> hidden;
  double sharpness = 0;               // in the user's units
  MeshRule mesh{HUGE_VAL, HUGE_VAL};  // whole trials
};

struct SimulatedSpec {
  int encoder_size = 0;
  std::vector<int> hidden;
  double step = 0;                    // the longest, in the user's units
  MeshRule mesh{HUGE_VAL, HUGE_VAL};  // whole trials
};

using PosteriorSpec = std::variant<ElementSpec, AmortizedSpec, SimulatedSpec>;

/// Each makes a family, and adds its shared blocks, if any, to the model's parameters.
std::unique_ptr<Posterior> make_posterior(const ElementSpec& spec, Model& model);
std::unique_ptr<Posterior> make_posterior(const AmortizedSpec& spec, Model& model);
std::unique_ptr<Posterior> make_posterior(const SimulatedSpec& spec, Model& model);
[[nodiscard]] inline std::unique_ptr<Posterior> make_posterior(const PosteriorSpec& spec,
                                                               Model& model) {
  return std::visit([&](const auto& family) { return make_posterior(family, model); }, spec);
}

[[nodiscard]] inline MeshRule mesh_rule(const PosteriorSpec& spec) {
  return std::visit([](const auto& family) { return family.mesh; }, spec);
}

}  // namespace hsde
