#include "linear/family.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {
namespace {

/// Of a level's initial law, in the channel's standard deviations.
constexpr double level_spread = 3;

double scalar_of(const Matrix& matrix) {
  return matrix(0, 0);
}

Matrix one_by_one(double value) {
  return Matrix::Constant(1, 1, value);
}

Matrix times_transpose(const Matrix& factor) {
  return product(factor, factor.transpose());
}

Eigen::Block<Matrix> own_block(Matrix& matrix, Range states) {
  return matrix.block(states.begin, states.begin, states.size(), states.size());
}

Matrix own_block(const Matrix& matrix, Range states) {
  return matrix.block(states.begin, states.begin, states.size(), states.size());
}

/// The part of a block's initial variance that follows its noise. Without it, the likelihood of one
/// trial has no bound: the start narrows to the first row, and the read-out's noise vanishes.
double stirred_share(const Structure& structure) {
  return structure.shared_start ? 0 : 0.5;
}

/// Turns a stationary block of `system` into one with this regime.
void apply_regime(const RegimeParts& regime, double stirred, Range states, LinearSystem& system) {
  own_block(system.diffusion, states) *= std::pow(scalar_of(regime.stir), 2);
  for (Index i = states.begin; i < states.end; ++i) {
    system.drift(i, i) += scalar_of(regime.growth);
    system.initial_covariance(i, i) = std::lerp(std::pow(scalar_of(regime.start), 2),
                                                std::pow(scalar_of(regime.stir), 2), stirred);
  }
}

/// The adjoints of a regime, and of the N of the states `noisy` under it.
std::pair<RegimeParts, Matrix> pull_back_damping(const RegimeParts& regime, double stirred,
                                                 const Matrix& damping, Range states, Range noisy,
                                                 const LinearSystem& adjoint) {
  const double stir = scalar_of(regime.stir);
  const Matrix by_drift = own_block(adjoint.drift, noisy);
  const Matrix by_diffusion = product(own_block(adjoint.diffusion, noisy), damping);
  const double by_start = own_block(adjoint.initial_covariance, states).trace();
  return {{2 * (1 - stirred) * by_start * regime.start,
           one_by_one(2 * stir * (stirred * by_start + by_diffusion.cwiseProduct(damping).sum())),
           one_by_one(own_block(adjoint.drift, states).trace())},
          2 * stir * stir * by_diffusion - product(by_drift + by_drift.transpose(), damping) / 2};
}

}  // namespace

SampleSize sample_size(std::span<const TrialRows> trials, Index inputs) {
  SampleSize size{.inputs = inputs, .trials = std::ssize(trials)};
  for (const TrialRows& trial : trials) {
    size.channels = trial.values.cols();
    if (trial.fitted == 0) continue;
    size.rows += trial.fitted;
    size.values += trial.values.topRows(trial.fitted).array().isFinite().count();
    size.span = std::max(size.span, trial.time[trial.fitted - 1] - trial.time[0]);
  }
  return size;
}

ModelFamily::ModelFamily(Structure structure, const SampleSize& size)
    : structure_(std::move(structure)), size_(size), layout_(structure_, size.channels) {
  ModelParts parts;
  for (const Binding& bound : bind(parts)) parameter_count_ += bound.free.size();
}

double ModelFamily::degrees_of_freedom() const {
  Index idle = 0;
  for (const Cycle& cycle : structure_.cycles) {
    idle += 2 * cycle.harmonics + (structure_.regime == Regime::steady ? 0 : 1);
  }
  if (structure_.memory > 0) {
    const Index width = structure_.width;
    if (width != size_.channels) idle += width * (width + 1) / 2;
    if (chain_is_rescaled()) ++idle;
  }
  return static_cast<double>(parameter_count_ - idle);
}

ModelParts ModelFamily::unpack(const Vector& parameters) const {
  ModelParts parts;
  for (const auto& [free, value] : bind(parts)) *value = free.unpack(parameters);
  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    const Cycle& cycle = structure_.cycles[c];
    if (cycle.exact) parts.cycles[c].frequency = one_by_one(2 * std::numbers::pi / cycle.period);
  }
  return parts;
}

Vector ModelFamily::pack(ModelParts parts) const {
  Vector parameters(parameter_count_);
  for (const auto& [free, value] : bind(parts)) free.pack(*value, parameters);
  return parameters;
}

LinearSystem ModelFamily::system(const ModelParts& parts) const {
  const Index channels = size_.channels;
  LinearSystem system = LinearSystem::zero(layout_.states, channels, size_.inputs);
  if (structure_.trend == Trend::none) system.readout_offset = parts.offset.col(0);
  if (structure_.correlated_noise) {
    system.noise = times_transpose(parts.noise);
  } else {
    system.noise.diagonal() = parts.noise.col(0).cwiseAbs2();
  }

  if (structure_.memory > 0) {
    const ChainParts& chain = parts.chain;
    const Index width = structure_.width;
    const Index size = layout_.chain.size();
    system.readout.leftCols(width) = chain.readout;
    for (Index level = 0, at = 0; level < structure_.memory; ++level, at += width) {
      system.drift.block(at, at, width, width) = chain.spins[level];
      if (level == 0) continue;
      system.drift.block(at - width, at, width, width) = chain.couplings[level - 1];
      system.drift.block(at, at - width, width, width) = -chain.couplings[level - 1].transpose();
    }
    const Range last{size - width, size};
    const Matrix diffusion = times_transpose(chain.damping);
    own_block(system.diffusion, last) = diffusion;
    own_block(system.drift, last) -= diffusion / 2;
    if (size_.inputs > 0) system.input_matrix.topRows(size) = chain.input;
    if (structure_.shared_start) system.initial_mean.head(size) = chain.start_mean.col(0);
    apply_regime(chain.regime, stirred_share(structure_), layout_.chain, system);
  }

  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    const CycleParts& cycle = parts.cycles[c];
    const double diffusion = std::pow(scalar_of(cycle.damping), 2);
    for (Index h = 0, at = layout_.cycles[c].begin; h < cycle.readout.cols(); ++h, at += 2) {
      system.drift(at, at + 1) = static_cast<double>(h + 1) * scalar_of(cycle.frequency);
      system.drift(at + 1, at) = -system.drift(at, at + 1);
      for (const Index i : {0, 1}) {
        system.drift(at + i, at + i) = -diffusion / 2;
        system.diffusion(at + i, at + i) = diffusion;
        system.readout.col(at + i) = cycle.readout.col(h).segment(i * channels, channels);
      }
    }
    apply_regime(cycle.regime, stirred_share(structure_), layout_.cycles[c], system);
  }

  if (structure_.trend == Trend::none) return system;
  const Range levels{layout_.trend.begin, layout_.trend.begin + channels};
  own_block(system.diffusion, levels) = times_transpose(parts.walk);
  for (Index d = 0; d < channels; ++d) {
    const Index level = levels.begin + d;
    const Index slope = levels.end + d;
    system.readout(d, level) = 1;
    system.initial_covariance(level, level) = level_spread * level_spread;
    if (structure_.trend == Trend::level) continue;
    system.initial_covariance(slope, slope) = 1;
    if (structure_.trend == Trend::slope) {
      system.drift(level, slope) = parts.slope(d, 0);
    } else {
      system.drift.row(level).tail(channels) = parts.slope.row(d);
      system.diffusion(slope, slope) = std::pow(scalar_of(parts.slope_damping), 2);
      system.drift(slope, slope) = -system.diffusion(slope, slope) / 2;
    }
  }
  return system;
}

ModelParts ModelFamily::pull_back(const ModelParts& parts, const LinearSystem& adjoint) const {
  const Index channels = size_.channels;
  ModelParts by;
  by.offset = adjoint.readout_offset;
  if (structure_.correlated_noise) {
    by.noise = 2 * product(adjoint.noise, parts.noise);
  } else {
    by.noise = 2 * adjoint.noise.diagonal().cwiseProduct(parts.noise.col(0));
  }

  if (structure_.memory > 0) {
    const Index width = structure_.width;
    const Index size = layout_.chain.size();
    by.chain.readout = adjoint.readout.leftCols(width);
    for (Index at = 0; at < size; at += width) {
      by.chain.spins.emplace_back(adjoint.drift.block(at, at, width, width));
      if (at == 0) continue;
      by.chain.couplings.emplace_back(
          adjoint.drift.block(at - width, at, width, width) -
          adjoint.drift.block(at, at - width, width, width).transpose());
    }
    std::tie(by.chain.regime, by.chain.damping) =
        pull_back_damping(parts.chain.regime, stirred_share(structure_), parts.chain.damping,
                          layout_.chain, {size - width, size}, adjoint);
    by.chain.input = adjoint.input_matrix.topRows(size);
    by.chain.start_mean = adjoint.initial_mean.head(size);
  }

  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    const CycleParts& cycle = parts.cycles[c];
    const Range states = layout_.cycles[c];
    const auto [regime, by_damping] =
        pull_back_damping(cycle.regime, stirred_share(structure_),
                          scalar_of(cycle.damping) * Matrix::Identity(states.size(), states.size()),
                          states, states, adjoint);
    CycleParts own{one_by_one(0), one_by_one(by_damping.trace()), cycle.readout, regime};
    for (Index h = 0, at = states.begin; h < cycle.readout.cols(); ++h, at += 2) {
      own.frequency(0, 0) +=
          static_cast<double>(h + 1) * (adjoint.drift(at, at + 1) - adjoint.drift(at + 1, at));
      own.readout.col(h).head(channels) = adjoint.readout.col(at);
      own.readout.col(h).tail(channels) = adjoint.readout.col(at + 1);
    }
    by.cycles.push_back(std::move(own));
  }

  if (structure_.trend == Trend::none) return by;
  const Range levels{layout_.trend.begin, layout_.trend.begin + channels};
  by.walk = 2 * product(own_block(adjoint.diffusion, levels), parts.walk);
  if (structure_.trend == Trend::level) return by;
  const Range slopes{levels.end, layout_.trend.end};
  const Matrix by_slope = adjoint.drift.block(levels.begin, slopes.begin, channels, channels);
  if (structure_.trend == Trend::slope) {
    by.slope = by_slope.diagonal();
  } else {
    by.slope = by_slope;
    by.slope_damping = parts.slope_damping * (2 * own_block(adjoint.diffusion, slopes).trace() -
                                              own_block(adjoint.drift, slopes).trace());
  }
  return by;
}

double ModelFamily::prior(const Vector& parameters) const {
  ModelParts parts;
  Vector unused = Vector::Zero(parameter_count_);
  double cost = 0;
  for (const Binding& bound : bind(parts)) cost += bound.free.add_prior(parameters, unused);
  return cost;
}

double ModelFamily::loss(const SystemLikelihood& likelihood, const Vector& parameters,
                         Vector& gradient) const {
  const ModelParts parts = unpack(parameters);
  LinearSystem adjoint = LinearSystem::zero(layout_.states, size_.channels, size_.inputs);
  double total = likelihood(system(parts), &adjoint);
  if (!std::isfinite(total)) return HUGE_VAL;
  ModelParts by = pull_back(parts, adjoint);
  gradient.resize(parameter_count_);
  const std::vector<Binding> bindings = bind(by);
  for (const auto& [free, value] : bindings) free.pull_back(parameters, *value, gradient);
  for (const Binding& bound : bindings) total += bound.free.add_prior(parameters, gradient);
  return total;
}

Bfgs ModelFamily::minimizer(const Vector& start, double surprise, double tolerance) const {
  BfgsOptions options{.tolerance = tolerance,
                      .longest_step = 1.5,
                      .lower = Vector(parameter_count_),
                      .variances = Vector(parameter_count_)};
  ModelParts parts = unpack(start);
  for (const Binding& bound : bind(parts, surprise)) {
    bound.free.describe(start, options.lower, options.variances);
  }
  return Bfgs(start, std::move(options));
}

}  // namespace hsde
