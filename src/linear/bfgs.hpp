#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "linalg/dense.hpp"

namespace hsde {

/// Returns the loss at a point, and overwrites the gradient, which has the point's size. A loss or
/// a gradient that is not finite marks a point to keep away from.
using SmoothLoss = std::function<double(const Vector& point, Vector& gradient)>;

struct BfgsOptions {
  /// Converged once the last steps gained less than this, and the next is predicted to.
  double tolerance = 1e-6;
  /// The most that a coordinate moves in a step.
  double longest_step = 2;
  /// Above this many coordinates, `history` pairs of vectors stand for the inverse Hessian.
  Index dense_limit = 400;
  Index history = 30;
  /// Empty, or a bound for each coordinate, which may be -infinity.
  Vector lower{};
  /// Empty, or a guess at the inverse Hessian's diagonal. Without one, the first step sets a scale.
  Vector variances{};
};

enum class BfgsStatus {
  running,
  converged,
  stalled,    // no step downhill was found, though the gradient promises one
  undefined,  // the loss is not finite at the start
};

/// A quasi-Newton minimiser with a Wolfe line search, and lower bounds by projection. It never
/// communicates: ranks that are given the same losses take the same steps.
class Bfgs {
 public:
  Bfgs() = default;
  explicit Bfgs(const Vector& start, BfgsOptions options = {});

  /// Replaces what it has learned of the curvature.
  void assume(Matrix inverse_hessian);

  /// The first call evaluates the start. Each later one searches along one line, which mostly
  /// takes one evaluation, and at most 20. It does nothing once finished.
  void iterate(const SmoothLoss& loss);

  [[nodiscard]] BfgsStatus status() const { return status_; }
  [[nodiscard]] bool finished() const { return status_ != BfgsStatus::running; }
  [[nodiscard]] bool converged() const { return status_ == BfgsStatus::converged; }
  /// The best point so far, and its loss: infinite before the first call.
  [[nodiscard]] const Vector& point() const { return at_.point; }
  [[nodiscard]] double loss() const { return at_.loss; }
  [[nodiscard]] Index iterations() const { return iterations_; }
  [[nodiscard]] Index evaluations() const { return evaluations_; }

  [[nodiscard]] const BfgsOptions& options() const { return options_; }

  /// All its state, the options included.
  [[nodiscard]] Numbers save() const;
  void restore(const Numbers& saved);

 private:
  struct Probe {
    Vector point, gradient;
    double loss = HUGE_VAL;
  };

  template <class Self, class Archive>
  static void fields(Self& self, Archive& archive);

  [[nodiscard]] Probe probe(const SmoothLoss& loss, Vector point);
  [[nodiscard]] Vector without_bound(Vector vector) const;
  [[nodiscard]] Vector inverse_hessian_times(Vector vector) const;
  [[nodiscard]] Vector direction() const;
  [[nodiscard]] std::optional<Probe> search_line(const SmoothLoss& loss, const Vector& direction);
  void learn(const Vector& step, const Vector& change);
  void forget();

  BfgsOptions options_;
  BfgsStatus status_ = BfgsStatus::running;
  Probe at_;
  Index iterations_ = 0, evaluations_ = 0;
  Index quiet_steps_ = 0;  // in a row, that gained less than the tolerance
  Index updates_ = 0;      // of the inverse Hessian, since it was last forgotten
  Vector diagonal_;        // the inverse Hessian that the updates start from
  Matrix inverse_hessian_;
  std::vector<Vector> steps_, changes_;  // of the point and of the gradient, oldest first
};

}  // namespace hsde
