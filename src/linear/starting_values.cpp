#include "linear/starting_values.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "linear/periodogram.hpp"

namespace hsde {
namespace {

constexpr double least_error = 1e-7;

/// Of the channels that vary.
double typical_error(const Vector& errors) {
  double logs = 0, count = 0;
  for (const double error : errors) {
    if (error <= 3 * least_error) continue;
    logs += std::log(error);
    ++count;
  }
  return count > 0 ? std::exp(logs / count) : least_error;
}

/// Adds a last level so fast that it acts as the noise and damping that it replaces.
void deepen_chain(ChainParts& chain) {
  constexpr double rate = 1;
  const Index width = chain.damping.rows();
  chain.couplings.emplace_back(chain.damping * std::sqrt(rate / 2));
  chain.spins.emplace_back(Matrix::Zero(width, width));
  chain.damping = std::sqrt(2 * rate) * Matrix::Identity(width, width);
}

/// Replaces the last level by the noise and damping that it amounts to.
void shorten_chain(ChainParts& chain) {
  const Matrix passed = product(chain.couplings.back(), lower_inverse(chain.damping).transpose());
  const Matrix damping = 2 * covariance_root(product(passed, passed.transpose()));
  chain.damping = damping * std::min(1.0, 2 / damping.diagonal().maxCoeff());
  chain.couplings.pop_back();
  chain.spins.pop_back();
}

/// Keeps what fits, and fills the rest with zeros.
void resize_with_zeros(Matrix& matrix, Index rows, Index cols) {
  matrix.conservativeResizeLike(Matrix::Zero(rows, cols));
}

double fastest_expansion(const Matrix& drift) {
  return principal_axes((drift + drift.transpose()) / 2).variances(0);
}

/// The chain of one level whose transition is that of least squares.
ChainParts leading_chain(const OneStepFit& fit) {
  ChainParts chain;
  chain.readout = fit.readout;
  chain.spins = {(fit.drift - fit.drift.transpose()) / 2};
  // The residual tells a faint diffusion better than the drift's symmetric part does.
  chain.damping = fit.residual;
  return chain;
}

}  // namespace

StartingValues::StartingValues(std::span<const TrialRows> trials, const SampleSize& size,
                               Index widest)
    : trials_(trials),
      size_(size),
      runs_(even_runs(trials)),
      principal_(leading_axes(runs_, std::min(widest, size.channels))),
      one_step_(fit_one_step(runs_, principal_, std::min(widest, size.channels))) {
  one_step_.errors = one_step_.errors.cwiseMax(least_error);
}

// Lower triangular [D, D], with the correlations of the errors of least squares.
Matrix StartingValues::error_factor(const Vector& errors) const {
  if (one_step_.readout.cols() < size_.channels) return errors.asDiagonal();
  return errors.cwiseQuotient(one_step_.errors).asDiagonal() *
         product(one_step_.readout, one_step_.residual);
}

bool StartingValues::shows_growth() const {
  return fastest_expansion(one_step_.drift) * size_.span > 0.5;
}

ChainParts StartingValues::brief_chain(Index width, const Vector& errors) const {
  ChainParts chain;
  if (width == size_.channels) {
    chain.readout = error_factor(errors);
  } else {
    chain.readout = errors.asDiagonal() * principal_.axes;
    resize_with_zeros(chain.readout, size_.channels, width);
  }
  chain.spins = {Matrix::Zero(width, width)};
  chain.damping = 0.8 * Matrix::Identity(width, width);
  return chain;
}

ModelParts StartingValues::fresh_parts(const Structure& structure, const Vector& errors) const {
  ModelParts parts;
  parts.offset = Matrix::Zero(size_.channels, 1);
  parts.noise = 0.5 * (structure.correlated_noise ? error_factor(errors) : Matrix(errors));
  if (structure.memory > 0) parts.chain = brief_chain(structure.width, errors);
  for (const Cycle& cycle : structure.cycles) {
    const double frequency = 2 * std::numbers::pi / cycle.period;
    CycleParts own{
        Matrix::Constant(1, 1, frequency), {}, Matrix(2 * size_.channels, cycle.harmonics)};
    for (Index h = 0; h < cycle.harmonics; ++h) {
      own.readout.col(h) = fourier_readout(trials_, static_cast<double>(h + 1) * frequency);
    }
    // It stays in phase for about a trial, unless it is far larger than the errors.
    const double damping = std::min(std::sqrt(1 / size_.span), errors.norm() / own.readout.norm());
    own.damping = Matrix::Constant(1, 1, damping);
    parts.cycles.push_back(std::move(own));
  }
  if (structure.trend == Trend::none) return parts;
  const Matrix factor = error_factor(errors);
  parts.walk = (structure.memory > 0 ? 0.3 : 0.6) * factor;
  const Vector slopes = (errors * 1e4).cwiseMin(2 / size_.span);
  if (structure.trend == Trend::slope) parts.slope = slopes;
  if (structure.trend == Trend::smooth) {
    parts.slope = error_factor(slopes + 0.3 * errors);
    parts.slope_damping = Matrix::Constant(1, 1, 0.3);
  }
  return parts;
}

LinearCandidate StartingValues::packed(const Structure& structure, ModelParts parts,
                                       const Vector& errors) const {
  if (structure.memory > 0) {
    ChainParts& chain = parts.chain;
    while (std::ssize(chain.spins) < structure.memory) deepen_chain(chain);
    while (std::ssize(chain.spins) > structure.memory) shorten_chain(chain);
    resize_with_zeros(chain.input, structure.memory * structure.width, size_.inputs);
    resize_with_zeros(chain.start_mean, structure.memory * structure.width, 1);
  }
  const auto seed_growth = [&](RegimeParts& regime) {
    if (regime.growth(0, 0) == 0) regime.growth(0, 0) = 1 / size_.span;
  };
  seed_growth(parts.chain.regime);
  for (CycleParts& cycle : parts.cycles) seed_growth(cycle.regime);
  return {.structure = structure,
          .parameters = ModelFamily(structure, size_).pack(std::move(parts)),
          .surprise = typical_error(errors)};
}

LinearCandidate StartingValues::from_data(const Structure& structure, bool leading) const {
  if (!leading || structure.memory == 0) {
    return packed(structure, fresh_parts(structure, one_step_.errors), one_step_.errors);
  }
  const OneStepFit fit = fit_one_step(runs_, principal_, structure.width);
  const Vector errors = fit.errors.cwiseMax(least_error);
  ModelParts parts = fresh_parts(structure, errors);
  parts.chain = leading_chain(fit);
  if (structure.regime == Regime::growing) {
    parts.chain.regime.growth(0, 0) = std::max(fastest_expansion(fit.drift), 0.0);
  }
  if (!structure.correlated_noise) parts.noise = fit.unexplained.cwiseMax(0.5 * errors);
  return packed(structure, std::move(parts), errors);
}

LinearCandidate StartingValues::from_parent(const Structure& structure,
                                            const LinearCandidate& parent, bool new_chain) const {
  const Structure& old = parent.structure;
  const ModelParts kept = ModelFamily(old, size_).unpack(parent.parameters);
  const Vector errors =
      one_step_.errors * std::min(parent.surprise / typical_error(one_step_.errors), 1.0);
  ModelParts parts = fresh_parts(structure, errors);
  if (old.trend == Trend::none) parts.offset = kept.offset;
  // Without one of its blocks, the parent's noise may be far too small to start from.
  const bool shrinks =
      StateLayout(structure, size_.channels).states < StateLayout(old, size_.channels).states;
  if (old.correlated_noise == structure.correlated_noise && !shrinks) parts.noise = kept.noise;
  if (!new_chain && old.memory > 0 && old.width == structure.width) parts.chain = kept.chain;
  if (old.trend != Trend::none && !new_chain) parts.walk = kept.walk;
  if (old.trend == structure.trend) {
    parts.slope = kept.slope;
    parts.slope_damping = kept.slope_damping;
  }
  for (CycleParts& cycle : parts.cycles) {
    const auto distance = [&](const CycleParts& other) {
      return std::abs(other.frequency(0, 0) - cycle.frequency(0, 0));
    };
    const auto nearest = std::ranges::min_element(kept.cycles, {}, distance);
    if (nearest == kept.cycles.end() || distance(*nearest) * size_.span > 4) continue;
    const Index shared = std::min(cycle.readout.cols(), nearest->readout.cols());
    cycle.readout.leftCols(shared) = nearest->readout.leftCols(shared);
    cycle.damping = nearest->damping;
    cycle.regime = nearest->regime;
  }
  return packed(structure, std::move(parts), errors);
}

LinearCandidate StartingValues::scattered(LinearCandidate start, Index number) const {
  const ModelFamily family(start.structure, size_);
  ModelParts parts = family.unpack(start.parameters);
  Index draws = 0;
  const auto scatter = [&](Matrix& matrix, double reach) {
    matrix *= std::exp(reach * (2 * uniform(0, Purpose::initial_state, number, draws++) - 1));
  };
  for (Matrix* size : {&parts.noise, &parts.chain.readout, &parts.walk, &parts.slope})
    scatter(*size, 2);
  for (Matrix& coupling : parts.chain.couplings) scatter(coupling, 1.5);
  scatter(parts.chain.damping, 1);
  scatter(parts.slope_damping, 1);
  for (CycleParts& cycle : parts.cycles) scatter(cycle.damping, 2);
  start.parameters = family.pack(std::move(parts));
  return start;
}

std::optional<LinearCandidate> StartingValues::from_regression(const Structure& structure) const {
  Numbers frequencies;
  for (const Cycle& cycle : structure.cycles) {
    for (Index h = 1; h <= cycle.harmonics; ++h) {
      frequencies.push_back(2 * std::numbers::pi * static_cast<double>(h) / cycle.period);
    }
  }
  const auto set = frequencies.empty() ? std::nullopt : regress_on_tones(trials_, frequencies);
  if (!set) return {};
  const Vector errors = set->errors.cwiseMin(one_step_.errors).cwiseMax(least_error);
  ModelParts parts = fresh_parts(structure, errors);
  parts.offset = set->offset;
  auto tone = set->tones.begin();
  for (CycleParts& cycle : parts.cycles) {
    for (auto readout : cycle.readout.colwise()) readout = (tone++)->readout;
    cycle.damping *= 0.1;
  }
  return packed(structure, std::move(parts), errors);
}

LinearCandidate StartingValues::from_tones(const Structure& structure, const ToneSet& set) const {
  const Vector errors = set.errors.cwiseMax(least_error);
  ModelParts parts = fresh_parts(structure, errors);
  parts.offset = set.offset;
  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    const Tone& tone = set.tones[c];
    CycleParts& cycle = parts.cycles[c];
    cycle.readout.col(0) = tone.readout;
    const double decay = -tone.exponent.real();
    const double faint = 0.3 * errors.norm() / tone.readout.norm();
    cycle.damping(0, 0) = std::max(std::sqrt(std::max(2 * decay, 0.0)), std::min(faint, 0.1));
    if (structure.regime == Regime::steady) continue;
    cycle.regime.stir(0, 0) = std::min(faint / cycle.damping(0, 0), 1.0);
    if (structure.regime != Regime::growing) continue;
    cycle.regime.growth(0, 0) = std::max(std::pow(cycle.damping(0, 0), 2) / 2 - decay, 1e-9);
  }
  return packed(structure, std::move(parts), errors);
}

}  // namespace hsde
