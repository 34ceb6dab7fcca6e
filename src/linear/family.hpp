#pragma once

#include <functional>
#include <span>
#include <vector>

#include "filter/trial_rows.hpp"
#include "linear/bfgs.hpp"
#include "linear/free_matrix.hpp"
#include "linear/structure.hpp"
#include "linear/system.hpp"

namespace hsde {

/// -log p(y) under a system. It overwrites the gradient, unless that is null.
using SystemLikelihood = std::function<double(const LinearSystem&, LinearSystem*)>;

/// How much is fitted. The priors, the score and the widening depend on it.
struct SampleSize {
  Index channels = 0, inputs = 0;
  Index trials = 0, rows = 0;
  Index values = 0;  // cells that are not missing
  double span = 1;   // of the longest trial, in typical gaps
};
[[nodiscard]] SampleSize sample_size(std::span<const TrialRows> trials, Index inputs);

/// How a block departs from its stationary law. Each is [1, 1].
struct RegimeParts {
  Matrix start = Matrix::Ones(1, 1);   // sets the initial standard deviation
  Matrix stir = Matrix::Ones(1, 1);    // multiplies G
  Matrix growth = Matrix::Zero(1, 1);  // is added to the diagonal of A
};

/// dz = (W - W^T - N N^T / 2) z dt + B u dt + N dW_t, for p levels of M states.
struct ChainParts {
  Matrix readout;                 // [D, M]; lower triangular if M = D
  std::vector<Matrix> spins;      // p of [M, M], skew: each level's drift on itself
  std::vector<Matrix> couplings;  // p - 1 of [M, M], lower: each level's drift by the next
  Matrix damping;                 // N of the last level [M, M], lower
  Matrix input, start_mean;       // [p M, U], [p M, 1]
  RegimeParts regime;
};

struct CycleParts {
  Matrix frequency, damping;  // [1, 1]; the rate of decay is damping^2 / 2
  Matrix readout;             // [2 D, harmonics]: of a pair's first state, then of its second
  RegimeParts regime{};
};

/// The matrices of a model. Those that its Structure does not use are ignored.
struct ModelParts {
  Matrix offset;  // [D, 1], without a trend
  Matrix noise;   // standard deviations [D, 1], or a lower factor [D, D] if correlated
  ChainParts chain;
  std::vector<CycleParts> cycles;
  Matrix walk;   // G of the levels [D, D], lower
  Matrix slope;  // the levels' drift by the slopes: its diagonal [D, 1], or [D, D] if smooth
  Matrix slope_damping;  // [1, 1], if smooth
};

/// The linear systems of one Structure, as a function of a vector of parameters, and their prior.
class ModelFamily {
 public:
  ModelFamily(Structure structure, const SampleSize& size);

  [[nodiscard]] Index parameter_count() const { return parameter_count_; }
  /// The parameters, less those that only turn or rescale the states.
  [[nodiscard]] double degrees_of_freedom() const;

  [[nodiscard]] ModelParts unpack(const Vector& parameters) const;
  [[nodiscard]] Vector pack(ModelParts parts) const;
  [[nodiscard]] LinearSystem system(const ModelParts& parts) const;

  /// -log of the prior.
  [[nodiscard]] double prior(const Vector& parameters) const;
  /// -log of likelihood times prior. Overwrites `gradient`.
  double loss(const SystemLikelihood& likelihood, const Vector& parameters, Vector& gradient) const;
  /// A minimiser of that loss. `surprise` is the typical error of a prediction one row ahead.
  [[nodiscard]] Bfgs minimizer(const Vector& start, double surprise, double tolerance) const;

 private:
  struct Binding {
    FreeMatrix free;
    Matrix* value;
  };
  /// Sizes the lists of `parts`, and pairs each matrix in use with its coordinates.
  [[nodiscard]] std::vector<Binding> bind(ModelParts& parts, double surprise = 1) const;
  /// The adjoint of `system`.
  [[nodiscard]] ModelParts pull_back(const ModelParts& parts, const LinearSystem& adjoint) const;
  [[nodiscard]] bool chain_is_rescaled() const;

  Structure structure_;
  SampleSize size_;
  StateLayout layout_;
  Index parameter_count_ = 0;
};

}  // namespace hsde
