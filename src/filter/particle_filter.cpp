#include "filter/particle_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/product.hpp"

namespace hsde {
namespace {

static_assert(ParticleFilter::group % lanes<double> == 0);

/// out = factor * offset, in every column.
void set_columns(Lanes<double> out, const Vector& offset, double factor = 1) {
  for_each_entry(out, [&](Index k, Index j) { out(k, j) = factor * offset(k); });
}

/// out -= map(in).
void subtract_image(Lanes<double> out, const AffineMap& map, ConstLanes<double> in) {
  multiply(out, view_of(map.matrix), in, Store::subtract);
  for_each_entry(out, [&](Index k, Index j) { out(k, j) -= map.offset(k); });
}

/// Turns logarithms into weights of mean 1, and adds what that took out to `result`. A particle
/// that has diverged gets none.
void normalize(Numbers& weights, FilterResult& result) {
  for (double& weight : weights) weight = std::isfinite(weight) ? weight : -HUGE_VAL;
  const double top = *std::max_element(weights.begin(), weights.end());
  for (double& weight : weights) weight = std::exp(weight - top);
  const double mean = as_vector(weights).mean();
  for (double& weight : weights) weight /= mean;
  result.log_evidence += top + std::log(mean);
}

double effective_size(const Numbers& weights) {
  return std::pow(as_vector(weights).sum(), 2) / as_vector(weights).squaredNorm();
}

Numbers unpacked(ConstLanes<double> row) {
  Numbers numbers(row.cols * lanes<double>);
  for (Index n = 0; n < std::ssize(numbers); ++n) numbers[n] = point_entry(row, 0, n);
  return numbers;
}

}  // namespace

ParticleFilter::ParticleFilter(ModelKernels<double>& model, Index particles, std::int64_t seed,
                               GaussianFilter::Pieces pieces)
    : model_(&model),
      exact_(model.model->is_linear_gaussian()),
      particles_(particles),
      seed_(seed),
      gaussian_(model, pieces),
      guided_(1, columns_for(particles)),
      log_ratio_(1, guided_.cols),
      field_(model, guided_.cols),
      point_(model.model->dim()),
      y_(model.model->channels()) {
  for (auto* batch : {&means_, &pushes_, &noise_, &work_}) {
    *batch = Batch<double>(model.model->dim(), guided_.cols);
  }
}

std::vector<ParticleFilter::Cloud> ParticleFilter::make_clouds(Range streams, Index entries) const {
  std::vector<Cloud> clouds;
  for (Index stream = streams.begin; stream < streams.end; ++stream) {
    clouds.push_back({Batch<double>(means_.rows, means_.cols),
                      Batch<double>(1, means_.cols),
                      {seed_},
                      {},
                      Batch<double>(entries, means_.cols)});
    clouds.back().draws.unit.fill(static_cast<std::uint32_t>(stream));
  }
  return clouds;
}

std::vector<FilterResult> ParticleFilter::run(Gaussian state, const TrialRows& trial, Range rows,
                                              Range streams) {
  std::vector<Cloud> clouds = make_clouds(streams, 0);
  for (Index next = rows.begin; next < rows.end;) {
    const Guide guide = make_guide(gaussian_, state, trial, {next, rows.end}, exact_);
    for (Cloud& cloud : clouds) {
      if (next == rows.begin) start(cloud, state, guide.legs[0].ahead);
      for (const Leg& leg : guide.legs) pass(cloud, leg, trial);
    }
    state = guide.legs.back().filtered;
    next += std::ssize(guide.legs);
  }
  std::vector<FilterResult> results;
  for (Cloud& cloud : clouds) {
    Numbers weights = unpacked(cloud.log_weight);
    normalize(weights, cloud.result);
    results.push_back(cloud.result);
  }
  return results;
}

// The guide sees one row at a time, so that the weights are those of the filter. Old scores fade,
// or their variance would grow with the rows as the particles come to share their ancestors. Each
// leg is cut as finely as the particles found the last one stiff.
std::vector<Matrix> ParticleFilter::score(Gaussian state, const TrialRows& trial, Range rows,
                                          Range streams, PathScore& paths, double fading) {
  std::vector<Cloud> clouds = make_clouds(streams, paths.size());
  std::vector<Matrix> results(clouds.size(), Matrix::Zero(rows.size(), 1 + paths.size()));
  Numbers log_evidence(clouds.size());
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Leg leg = std::move(make_guide(gaussian_, state, trial, {row, row + 1}, true).legs[0]);
    for (std::size_t c = 0; c < clouds.size(); ++c) {
      Cloud& cloud = clouds[c];
      if (row == rows.begin) start(cloud, state, leg.ahead);
      pass(cloud, leg, trial);
      paths.add_leg(leg, trial, std::span(trail_).first(2 * leg.pieces.size() + 1), cloud.scores);
      Numbers weights = unpacked(cloud.log_weight);
      FilterResult so_far = cloud.result;
      normalize(weights, so_far);
      auto result = results[c].row(row - rows.begin);
      result(0) = std::exchange(log_evidence[c], so_far.log_evidence) - so_far.log_evidence;
      for (Index n = 0; n < particles_; ++n) {
        for (Index i = 0; weights[n] > 0 && i < paths.size(); ++i)
          result(1 + i) +=
              weights[n] * point_entry(cloud.scores, i, n) / static_cast<double>(particles_);
      }
      for_each_entry(cloud.scores, [&](Index i, Index j) {
        cloud.scores(i, j) = fading * (cloud.scores(i, j) - result(1 + i));
      });
    }
    state = leg.filtered;
    if (clouds[0].duration > 0) gaussian_.expect_rate(clouds[0].turns / clouds[0].duration);
  }
  gaussian_.expect_rate(0);
  return results;
}

void ParticleFilter::mark(const Cloud& cloud, std::size_t n) {
  if (cloud.scores.rows == 0) return;
  if (n == trail_.size()) trail_.emplace_back(cloud.states.rows, cloud.states.cols);
  assign(trail_[n], cloud.states);
}

void ParticleFilter::start(Cloud& cloud, const Gaussian& state, const Potential& ahead) {
  choose_unguided(cloud);
  move(cloud, {Matrix::Zero(means_.rows, means_.rows), state.mean}, Tilt(state.covariance, ahead));
  weigh_proposal(cloud);
}

void ParticleFilter::pass(Cloud& cloud, const Leg& leg, const TrialRows& trial) {
  resample(cloud, leg.ahead);
  choose_unguided(cloud);
  // Strang splitting. It ends in a Gaussian step, which can land on a precise observation.
  cloud.turns = cloud.duration = 0;
  std::size_t marks = 0;
  mark(cloud, marks++);
  for (const auto& [piece, tilts, middle] : leg.pieces) {
    move(cloud, piece.half.mean, tilts[0], piece.diffusion);
    mark(cloud, marks++);
    if (!exact_) kick(cloud, piece);
    move(cloud, piece.half.mean, tilts[1], piece.diffusion);
    mark(cloud, marks++);
  }
  weigh_proposal(cloud);
  trial.load(leg.row, y_);
  for (Index j = 0; j < cloud.states.cols; ++j) {
    assign(point_.mean, cloud.states.column(j));
    cloud.log_weight(0, j) -= model_->likelihood->expected_loss(point_, y_, nullptr);
  }
}

// Systematic, by weight times potential. The survivors owe the potential back.
void ParticleFilter::resample(Cloud& cloud, const Potential& ahead) {
  set_columns(work_, ahead.shift, 2);
  multiply(work_, view_of(ahead.precision), cloud.states, Store::subtract);
  for (Index j = 0; j < work_.cols; ++j) {
    log_ratio_(0, j) = 0.5 * dot<double>(work_.column(j), cloud.states.column(j));
  }
  add(cloud.log_weight, log_ratio_);
  Numbers weights = unpacked(cloud.log_weight);
  normalize(weights, cloud.result);
  const double size = effective_size(weights);
  cloud.result.ess_sum += size;
  cloud.result.least_ess = std::min(cloud.result.least_ess, size);

  ++cloud.draws.step;
  const double offset = uniform(seed_, Purpose::resampling, cloud.draws.step, cloud.draws.unit[0]);
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  assign(work_, cloud.states);
  const Batch<double> scores =
      std::exchange(cloud.scores, Batch<double>(cloud.scores.rows, work_.cols));
  for (Index n = 0, parent = 0; n < particles_; ++n) {
    while (parent + 1 < particles_ && weights[parent] < static_cast<double>(n) + offset) ++parent;
    for (Index k = 0; k < work_.rows; ++k) {
      set_point_entry(cloud.states, k, n, point_entry(work_, k, parent));
    }
    for (Index i = 0; i < scores.rows; ++i)
      set_point_entry(cloud.scores, i, n, point_entry(scores, i, parent));
    set_point_entry(cloud.log_weight, 0, n, -point_entry(log_ratio_, 0, parent));
  }
}

void ParticleFilter::choose_unguided(const Cloud& cloud) {
  fill(log_ratio_, 0);
  fill(guided_, 1);
  if (exact_) return;
  const double draw = uniform(seed_, Purpose::minibatch, cloud.draws.step, cloud.draws.unit[0]);
  for (auto n = static_cast<Index>(draw * group); n < particles_; n += group) {
    set_point_entry(guided_, 0, n, 0);
  }
}

void ParticleFilter::move(Cloud& cloud, const AffineMap& mean, const Tilt& tilt,
                          const Vector& diffusion) {
  set_columns(means_, mean.offset);
  multiply(means_, view_of(mean.matrix), cloud.states, Store::add);
  set_columns(pushes_, tilt.pull);
  multiply(pushes_, view_of(tilt.gain), means_, Store::subtract);

  ++cloud.draws.step;
  for (Index j = 0; j < noise_.cols; ++j) {
    std::iota(cloud.draws.sample.begin(), cloud.draws.sample.end(),
              static_cast<std::uint32_t>(j * lanes<double>));
    cloud.draws.normal(Purpose::increment, 0, noise_.column(j));
  }
  const Lanes<double> tilted = cloud.states;  // free until the new states are written
  assign(work_, pushes_);
  add(work_, noise_);
  multiply(tilted, view_of(tilt.inverse_factor).transposed(), work_);
  for_each_entry(noise_, [&](Index k, Index j) {
    noise_(k, j) = if_less(0, guided_(0, j), tilted(k, j), noise_(k, j));
  });

  multiply(pushes_, view_of(tilt.factor).transposed(), noise_, Store::subtract);
  const double log_determinant = tilt.factor.diagonal().array().log().sum();
  for (Index j = 0; j < noise_.cols; ++j) {
    log_ratio_(0, j) += log_determinant + 0.5 * (dot<double>(noise_.column(j), noise_.column(j)) -
                                                 dot<double>(pushes_.column(j), pushes_.column(j)));
  }
  multiply(cloud.states, view_of(tilt.root), noise_);
  for (Index j = 0; diffusion.size() > 0 && j < noise_.cols; ++j) {
    for (Index k = 0; k < noise_.rows; ++k) noise_(k, j) = cloud.states(k, j) / diffusion(k);
    model_->diffusion.apply(cloud.states.column(j), means_.column(j), noise_.column(j));
  }
  add(cloud.states, means_);
}

// The midpoint rule on what the piece's affine drift leaves out.
void ParticleFilter::kick(Cloud& cloud, const Piece& piece) {
  const auto remainder_at = [&](ConstLanes<double> states) {
    field_.evaluate(piece.middle(), states, work_, piece.forcing);
    subtract_image(work_, piece.drift, states);
  };
  remainder_at(cloud.states);
  assign(means_, cloud.states);
  add(means_, work_, piece.length / 2);
  remainder_at(means_);
  for (Index j = 0; cloud.scores.rows > 0 && j < work_.cols; ++j) {
    Pack<double> size = 1e-20, change = 0;
    for (Index k = 0; k < work_.rows; ++k) {
      const Pack<double> first = (means_(k, j) - cloud.states(k, j)) * (2 / piece.length);
      size += first * first;
      change += (work_(k, j) - first) * (work_(k, j) - first);
    }
    cloud.turns += 2 * sum(min(1, sqrt(change / size))) / static_cast<double>(particles_);
  }
  cloud.duration += piece.length;
  add(cloud.states, work_, piece.length);
}

// The proposal is the mixture of guided and unguided paths, so no weight exceeds `group`.
void ParticleFilter::weigh_proposal(Cloud& cloud) const {
  if (exact_) return add(cloud.log_weight, log_ratio_, -1);
  const double unguided = std::log(1.0 / group);
  for (Index n = 0; n < particles_; ++n) {
    const double guided = std::log(1 - 1.0 / group) + point_entry(log_ratio_, 0, n);
    const double mixture =
        std::max(guided, unguided) + std::log1p(std::exp(-std::abs(guided - unguided)));
    set_point_entry(cloud.log_weight, 0, n, point_entry(cloud.log_weight, 0, n) - mixture);
  }
}

}  // namespace hsde
