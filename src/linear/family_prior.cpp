#include <algorithm>
#include <cmath>

#include "linear/family.hpp"

// Which matrices of a Structure are free, in the order of its parameters, and their priors.

namespace hsde {
namespace {

/// The fields of FreeMatrix of the same names.
struct ScalePrior {
  double typical = 1, pull = 0.25;
};
constexpr ScalePrior usual_prior, noise_prior{1, 0.5}, frequency_prior{1, 0};
constexpr ScalePrior slope_damping_prior{0.5, 0.25};
constexpr ScalePrior start_prior{3, 0.1}, stir_prior{1, 0.1};

/// A slow chain may well be larger than the part of it that was seen. But each coupling of a state
/// tugs at its size, and so is answered by a pull to the data's, as under Wishart's prior.
ScalePrior chain_readout_prior(Index couplings) {
  constexpr ScalePrior alone{3, 0.5};
  const auto more = static_cast<double>(couplings);
  const double pull = alone.pull + more;
  return {std::sqrt(pull / (alone.pull / std::pow(alone.typical, 2) + more)), pull};
}

/// Likewise, with the information of one row.
struct CouplingPrior {
  double sparsity = 0, information = 0;
};
constexpr CouplingPrior readout_coupling{1.5, 0.2}, spin_coupling{1, 30},
    damping_coupling{1.5, 0.3};
/// By Girsanov's theorem, a row tells a rate to within the noise of the state that it drives.
constexpr CouplingPrior stirred_spin_coupling{1, 1};

/// Makes free matrices, with guesses at their posterior variances from the size of the sample.
struct FreeMatrixMaker {
  /// Of a parameter that each row informs on the scale of the data, and of the errors.
  [[nodiscard]] double loose() const { return 4 / rows; }
  [[nodiscard]] double tight() const { return surprise * surprise / rows; }

  [[nodiscard]] FreeMatrix scaled(MatrixForm form, Index height, Index cols,
                                  ScalePrior prior) const {
    return {.form = form,
            .rows = height,
            .cols = cols,
            .typical = prior.typical,
            .pull = prior.pull,
            .least = 1e-9,
            .spread = 2,
            .scale_variance = loose(),
            .entry_variance = form == MatrixForm::columns ? tight() : 1 / rows};
  }
  /// The same, for scales that a whole trial shows only a few times.
  [[nodiscard]] FreeMatrix seldom_seen(MatrixForm form, Index height, Index cols,
                                       ScalePrior prior) const {
    FreeMatrix free = scaled(form, height, cols, prior);
    free.scale_variance = std::max(free.scale_variance, 0.1);
    return free;
  }
  [[nodiscard]] FreeMatrix sparse(FreeMatrix free, CouplingPrior prior) const {
    free.sparsity = prior.sparsity;
    free.information = prior.information * rows;
    return free;
  }

  double rows = 1, surprise = 1;
};

FreeMatrix plain_matrix(Index rows, Index cols, double variance) {
  return {.rows = rows, .cols = cols, .spread = 3, .entry_variance = variance};
}

}  // namespace

// Inputs and a shared start also move the chain away from the law that its noise alone would give.
bool ModelFamily::chain_is_rescaled() const {
  return structure_.regime != Regime::steady || structure_.shared_start || size_.inputs > 0;
}

std::vector<ModelFamily::Binding> ModelFamily::bind(ModelParts& parts, double surprise) const {
  using enum MatrixForm;
  const Index channels = size_.channels;
  const FreeMatrixMaker make{std::max(static_cast<double>(size_.values) / channels, 1.0), surprise};

  std::vector<Binding> bindings;
  const auto add = [&](Matrix& value, FreeMatrix free) {
    free.begin = bindings.empty() ? 0 : bindings.back().free.begin + bindings.back().free.size();
    bindings.push_back({free, &value});
  };
  const auto add_regime = [&](RegimeParts& regime) {
    add(regime.start, make.seldom_seen(scales, 1, 1, start_prior));
    add(regime.stir, make.scaled(scales, 1, 1, stir_prior));
    if (structure_.regime != Regime::growing) return;
    FreeMatrix growth = make.scaled(scales, 1, 1, {4 / size_.span, 0.1});
    growth.scale_variance = make.tight();
    add(regime.growth, growth);
  };

  if (structure_.trend == Trend::none) {
    add(parts.offset,
        plain_matrix(channels, 1, structure_.memory > 0 ? make.loose() : make.tight()));
  }
  FreeMatrix noise = structure_.correlated_noise
                         ? make.scaled(triangle, channels, channels, noise_prior)
                         : make.scaled(scales, channels, 1, noise_prior);
  // A few rows may lie on a line by chance. Many cannot, and then only rounding limits precision.
  noise.least = std::max(std::exp(-make.rows / 2), 1e-6);
  add(parts.noise, noise);

  if (structure_.memory > 0) {
    ChainParts& chain = parts.chain;
    const Index width = structure_.width;
    const Index states = layout_.chain.size();
    chain.spins.resize(structure_.memory);
    chain.couplings.resize(structure_.memory - 1);
    const MatrixForm form = width == channels ? triangle : columns;
    const ScalePrior size = chain_readout_prior(form == triangle ? width - 1 : 0);
    add(chain.readout, make.sparse(make.scaled(form, channels, width, size), readout_coupling));
    const FreeMatrix spin{
        .form = skew, .rows = width, .cols = width, .entry_variance = make.tight()};
    for (Matrix& own : chain.spins)
      add(own,
          make.sparse(spin, &own == &chain.spins.back() ? stirred_spin_coupling : spin_coupling));
    const std::size_t last_spin = bindings.size() - 1;
    const FreeMatrix rates = make.scaled(triangle, width, width, usual_prior);
    for (Matrix& coupling : chain.couplings) add(coupling, rates);
    add(chain.damping, make.sparse(rates, damping_coupling));
    bindings[last_spin].free.noise_begin = bindings.back().free.begin;
    if (size_.inputs > 0) add(chain.input, plain_matrix(states, size_.inputs, make.tight()));
    if (structure_.shared_start) add(chain.start_mean, plain_matrix(states, 1, 1.0 / size_.trials));
    if (chain_is_rescaled()) add_regime(chain.regime);
  }

  parts.cycles.resize(structure_.cycles.size());
  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    const Cycle& cycle = structure_.cycles[c];
    CycleParts& own = parts.cycles[c];
    if (!cycle.exact) {
      // A frequency is blurred by the errors, and by the phase's own wandering.
      const double wandering = own.damping.size() > 0 ? own.damping(0, 0) * cycle.period / 9 : 0;
      FreeMatrix frequency = make.scaled(scales, 1, 1, frequency_prior);
      frequency.scale_variance =
          make.tight() * std::pow(cycle.period / size_.span, 2) + wandering * wandering / make.rows;
      add(own.frequency, frequency);
    }
    add(own.damping, make.seldom_seen(scales, 1, 1, usual_prior));
    add(own.readout,
        make.seldom_seen(columns, 2 * channels, cycle.harmonics, {std::sqrt(channels)}));
    if (structure_.regime != Regime::steady) add_regime(own.regime);
  }

  if (structure_.trend == Trend::none) return bindings;
  add(parts.walk, make.scaled(triangle, channels, channels, usual_prior));
  if (structure_.trend == Trend::slope) {
    add(parts.slope, make.seldom_seen(scales, channels, 1, usual_prior));
  } else if (structure_.trend == Trend::smooth) {
    add(parts.slope, make.seldom_seen(triangle, channels, channels, usual_prior));
    add(parts.slope_damping, make.seldom_seen(scales, 1, 1, slope_damping_prior));
  }
  return bindings;
}

}  // namespace hsde
