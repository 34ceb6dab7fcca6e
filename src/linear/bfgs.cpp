#include "linear/bfgs.hpp"

#include <algorithm>
#include <cmath>

#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

constexpr double sufficient_decrease = 1e-4;
constexpr double flattened_slope = 0.9;
constexpr int most_line_probes = 20;
constexpr Index quiet_steps_to_converge = 3;

struct LinePoint {
  double length = 0, loss = 0, slope = 0;
};

/// The minimum of the cubic through both, kept well inside the bracket.
double interpolate_bracket(const LinePoint& low, const LinePoint& high) {
  const double width = high.length - low.length;
  if (!std::isfinite(high.loss)) return low.length + 0.2 * width;
  const double bend = low.slope + high.slope - 3 * (high.loss - low.loss) / width;
  const double root = std::sqrt(bend * bend - low.slope * high.slope);
  const double cubic = 1 - (high.slope + root - bend) / (high.slope - low.slope + 2 * root);
  // A cubic is too timid below a wall, where the parabola that ignores the far slope is not.
  const double parabola = -low.slope * width / (2 * (high.loss - low.loss - low.slope * width));
  const double fraction = parabola > 0 && !(cubic < parabola) ? parabola : cubic;
  return low.length + width * (std::isfinite(fraction) ? std::clamp(fraction, 0.05, 0.8) : 0.5);
}

}  // namespace

Bfgs::Bfgs(const Vector& start, BfgsOptions options) : options_(std::move(options)) {
  if (options_.lower.size() == 0) options_.lower = Vector::Constant(start.size(), -HUGE_VAL);
  at_.point = start.cwiseMax(options_.lower);
  forget();
}

Bfgs::Probe Bfgs::probe(const SmoothLoss& loss, Vector point) {
  ++evaluations_;
  Vector gradient = Vector::Zero(point.size());
  const double value = loss(point, gradient);
  const bool finite = std::isfinite(value) && gradient.allFinite();
  return {std::move(point), std::move(gradient), finite ? value : HUGE_VAL};
}

// Zero where the gradient presses a coordinate against its bound.
Vector Bfgs::without_bound(Vector vector) const {
  for (Index i = 0; i < vector.size(); ++i) {
    if (at_.point(i) <= options_.lower(i) && at_.gradient(i) > 0) vector(i) = 0;
  }
  return vector;
}

Vector Bfgs::inverse_hessian_times(Vector vector) const {
  if (inverse_hessian_.size() > 0) return inverse_hessian_.lazyProduct(vector);
  const Index pairs = std::ssize(steps_);
  Numbers weights(pairs);
  for (Index i = pairs - 1; i >= 0; --i) {
    weights[i] = steps_[i].dot(vector) / steps_[i].dot(changes_[i]);
    vector -= weights[i] * changes_[i];
  }
  vector.array() *= diagonal_.array();
  for (Index i = 0; i < pairs; ++i) {
    vector += (weights[i] - changes_[i].dot(vector) / steps_[i].dot(changes_[i])) * steps_[i];
  }
  return vector;
}

Vector Bfgs::direction() const {
  Vector downhill = without_bound(-inverse_hessian_times(without_bound(at_.gradient)));
  for (Index i = 0; i < downhill.size(); ++i) {
    if (at_.point(i) <= options_.lower(i)) downhill(i) = std::max(downhill(i), 0.0);
  }
  return downhill;
}

std::optional<Bfgs::Probe> Bfgs::search_line(const SmoothLoss& loss, const Vector& direction) {
  const double first_slope = at_.gradient.dot(direction);
  if (!(first_slope < 0)) return {};
  const double longest = options_.longest_step / direction.cwiseAbs().maxCoeff();
  const bool scaled = updates_ > 0 || options_.variances.size() > 0;
  double length = std::min(1.0, scaled ? longest : longest / 8);

  LinePoint low{0, at_.loss, first_slope};
  std::optional<LinePoint> high;
  std::optional<Probe> best;
  for (int n = 0; n < most_line_probes; ++n) {
    Probe trial = probe(loss, (at_.point + length * direction).cwiseMax(options_.lower));
    const Vector moving = (trial.point.array() > options_.lower.array()).select(direction, 0);
    const LinePoint here{length, trial.loss, trial.gradient.dot(moving)};
    const double promised = at_.gradient.dot(trial.point - at_.point);
    if (here.loss < low.loss && here.loss <= at_.loss + sufficient_decrease * promised) {
      best = std::move(trial);
      if (here.slope >= flattened_slope * first_slope || length >= longest) break;
      low = here;
    } else {
      high = here;
    }
    // Beside a wall the slope may never flatten, and what rounding hides cannot be found.
    if (best && high && n >= 4) break;
    length = high ? interpolate_bracket(low, *high) : std::min(4 * length, longest);
    if (-first_slope * length < 1e-15 * std::abs(at_.loss)) break;
  }
  return best;
}

void Bfgs::learn(const Vector& step, const Vector& change) {
  const double curvature = step.dot(change);
  if (!(curvature > 1e-12 * step.norm() * change.norm())) return;
  const Index size = step.size();
  const bool guessed = options_.variances.size() > 0;
  const double fitting_scale = curvature / change.dot(diagonal_.cwiseProduct(change));
  ++updates_;
  if (size > options_.dense_limit) {
    // The diagonal of the Hessian's own BFGS update (Gilbert and Lemarechal).
    diagonal_ *= fitting_scale;
    const Vector pushed = step.cwiseQuotient(diagonal_);
    const Vector bends = diagonal_.cwiseInverse() + change.cwiseAbs2() / curvature -
                         pushed.cwiseAbs2() / step.dot(pushed);
    if (bends.minCoeff() > 0) diagonal_ = bends.cwiseInverse();
    if (std::ssize(steps_) == options_.history) {
      steps_.erase(steps_.begin());
      changes_.erase(changes_.begin());
    }
    steps_.push_back(step);
    changes_.push_back(change);
    return;
  }
  if (updates_ == 1) {
    inverse_hessian_ = Matrix::Zero(size, size);
    inverse_hessian_.diagonal() = (guessed ? 1 : fitting_scale) * diagonal_;
  }
  Vector image = inverse_hessian_.lazyProduct(change);
  // BFGS soon shrinks an inverse Hessian that is too large, but is slow to grow one too small.
  const double growth = std::clamp(curvature / change.dot(image), 1.0, 2.0);
  inverse_hessian_ *= growth;
  image *= growth;
  const Vector half = ((1 + change.dot(image) / curvature) / 2 * step - image) / curvature;
  for (Index i = 0; i < size; ++i) {
    inverse_hessian_.row(i) += half(i) * step.transpose() + step(i) * half.transpose();
  }
}

void Bfgs::assume(Matrix inverse_hessian) {
  inverse_hessian_ = std::move(inverse_hessian);
  updates_ = 1;
}

void Bfgs::forget() {
  updates_ = 0;
  diagonal_ = options_.variances.size() > 0 ? options_.variances : Vector::Ones(at_.point.size());
  inverse_hessian_.resize(0, 0);
  steps_.clear();
  changes_.clear();
}

void Bfgs::iterate(const SmoothLoss& loss) {
  if (finished()) return;
  if (evaluations_ == 0) {
    at_ = probe(loss, at_.point);
    if (!std::isfinite(at_.loss)) status_ = BfgsStatus::undefined;
    return;
  }
  const Vector downhill = direction();
  const double promised = -at_.gradient.dot(downhill) / 2;
  const double negligible = std::max(options_.tolerance, 1e-14 * std::abs(at_.loss));
  if (promised < negligible && quiet_steps_ >= quiet_steps_to_converge) {
    status_ = BfgsStatus::converged;
    return;
  }
  ++iterations_;
  std::optional<Probe> next = search_line(loss, downhill);
  if (!next) {
    // At a minimum, rounding alone defeats a line search. Elsewhere, stale curvature may have.
    if (promised >= 0 && promised < negligible) {
      status_ = BfgsStatus::converged;
    } else if (updates_ == 0) {
      status_ = BfgsStatus::stalled;
    } else {
      forget();
    }
    return;
  }
  const Vector step = next->point - at_.point;
  learn(step, (step.array() != 0).select(next->gradient - at_.gradient, 0));
  quiet_steps_ = at_.loss - next->loss < negligible ? quiet_steps_ + 1 : 0;
  at_ = std::move(*next);
}

template <class Self, class Archive>
void Bfgs::fields(Self& self, Archive& archive) {
  auto& options = self.options_;
  archive(options.tolerance, options.longest_step, options.dense_limit, options.history,
          options.lower, options.variances);
  archive(self.status_, self.at_.point, self.at_.gradient, self.at_.loss, self.iterations_,
          self.evaluations_, self.quiet_steps_, self.updates_, self.diagonal_,
          self.inverse_hessian_, self.steps_, self.changes_);
}

Numbers Bfgs::save() const {
  NumberWriter writer;
  fields(*this, writer);
  return std::move(writer.numbers);
}

void Bfgs::restore(const Numbers& saved) {
  NumberReader reader(saved);
  fields(*this, reader);
}

}  // namespace hsde
