#include "plan/least_squares.hpp"

#include "base/median.hpp"
#include "base/random.hpp"
#include "plan/drift_errors.hpp"

namespace hsde {
namespace {

constexpr double tiny_ridge = 1e-12;  // for each row
constexpr double least_error = 1e-8;

/// How closely a network of variances follows the squares: its ridge, and the most that a step of
/// Fisher's scoring raises a logarithm. It can lower one by only 1, so a sharp fit keeps spikes.
struct Sharpness {
  double ridge = 0, largest_rise = 0;
};
/// A spike costs a few rows their weight; but in the diffusion, it scatters every path through it.
constexpr Sharpness for_weights{0.1, 5}, for_diffusion{10, 1};

class LeastSquares {
 public:
  LeastSquares(Model& model, const SmoothStates& known, std::int64_t seed)
      : model_(&model),
        known_(&known),
        seed_(seed),
        dim_(model.dim()),
        states_(known.variables.leftCols(dim_)),
        ones_(Vector::Ones(known.size())),
        ridge_(tiny_ridge * static_cast<double>(known.size())) {}

  /// C is the best linear read-out, and the network has what that leaves.
  double fit_readout() {
    const Matrix features = with_ones(states_);
    const Matrix linear = regress(features, known_->channels, ones_, ridge_);
    set("observation.matrix", linear.topRows(dim_).transpose());
    set("observation.offset", linear.bottomRows(1).transpose());
    Matrix residuals = known_->channels - product(features, linear);
    if (has("observation.layer1.weight")) {
      const AffineMap layer = draw_layer("observation", dim_);
      const Matrix units = units_at(layer, states_);
      const Matrix solution = regress(units, residuals, ones_, ridge_);
      set_network("observation", layer, solution);
      residuals -= product(units, solution);
    }
    const Vector noise = residuals.colwise().norm() / std::sqrt(residuals.rows());
    set("observation.log_noise", noise.cwiseMax(100 * least_error).array().log());
    return noise.squaredNorm() / static_cast<double>(noise.size());
  }

  /// Where the diffusion depends on the state, its inverse weighs the rows. So a small transient
  /// counts as much as a large cycle.
  double fit_motion() {
    constexpr int reweightings = 3;
    drift_.layer = draw_layer("drift", known_->variables.cols());
    const Matrix features = drift_.features(known_->variables);
    weights_ = ones_;
    for (int round = 0;; ++round) {
      drift_.solution = regress(features, known_->velocities, weights_, ridge_);
      squares_ = (known_->velocities - product(features, drift_.solution)).rowwise().squaredNorm();
      if (round == reweightings || !model_->diffusion.varies()) break;
      const Vector variances = fit_variances(for_weights);
      weights_ = (median(to_numbers(variances)) / variances.array()).max(1e-3).min(1e6);
      weights_ /= weights_.mean();
    }
    set_drift(drift_.solution);
    return squares_.sum() / known_->velocities.squaredNorm();
  }

  /// After `fit_motion`. The diffusion stands for the errors along the rows. Away from them the
  /// drift is a guess, as drifts from halves of the rows show by parting there.
  void fit_errors() {
    const Vector variances = model_->diffusion.varies() ? fit_variances(for_diffusion) : ones_;
    const double factor = std::max(diffusion_for_errors(drift_, *known_, variances), least_error);
    set("diffusion.factor", Vector::Constant(dim_, std::log(factor)));
    const Eigen::Map<const Vector> values(model_->parameters.values().data(),
                                          model_->parameters.size());
    const Vector fitted = values;
    Matrix offsets(Uncertainty::pairs, values.size());
    for (Index n = 0; const Matrix& solution : regress_on_halves(
                          drift_.features(known_->variables), known_->velocities, weights_, ridge_,
                          known_->rows_a_turn, offsets.rows(), [&] { return draw(); })) {
      set_drift(solution);
      offsets.row(n++) = values - fitted;
    }
    set_drift(drift_.solution);
    model_->uncertainty = {Uncertainty::Of::coefficients, in_pairs(offsets)};
  }

  void fit_initial_law() {
    // The first state that delays give is some rows late.
    const double least_variance = known_->channels.cols() > 1 ? 1e-3 : 1;
    const Matrix& first = known_->first_states;
    const Matrix apart = first.rowwise() - first.colwise().mean();
    Matrix covariance = product(apart.transpose(), apart) / first.rows();
    covariance.diagonal().array() += least_variance;
    set("initial.mean", first.colwise().mean().transpose());
    set("initial.precision_factor", to_packed_factor(lower_inverse(covariance_root(covariance))));
  }

 private:
  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::count(model_->parameters.blocks(), name, &Parameters::Block::name) > 0;
  }
  void set(const std::string& name, const Matrix& values) {
    as_matrix(model_->parameters[model_->parameters.slot(name)]) = values;
  }
  /// `solution` is for the layer's `units_at`.
  void set_network(const std::string& part, const AffineMap& layer, const Matrix& solution) {
    set(part + ".layer1.weight", layer.matrix.leftCols(dim_));
    if (layer.matrix.cols() > dim_)
      set(part + ".layer1.input_weight", layer.matrix.rightCols(layer.matrix.cols() - dim_));
    set(part + ".layer1.bias", layer.offset);
    set(part + ".layer2.weight", solution.topRows(solution.rows() - 1).transpose());
    set(part + ".layer2.bias", solution.bottomRows(1).transpose());
  }

  void set_drift(const Matrix& solution) {
    const Index variables = known_->variables.cols();
    set("drift.matrix", solution.topRows(dim_).transpose());
    set("drift.offset", Vector::Zero(dim_));
    if (variables > dim_)
      set("drift.input_matrix", solution.middleRows(dim_, variables - dim_).transpose());
    set_network("drift", drift_.layer, solution.bottomRows(solution.rows() - variables));
  }

  double draw() { return uniform(seed_, Purpose::weights, 1, draws_++); }
  Index draw_below(Index count) { return static_cast<Index>(draw() * static_cast<double>(count)); }

  AffineMap draw_layer(const std::string& part, Index inputs) {
    constexpr double width = 4.5;  // of a uniform law whose standard deviation is 1.3
    const Index units = model_->parameters.slot(part + ".layer1.bias").rows;
    AffineMap layer{Matrix(units, inputs), Vector(units)};
    for (double& weight : entries_of(layer.matrix))
      weight = width * (draw() - 0.5) / std::sqrt(inputs);
    for (double& bias : layer.offset) bias = width * (draw() - 0.5);
    return layer;
  }

  /// Each unit bends between a row and one a part of a turn later, so a small orbit gets sharp
  /// ones.
  AffineMap draw_layer_along_paths() {
    const Index units = model_->parameters.slot("diffusion.layer1.bias").rows;
    AffineMap layer{Matrix(units, dim_), Vector(units)};
    for (Index unit = 0; unit < units; ++unit) {
      const Index row = draw_below(known_->size());
      const Index later = row + known_->rows_a_turn / 5 + draw_below(2 * known_->rows_a_turn / 3);
      const Vector chord =
          states_.row(std::min(later, known_->run_end[row] - 1)) - states_.row(row);
      layer.matrix.row(unit) = 2 * chord / (chord.squaredNorm() + least_error);
      layer.offset(unit) = -layer.matrix.row(unit).dot(states_.row(row));
    }
    return layer;
  }

  /// The network for the logarithm of the squared residuals' mean, by Fisher's scoring. Returns
  /// those means.
  Vector fit_variances(Sharpness sharpness) {
    constexpr int iterations = 8;
    if (diffusion_layer_.offset.size() == 0) diffusion_layer_ = draw_layer_along_paths();
    const Matrix units = units_at(diffusion_layer_, states_);
    const Vector floored = squares_.array() + least_error * least_error;
    Vector targets = floored.array().log();
    const double level = targets.mean();
    Matrix solution;
    Vector fitted;
    for (int n = 0; n < iterations; ++n) {
      solution = regress(units, Vector(targets.array() - level), ones_, sharpness.ridge);
      fitted = product(units, solution);
      targets = level + fitted.array() +
                (floored.array() * (-level - fitted.array()).exp() - 1).min(sharpness.largest_rise);
    }
    set_network("diffusion", diffusion_layer_, solution.replicate(1, dim_) / 2);
    return fitted.array().exp();
  }

  Model* model_;
  const SmoothStates* known_;
  std::int64_t seed_;
  Index draws_ = 0;
  Index dim_;
  Matrix states_;
  Vector ones_;
  double ridge_;
  AffineMap diffusion_layer_;
  RegressedDrift drift_;
  Vector weights_, squares_;  // of the rows, and of their velocities' residuals
};

}  // namespace

bool has_enough_rows(const Model& model, const SmoothStates& known) {
  return known.size() >= 3 * model.parameters.slot("drift.layer1.bias").rows;
}

double unexplained_by_least_squares(Model& model, const SmoothStates& known) {
  LeastSquares fit(model, known, 0);
  const double of_channels = fit.fit_readout();
  return std::max(of_channels, fit.fit_motion());
}

void fit_by_least_squares(Model& model, const SmoothStates& known, std::int64_t seed) {
  LeastSquares fit(model, known, seed);
  fit.fit_initial_law();
  fit.fit_readout();
  fit.fit_motion();
  fit.fit_errors();
}

}  // namespace hsde
