#include "plan/least_squares.hpp"

#include "base/median.hpp"
#include "base/random.hpp"

namespace hsde {
namespace {

constexpr double tiny_ridge = 1e-12;  // for each row
constexpr double least_error = 1e-8;

/// [features, targets]: the solution of a ridge regression, with a weight for each row.
Matrix regress(const Matrix& features, const Matrix& targets, const Vector& weights, double ridge) {
  const Matrix weighted = features.transpose() * weights.asDiagonal();
  Matrix gram = product(weighted, features);
  gram.diagonal().array() += ridge;
  const Matrix inverse = lower_inverse(covariance_root(gram));
  return product(inverse.transpose(), product(inverse, product(weighted, targets)));
}

Matrix with_ones(const Matrix& columns) {
  Matrix all(columns.rows(), columns.cols() + 1);
  all << columns, Vector::Ones(columns.rows());
  return all;
}

/// The units of a first layer at `points`, and a column of ones.
Matrix units_at(const AffineMap& layer, const Matrix& points) {
  const Matrix sums =
      product(points, layer.matrix.transpose()).rowwise() + layer.offset.transpose();
  return with_ones(1 - 2 / ((2 * sums).array().exp() + 1));  // tanh, which Eigen does not vectorise
}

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
    drift_layer_ = draw_layer("drift", known_->variables.cols());
    const Matrix features = drift_features(known_->variables);
    Vector variances = ones_;
    Matrix residuals;
    for (int round = 0; round <= (model_->diffusion.varies() ? reweightings : 0); ++round) {
      const Vector weights = (median(to_numbers(variances)) / variances.array()).max(1e-3).min(1e6);
      drift_ = regress(features, known_->velocities, weights / weights.mean(), ridge_);
      residuals = known_->velocities - product(features, drift_);
      if (model_->diffusion.varies()) variances = fit_variances(residuals.rowwise().squaredNorm());
    }
    const Index variables = known_->variables.cols();
    set("drift.matrix", drift_.topRows(dim_).transpose());
    set("drift.offset", Vector::Zero(dim_));
    if (variables > dim_)
      set("drift.input_matrix", drift_.middleRows(dim_, variables - dim_).transpose());
    set_network("drift", drift_layer_, drift_.bottomRows(drift_.rows() - variables));
    set("diffusion.factor", calibrate(variances).cwiseMax(least_error).array().log());
    return residuals.squaredNorm() / known_->velocities.squaredNorm();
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

  [[nodiscard]] Matrix drift_features(const Matrix& variables) const {
    Matrix features(variables.rows(), variables.cols() + drift_layer_.offset.size() + 1);
    features << variables, units_at(drift_layer_, variables);
    return features;
  }

  /// The network for the logarithm of the `squares`' mean, by Fisher's scoring. Returns those
  /// means.
  Vector fit_variances(const Vector& squares) {
    constexpr double ridge = 0.1;
    constexpr int iterations = 8;
    if (diffusion_layer_.offset.size() == 0) diffusion_layer_ = draw_layer_along_paths();
    const Matrix units = units_at(diffusion_layer_, states_);
    const Vector floored = squares.array() + least_error * least_error;
    Vector targets = floored.array().log();
    const double level = targets.mean();
    Matrix solution;
    Vector fitted;
    for (int n = 0; n < iterations; ++n) {
      solution = regress(units, Vector(targets.array() - level), ones_, ridge);
      fitted = product(units, solution);
      targets =
          level + fitted.array() + (floored.array() * (-level - fitted.array()).exp() - 1).min(5);
    }
    set_network("diffusion", diffusion_layer_, solution.replicate(1, dim_) / 2);
    return fitted.array().exp();
  }

  /// The errors of the drift last longer than white noise does. So G, over the root of `variances`,
  /// is that whose 90% bands hold 90% of the errors eight turns ahead.
  [[nodiscard]] Vector calibrate(const Vector& variances) const {
    const Index count = std::min<Index>(known_->size(), 512);
    std::vector<Index> rows;
    for (Index n = 0; n < count; ++n) rows.push_back(n * known_->size() / count);
    Matrix at = known_->variables(rows, Eigen::indexing::all);
    Vector spreads = Vector::Zero(count);
    for (Index step = 0; step < std::min<Index>(8 * known_->rows_a_turn, 600); ++step) {
      Vector h = Vector::Zero(count);
      for (Index n = 0; Index & row : rows) {
        at.row(n).tail(at.cols() - dim_) = known_->variables.row(row).tail(at.cols() - dim_);
        if (row + 1 < known_->run_end[row]) h(n) = known_->time[row + 1] - known_->time[row];
        spreads(n) += h(n) * variances(row);
        if (h(n++) > 0) ++row;
      }
      // Runge and Kutta's classical step.
      Matrix stage = at;
      Matrix total = Matrix::Zero(count, dim_);
      for (const auto& [weight, next] : {std::pair{1.0, 0.5}, {2, 0.5}, {2, 1}, {1, 0}}) {
        const Matrix move = h.asDiagonal() * product(drift_features(stage), drift_);
        total += weight / 6 * move;
        stage.leftCols(dim_) = at.leftCols(dim_) + next * move;
      }
      at.leftCols(dim_) += total;
    }
    const Matrix errors =
        (at.leftCols(dim_) - states_(rows, Eigen::indexing::all)).cwiseMax(-10).cwiseMin(10);
    Vector scales(dim_);
    for (Index k = 0; k < dim_; ++k) {
      Numbers sizes;
      for (Index n = 0; n < count; ++n)
        sizes.push_back(spreads(n) > 0 ? std::abs(errors(n, k)) / std::sqrt(spreads(n)) : 0);
      std::ranges::sort(sizes);
      scales(k) = sizes[count * 9 / 10] / 1.645;
    }
    return scales;
  }

  Model* model_;
  const SmoothStates* known_;
  std::int64_t seed_;
  Index draws_ = 0;
  Index dim_;
  Matrix states_;
  Vector ones_;
  double ridge_;
  AffineMap drift_layer_, diffusion_layer_;
  Matrix drift_;  // the solution for `drift_features`
};

}  // namespace

bool has_enough_rows(const Model& model, const SmoothStates& known) {
  return known.size() >= 3 * model.parameters.slot("drift.layer1.bias").rows;
}

Unexplained fit_by_least_squares(Model& model, const SmoothStates& known, std::int64_t seed) {
  LeastSquares fit(model, known, seed);
  fit.fit_initial_law();
  const double of_channels = fit.fit_readout();
  return {of_channels, fit.fit_motion()};
}

}  // namespace hsde
