#include "analysis/invariant_sets.hpp"

#include <algorithm>

#include "analysis/vector_field.hpp"
#include "base/median.hpp"
#include "filter/gaussian.hpp"
#include "linalg/spectrum.hpp"

namespace hsde {
namespace {

constexpr Index path_seeds = 8;
constexpr std::size_t most_fixed_points = 32;
constexpr double same_state = 1e-3;

Matrix some_rows(const Matrix& rows, Index most) {
  const Index count = std::min(rows.rows(), most);
  Matrix chosen(count, rows.cols());
  for (Index n = 0; n < count; ++n)
    chosen.row(n) = rows.row((2 * n + 1) * rows.rows() / (2 * count));
  return chosen;
}

class InvariantSets {
 public:
  InvariantSets(const Model& model, const Transform& transform, const Vector& inputs,
                const Matrix& visited)
      : model_(&model),
        transform_(transform),
        field_(model, inputs, true),
        free_field_(model, inputs, false),
        visited_(&visited),
        center_(visited.colwise().mean()) {
    constexpr double budget = 2e8;  // multiplications in each lane, over a path
    constexpr double largest_turn = 0.1;
    const auto size = static_cast<double>(model.parameters.size());
    steps_ = std::llround(std::clamp(budget / (4 * size), 2000.0, 40'000.0));
    const Matrix seeds = some_rows(visited, path_seeds);
    for (const auto state : seeds.rowwise())
      step_ = std::fmin(step_, largest_turn / fastest_rate(field_.jacobian(state)));
  }

  Portrait find() {
    Portrait portrait;
    const bool affine = model_->drift->is_affine();
    for (const Vector& state : fixed_states()) {
      FixedPoint& point = portrait.fixed_points.emplace_back(FixedPoint{
          to_user(state), to_numbers(field_.signal(state.transpose(), transform_).row(0)),
          eigenvalues_of(free_field_.jacobian(state) / model_->units.time)});
      if (!affine && point.eigenvalues[0].imag() > 0)
        point.turns = spiral_of(state, point.eigenvalues[0].real() < 0);
    }
    if (affine) {
      portrait.lyapunov_exponent =
          eigenvalues_of(field_.jacobian(center_))[0].real() / model_->units.time;
      return portrait;
    }
    Matrix ends = some_rows(*visited_, path_seeds);
    portrait.lyapunov_exponent = follow(ends) / model_->units.time;
    for (const auto end : ends.rowwise()) add_cycle(end, portrait.cycles);
    return portrait;
  }

 private:
  [[nodiscard]] Numbers to_user(const Vector& state) const {
    Numbers numbers;
    for (Index k = 0; k < state.size(); ++k)
      numbers.push_back(model_->units.states.to_user(k, state(k)));
    return numbers;
  }

  /// Beyond the data, a learned drift says nothing.
  [[nodiscard]] bool is_near_the_data(const Vector& state) const {
    constexpr double room = 1.4;
    const Vector away = state - center_;
    const double reach = (visited_->rowwise() - center_.transpose()).lazyProduct(away).maxCoeff();
    return away.squaredNorm() <= room * reach + 0.1 * away.norm();
  }

  /// By Newton's method, with steps that are cut until the drift falls.
  std::optional<Vector> root_from(Vector state) {
    for (int n = 0; n < 40; ++n) {
      const Matrix images = free_field_.at(VectorField::star(state));
      const Matrix jacobian = VectorField::slopes_of(images);
      if (!images.allFinite()) return {};
      const double size = images.row(0).norm();
      if (size <= 1e-8 * jacobian.norm()) return state;
      Vector move = pseudo_inverse(jacobian).lazyProduct(images.row(0).transpose());
      for (int cuts = 0; !(free_field_.at((state - move).transpose()).norm() < size); move /= 2) {
        if (++cuts > 12) return {};
      }
      state -= move;
    }
    return {};
  }

  std::vector<Vector> fixed_states() {
    std::vector<Vector> found;
    const auto try_from = [&](const Vector& seed) {
      const std::optional<Vector> root = root_from(seed);
      const auto is_same = [&](const Vector& other) { return (other - *root).norm() < same_state; };
      if (root && found.size() < most_fixed_points && std::ranges::none_of(found, is_same) &&
          (model_->drift->is_affine() || is_near_the_data(*root)))
        found.push_back(*root);
    };
    try_from(center_);
    if (model_->drift->is_affine()) return found;
    const Matrix seeds =
        some_rows(*visited_, std::clamp<Index>(1024 / (center_.size() * center_.size()), 2, 64));
    for (const auto seed : seeds.rowwise()) {
      for (const double stretch : {0.5, 1.0, 1.4})
        try_from(center_ + stretch * (seed.transpose() - center_));
    }
    std::ranges::sort(found, {}, [](const Vector& state) { return state(0); });
    return found;
  }

  /// Moves `states` far along the flow. Returns the median rate at which a neighbour leaves each,
  /// after the first quarter (Benettin's method).
  double follow(Matrix& states) {
    constexpr double apart = 1e-7;
    const Index count = states.rows();
    Matrix pairs = states.replicate(2, 1);
    for (Index k = 0; k < pairs.cols(); ++k)
      pairs.col(k).tail(count).array() += apart * std::cos(k * k);
    Vector growth = Vector::Zero(count);
    for (Index step = 0; step < steps_; ++step) {
      field_.advance(pairs, step_);
      const Matrix offsets = pairs.bottomRows(count) - pairs.topRows(count);
      const Vector ratios = offsets.rowwise().norm() / apart;
      pairs.bottomRows(count) = pairs.topRows(count) + ratios.cwiseInverse().asDiagonal() * offsets;
      if (step >= steps_ / 4) growth += Vector(ratios.array().log());
    }
    states = pairs.topRows(count);
    const Index counted = steps_ - steps_ / 4;
    Numbers rates = to_numbers(growth / (static_cast<double>(counted) * step_));
    std::erase_if(rates, [](double rate) { return !std::isfinite(rate); });
    return rates.empty() ? NAN : median(rates);
  }

  /// The time after which the path from `state` passes it closely again; 0 if it does not.
  double return_time(const Vector& state) {
    const Vector normal = field_.at(state.transpose()).row(0);
    Matrix at = state.transpose();
    double farthest = 0;
    double before = 0;
    for (Index step = 1; step <= steps_ / 8 && at.allFinite(); ++step) {
      field_.advance(at, step_);
      const Vector away = at.row(0).transpose() - state;
      const double height = normal.dot(away);
      farthest = std::max(farthest, away.norm());
      const double aside = (away - height / normal.squaredNorm() * normal).norm();
      if (before < 0 && height >= 0 && farthest > same_state && aside < 0.02 * farthest)
        return step_ * (static_cast<double>(step) - height / (height - before));
      before = height;
    }
    return 0;
  }

  [[nodiscard]] Turn turn_of(const Matrix& path, double period) {
    const Matrix signal = field_.signal(path, transform_);
    return {period * model_->units.time,
            to_numbers((signal.colwise().maxCoeff() - signal.colwise().minCoeff()) / 2)};
  }

  /// Closes the orbit near `state` by Newton's method on its start and its period.
  void add_cycle(Vector state, std::vector<LimitCycle>& cycles) {
    double period = return_time(state);
    const auto is_known = [&](const LimitCycle& cycle) {
      return std::abs(cycle.period / (period * model_->units.time) - 1) < 1e-3 &&
             passes(cycle, state);
    };
    if (period == 0 || std::ranges::any_of(cycles, is_known)) return;
    const Index dim = state.size();
    Matrix path(std::llround(2 * period / step_) + 8, dim);
    for (int n = 0; n < 10 && period > 0; ++n) {
      Matrix images = VectorField::star(state);
      for (auto row : path.rowwise()) {
        field_.advance(images, period / static_cast<double>(path.rows()));
        row = images.row(0);
      }
      const Matrix monodromy = VectorField::slopes_of(images);
      const Vector gap = images.row(0).transpose() - state;
      const double size = (path.rowwise() - state.transpose()).rowwise().norm().maxCoeff();
      if (!images.allFinite() || size < same_state) return;
      if (gap.norm() < 1e-7 * size) {
        LimitCycle cycle{turn_of(path, period), to_user(state), eigenvalues_of(monodromy)};
        std::ranges::stable_sort(cycle.multipliers, std::greater{},
                                 [](auto z) { return std::abs(z); });
        if (std::ranges::none_of(cycles, is_known)) cycles.push_back(std::move(cycle));
        return;
      }
      Matrix system(dim + 1, dim + 1);
      system << monodromy - Matrix::Identity(dim, dim), field_.at(images.topRows(1)).transpose(),
          field_.at(state.transpose()), 0;
      const Vector move = pseudo_inverse(system).leftCols(dim).lazyProduct(gap);
      state -= move.head(dim);
      period -= move(dim);
    }
  }

  /// Whether the `cycle` comes within a step of `state`.
  bool passes(const LimitCycle& cycle, const Vector& state) {
    Matrix at(1, state.size());
    for (Index k = 0; k < at.cols(); ++k)
      at(0, k) = model_->units.states.to_internal(k, cycle.state[k]);
    const double reach = 2 * step_ * field_.at(state.transpose()).norm();
    for (Index step = std::llround(cycle.period / model_->units.time / step_) + 1; step >= 0;
         --step) {
      if ((at.row(0).transpose() - state).norm() < reach) return true;
      field_.advance(at, step_);
    }
    return false;
  }

  /// From the farthest visited state into a `stable` focus; or out of another, from near it. It
  /// ends when the turns no longer shrink, or grow.
  std::vector<Turn> spiral_of(const Vector& focus, bool stable) {
    constexpr std::size_t most_turns = 400;
    const Matrix offsets = visited_->rowwise() - focus.transpose();
    Index farthest = 0;
    Index k = 0;  // a turn ends as this state rises through the focus
    const double reach = offsets.rowwise().norm().maxCoeff(&farthest);
    offsets.colwise().norm().maxCoeff(&k);
    Matrix at = focus.transpose() + (stable ? 1 : 0.01) * offsets.row(farthest);
    std::vector<Turn> turns;
    Numbers path;
    double began = NAN;
    double last_size = NAN;
    for (Index step = 0; step < steps_ && turns.size() < most_turns && at.allFinite(); ++step) {
      const double before = at(0, k) - focus(k);
      field_.advance(at, step_);
      path.insert(path.end(), at.data(), at.data() + at.size());
      const double height = at(0, k) - focus(k);
      if (before >= 0 || height < 0) continue;
      const double now = step_ * (static_cast<double>(step) - height / (height - before));
      const Matrix states =
          Eigen::Map<const Matrix>(path.data(), std::ssize(path) / at.size(), at.size());
      const double size = (states.rowwise() - focus.transpose()).rowwise().norm().mean();
      const double change = stable ? last_size / size : size / last_size;
      if (turns.size() > 2 && (change < 1.0005 || size < 0.005 * reach)) break;
      if (!std::isnan(began)) turns.push_back(turn_of(states, now - began));
      began = now;
      last_size = size;
      path.clear();
    }
    return turns.size() > 3 ? turns : std::vector<Turn>{};
  }

  const Model* model_;
  Transform transform_;
  VectorField field_, free_field_;
  const Matrix* visited_;
  Vector center_;
  Index steps_ = 0;  // of a long path
  double step_ = 1;
};

}  // namespace

Portrait find_invariant_sets(const Model& model, const Transform& transform, const Vector& inputs,
                             const Matrix& visited) {
  return InvariantSets(model, transform, inputs, visited).find();
}

}  // namespace hsde
