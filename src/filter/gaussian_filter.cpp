#include "filter/gaussian_filter.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "filter/mechanism_posterior.hpp"

namespace hsde {
namespace {

constexpr double longest_piece = 0.125;  // in typical gaps
constexpr double largest_turn = 0.15;    // length times the fastest rate
constexpr double shortest_piece = 1e-4;
constexpr double longest_gap = 1e6;

Matrix first_lane(ConstLanes<double> packs) {
  Matrix matrix(packs.rows, packs.cols);
  for_each_entry(packs, [&](Index i, Index j) { matrix(i, j) = packs(i, j)[0]; });
  return matrix;
}

[[noreturn]] void fail_to_follow(const TrialRows& trial, Index row) {
  fail(Failure::numerical,
       "The model diverges before row {} of trial {}, so its state there is unknown. The drift "
       R"("neural" keeps paths near the data; data.windows cuts a trial at a long gap.)",
       row, trial.id);
}

}  // namespace

GaussianFilter::GaussianFilter(ModelKernels<double>& model, Pieces pieces)
    : model_(&model),
      pieces_(pieces),
      points_(model.model->dim(), columns_for(2 * model.model->dim() + 1)),
      slopes_(points_.rows, points_.cols),
      field_(model, points_.cols),
      q_(points_.rows),
      q_bar_(points_.rows),
      y_(model.model->channels()) {
  const Matrix diffusion = first_lane(model.diffusion.whitened().basis);
  noise_ = product(diffusion, diffusion.transpose());
}

Gaussian GaussianFilter::initial() const {
  const Model& model = *model_->model;
  const Matrix root = lower_inverse(
      from_packed_factor(model_->parameters[model.initial.precision_factor], model.dim()));
  return {as_matrix(model_->parameters[model.initial.mean]), product(root, root.transpose())};
}

// Central differences along the columns of a root of the covariance. At sqrt(3) deviations they
// give E f and E grad f exactly for a cubic along each axis.
AffineMap GaussianFilter::fit_drift(double time, const Forcing& forcing, const Gaussian& about) {
  const Index dim = points_.rows;
  // An exact model's covariance may be singular, and any points give its drift.
  const Matrix reach = model_->model->is_exact ? Matrix(Matrix::Identity(dim, dim))
                                               : std::sqrt(3.0) * covariance_root(about.covariance);
  for_each_entry(points_, [&](Index k, Index j) { points_(k, j) = about.mean(k); });
  for_each_entry(view_of(reach), [&](Index k, Index axis) {
    set_point_entry(points_, k, 2 * axis + 1, about.mean(k) + reach(k, axis));
    set_point_entry(points_, k, 2 * axis + 2, about.mean(k) - reach(k, axis));
  });
  field_.evaluate(time, points_, slopes_, forcing);

  Matrix change(dim, dim);
  Vector mean(dim);
  for (Index k = 0; k < dim; ++k) {
    const double center = mean(k) = point_entry(slopes_, k, 0);
    for (Index axis = 0; axis < dim; ++axis) {
      const double ahead = point_entry(slopes_, k, 2 * axis + 1);
      const double behind = point_entry(slopes_, k, 2 * axis + 2);
      change(k, axis) = (ahead - behind) / 2;
      mean(k) += (ahead + behind - 2 * center) / 6;
    }
  }
  const Matrix slope = product(change, lower_inverse(reach));
  return {slope, mean - slope.lazyProduct(about.mean)};
}

// The root of E G^2, were log G Gaussian.
void GaussianFilter::fit_diffusion(Piece& piece) {
  if (!model_->diffusion.varies()) return;
  for (Index j = 0; j < points_.cols; ++j)
    assign(slopes_.column(j), model_->diffusion.log_scales(points_.column(j)));
  piece.diffusion.resize(points_.rows);
  for (Index k = 0; k < points_.rows; ++k) {
    const double center = point_entry(slopes_, k, 0);
    double log_root = center;
    for (Index axis = 0; axis < points_.rows; ++axis) {
      const double ahead = point_entry(slopes_, k, 2 * axis + 1);
      const double behind = point_entry(slopes_, k, 2 * axis + 2);
      log_root += (ahead + behind - 2 * center) / 6 + std::pow(ahead - behind, 2) / 12;
    }
    piece.diffusion(k) = std::exp(log_root);
  }
  noise_ = piece.diffusion.cwiseAbs2().asDiagonal();
}

void GaussianFilter::linearize(Piece& piece, const Gaussian& middle) {
  piece.drift = fit_drift(piece.middle(), piece.forcing, middle);
  fit_diffusion(piece);
  piece.half = transition_of(piece.drift, noise_, piece.length / 2);
}

void GaussianFilter::advance(Gaussian& state, const TrialRows& trial, Index row,
                             const std::function<void(const Piece&)>& visit) {
  if (row == 0 || trial.time[row] == trial.time[row - 1]) return;
  const bool affine = model_->model->is_linear();
  double left = trial.time[row] - trial.time[row - 1];
  if (left > longest_gap) {
    refuse(
        "Trial {} has a gap of {:.3g} typical gaps; the limit is {:.0e}. Cut it with "
        "data.windows.",
        trial.id, left, longest_gap);
  }
  const Forcing& forcing = trial.forcing;
  const bool constant = affine && model_->model->inputs() == 0;
  if (constant && model_->model->is_exact) {
    if (repeated_.length == 0) repeated_.drift = fit_drift(0, forcing, {0 * state.mean, {}});
    if (std::abs(left - repeated_.length) > 1e-12 * left)
      repeated_.half = transition_of(repeated_.drift, noise_, (repeated_.length = left) / 2);
    repeated_.start = trial.time[row - 1];
    state = predict(predict(state, repeated_.half), repeated_.half);
    if (!state.mean.allFinite() || !state.covariance.allFinite()) fail_to_follow(trial, row);
    if (visit) visit(repeated_);
    return;
  }
  Piece piece{trial.time[row - 1], 0, forcing, fit_drift(trial.time[row - 1], forcing, state), {}};
  fit_diffusion(piece);
  // A search over parameters meets stiff ones by chance, and must not spend its time on them.
  const double shortest = pieces_ == Pieces::equal ? shortest_piece : 20 * shortest_piece;
  const double turn = pieces_ == Pieces::coarse ? 2 * largest_turn : largest_turn;
  while (left > 0) {
    const double rate = std::max(fastest_rate(piece.drift.matrix), least_rate_);
    const double longest = std::min(turn / rate, longest_piece);
    if (!affine && !(longest > shortest)) fail_to_follow(trial, row);
    piece.start += piece.length;
    const double knot = forcing.until_knot(piece.start);
    const double smooth = knot < left * (1 - 1e-6) ? knot : left;
    const double count = smooth / std::max(longest, shortest) * (1 - 1e-9);
    piece.length = affine && forcing.is_piecewise_constant() ? smooth
                   : pieces_ != Pieces::short_last           ? smooth / std::ceil(count)
                                                             : smooth / std::max(count, 1.0);
    left -= piece.length;
    piece.half = transition_of(piece.drift, noise_, piece.length / 2);
    // The last piece's drift finds the middle well enough to linearise there.
    if (!constant) linearize(piece, predict(state, piece.half));
    state = predict(predict(state, piece.half), piece.half);
    if (!state.mean.allFinite() || !state.covariance.allFinite()) fail_to_follow(trial, row);
    if (visit) visit(piece);
  }
}

double GaussianFilter::expected_loss(const Gaussian& about) {
  for (Index k = 0; k < q_.mean.rows; ++k) q_.mean(k) = about.mean(k);
  broadcast(q_.covariance, view_of(about.covariance));
  return model_->likelihood->convex_loss(q_, y_, q_bar_)[0];
}

Potential GaussianFilter::site(const Gaussian& about) {
  expected_loss(about);
  const Matrix precision = 2 * first_lane(q_bar_.covariance);
  return {precision, precision.lazyProduct(about.mean) - first_lane(q_bar_.mean)};
}

// A heavy tail can leave the state less certain than it was. The site then has no precision.
GaussianFilter::Update GaussianFilter::match_moments(Gaussian& state,
                                                     const ChannelNoise<double>& noise) {
  Update result{Potential::flat(state.mean.size())};
  for (Index d = 0; d < noise.offset.rows; ++d) {
    const auto side = static_cast<int>(y_.side(d)[0]);
    if (side == 0 && y_.weight(d)[0] == 0) continue;
    const Vector row = as_matrix(noise.matrix).row(d);
    const Vector cross = state.covariance.lazyProduct(row);
    const double mean = row.dot(state.mean);
    const double variance = std::max(row.dot(cross), 0.0);
    const double value = y_.value(d)[0];
    const NoiseLaw::Fit fit = noise.laws[d].fit(mean + noise.offset(d) - value, variance, side);
    result.loss += fit.loss + (side == 0 ? model_->model->units.channels.log_slope(d, value) : 0);
    const double kept = std::max(1 - fit.curvature * variance, 1e-14);  // of that variance
    state.mean -= fit.slope * cross;
    if (variance > 0)
      state.covariance -= (1 - kept) / variance * cross.lazyProduct(cross.transpose());

    const double precision = std::max(fit.curvature, 0.0) / kept;
    result.site.precision += precision * row.lazyProduct(row.transpose());
    result.site.shift += (precision * mean - fit.slope * (1 + precision * variance)) * row;
  }
  return result;
}

// -log p(y) <= E_q[-log p(y | x)] + KL(q || prediction), with equality for the posterior. Moving
// the site toward the one that q implies is a natural-gradient step on that bound.
GaussianFilter::Update GaussianFilter::update(Gaussian& state, const TrialRows& trial, Index row) {
  constexpr int most_steps = 60;
  constexpr double tolerance = 1e-6;
  const bool exact = model_->model->likelihood->is_linear_gaussian();
  trial.load(row, y_);
  if (y_.censored || model_->model->likelihood->has_heavy_tails()) {
    for (Index k = 0; k < q_.mean.rows; ++k) q_.mean(k) = state.mean(k);
    if (const auto noise = model_->likelihood->channel_noise(q_))
      return match_moments(state, *noise);
  }
  const Gaussian prediction = state;
  Update best{Potential::flat(state.mean.size()), exact ? HUGE_VAL : expected_loss(state)};
  double rate = 1;
  for (int step = 0; step < most_steps; ++step) {
    Potential tried = site(state);
    tried.precision = rate * tried.precision + (1 - rate) * best.site.precision;
    tried.shift = rate * tried.shift + (1 - rate) * best.site.shift;
    double divergence = 0;
    Gaussian q = condition(prediction, tried, &divergence);
    const double loss = divergence + expected_loss(q);
    const double gain = best.loss - loss;
    if (exact || gain > 0) {
      best = {std::move(tried), loss};
      state = std::move(q);
    }
    if (exact || std::abs(gain) < tolerance * rate * (1 + 1e-3 * std::abs(best.loss)) ||
        (step > 8 && rate < 1e-4))
      break;
    rate = gain > 0 ? std::min(2 * rate, 1.0) : rate / 4;
  }
  return best;
}

double GaussianFilter::run(Gaussian& state, const TrialRows& trial, Range rows) {
  double loss = 0;
  for (Index row = rows.begin; row < rows.end; ++row) {
    advance(state, trial, row);
    loss += update(state, trial, row).loss;
  }
  return loss;
}

const Gaussian& TrialWalk::after(const TrialRows& trial, Index rows) {
  if (trial.number != known_.trial || rows < known_.rows.end) {
    state_ = filter_.initial();
    known_.rows = {};
  }
  known_.trial = -1;  // should the filter fail
  if (model_->mechanism) {
    filter_mechanism(*model_->mechanism, trial, known_.rows.end, rows, state_);
  } else {
    filter_.run(state_, trial, {known_.rows.end, rows});
  }
  known_ = {trial.number, {0, rows}};
  return state_;
}

}  // namespace hsde
