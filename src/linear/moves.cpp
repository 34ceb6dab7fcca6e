#include "linear/moves.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {
namespace {

/// Unless the constraints ask for more.
constexpr Index widest_chain = 64, deepest_chain = 8, most_tone_states = 24;
/// Trends and correlated noise have D^2 / 2 parameters each.
constexpr Index most_coupled_channels = 16;
constexpr Index periodogram_channels = 8;
constexpr Index tone_sets = 3, restart_count = 10;

/// In cycles over the span.
double cycles_apart(double period, double other, double span) {
  return std::abs(span / period - span / other);
}

}  // namespace

bool same_structure(const Structure& a, const Structure& b, double span) {
  const auto alike = [&](const Cycle& x, const Cycle& y) {
    return x.harmonics == y.harmonics && x.exact == y.exact &&
           cycles_apart(x.period, y.period, span) < 0.5;
  };
  return a.memory == b.memory && (a.memory == 0 || a.width == b.width) && a.trend == b.trend &&
         a.correlated_noise == b.correlated_noise && a.regime == b.regime &&
         a.shared_start == b.shared_start && a.cycles.size() == b.cycles.size() &&
         std::ranges::all_of(a.cycles, [&](const Cycle& x) {
           return std::ranges::any_of(b.cycles, [&](const Cycle& y) { return alike(x, y); });
         });
}

Moves::Moves(std::span<const TrialRows> trials, const SampleSize& size,
             StructureConstraints constraints)
    : trials_(trials),
      size_(size),
      constraints_(std::move(constraints)),
      widest_(constraints_.width.value_or(
          std::min({size.channels, widest_chain, std::max(size.rows / 2, Index{1})}))),
      starts_(trials, size, std::max(widest_, periodogram_channels)) {
  if (constraints_.periods && (constraints_.periods->empty() || constraints_.harmonics)) return;
  std::vector<Matrix> series;
  for (const TrialRows& trial : trials) series.push_back(leading_components(tapered_values(trial)));
  periodogram_.emplace(trials, series, false);
}

Matrix Moves::leading_components(const Matrix& values) const {
  if (size_.channels <= periodogram_channels) return values;
  return product(values.array().isFinite().select(values, 0),
                 starts_.principal().axes.leftCols(periodogram_channels));
}

Structure Moves::constrained(Structure structure) const {
  const StructureConstraints& given = constraints_;
  // Inputs act on the chain.
  const Index least_memory = size_.inputs > 0 || given.width || given.shared_start.value_or(false);
  structure.memory =
      given.memory ? std::clamp(structure.memory, std::min(*given.memory, Index{1}), *given.memory)
                   : std::clamp(structure.memory, least_memory, deepest_chain);
  structure.width = given.width.value_or(std::clamp(structure.width, Index{1}, widest_));
  const bool coupled = size_.channels <= most_coupled_channels;
  structure.trend = given.trend.value_or(coupled ? structure.trend : Trend::none);
  structure.correlated_noise =
      given.correlated_noise.value_or(structure.correlated_noise && coupled && size_.channels > 1);
  if (given.periods && structure.cycles.empty()) {
    for (const double period : *given.periods) {
      Cycle cycle{period, 1, true};
      if (periodogram_)
        cycle.harmonics = std::min(periodogram_->more_harmonics(cycle), most_harmonics(period));
      structure.cycles.push_back(cycle);
    }
  }
  for (std::size_t c = 0; given.harmonics && c < structure.cycles.size(); ++c) {
    structure.cycles[c].harmonics = (*given.harmonics)[std::min(c, given.harmonics->size() - 1)];
  }
  structure.regime = given.regime.value_or(structure.regime);
  if (structure.memory == 0 && structure.cycles.empty()) structure.regime = Regime::steady;
  structure.shared_start = structure.memory > 0 &&
                           given.shared_start.value_or(structure.shared_start && size_.trials > 2);
  return structure;
}

std::vector<Trend> Moves::trends() const {
  if (constraints_.trend) return {*constraints_.trend};
  if (size_.channels > most_coupled_channels) return {Trend::none};
  return {Trend::none, Trend::level, Trend::slope, Trend::smooth};
}

bool Moves::cycles_repeat(const LinearCandidate& fitted) const {
  if (constraints_.periods) return true;
  const ModelParts parts = ModelFamily(fitted.structure, size_).unpack(fitted.parameters);
  return std::ranges::all_of(parts.cycles, [&](const CycleParts& cycle) {
    const double period = 2 * std::numbers::pi / cycle.frequency(0, 0);
    // The rate at which noise makes it lose its phase.
    const double stirred = std::min(cycle.regime.stir(0, 0) / cycle.regime.start(0, 0), 1.0);
    const double wander = std::pow(stirred * cycle.damping(0, 0), 2) / 2;
    const bool pure = wander * size_.span < 1e-3 && period < 2 * size_.span;
    return pure || (2 * period < size_.span && wander * period < 1);
  });
}

bool Moves::too_shallow(const Structure& structure) const {
  return structure.memory < constraints_.memory.value_or(0);
}

LinearCandidate Moves::deeper(const LinearCandidate& parent) const {
  Structure structure = parent.structure;
  ++structure.memory;
  return starts_.from_parent(constrained(structure), parent);
}

std::vector<LinearCandidate> Moves::afresh(const Structure& structure) const {
  std::vector<LinearCandidate> starts{starts_.from_data(structure, false)};
  if (auto pure = starts_.from_regression(structure)) starts.push_back(std::move(*pure));
  return starts;
}

std::vector<LinearCandidate> Moves::restarts(const LinearCandidate& fitted) const {
  const LinearCandidate fresh = starts_.from_data(fitted.structure, false);
  std::vector<LinearCandidate> starts;
  for (Index n = 0; n < restart_count; ++n)
    starts.push_back(starts_.scattered(n % 2 == 0 ? fresh : fitted, n));
  return starts;
}

std::vector<LinearCandidate> Moves::plain_seeds() const {
  std::vector<LinearCandidate> seeds;
  const auto add = [&](const Structure& wish, bool leading) {
    const Structure structure = constrained(wish);
    if (StateLayout(structure, size_.channels).states == 0) return;
    LinearCandidate seed = starts_.from_data(structure, leading);
    const auto repeats = [&](const LinearCandidate& other) {
      return same_structure(other.structure, structure, size_.span) &&
             other.parameters == seed.parameters;
    };
    if (std::ranges::none_of(seeds, repeats)) seeds.push_back(std::move(seed));
  };
  if (constraints_.periods) {
    if (auto pure = starts_.from_regression(constrained({.memory = 0, .width = widest_})))
      seeds.push_back(std::move(*pure));
  }
  for (Index width = widest_; width >= 1; width = width > 3 ? (width + 1) / 3 : 0) {
    add({.memory = 1, .width = width}, true);
  }
  for (const Trend trend : trends()) add({.memory = 0, .width = widest_, .trend = trend}, false);
  if (starts_.shows_growth()) add({.memory = 1, .width = widest_, .regime = Regime::growing}, true);
  if (constraints_.memory) {
    // Nothing else will vary the chain's start.
    for (const Trend trend : trends()) {
      for (const bool leading : {true, false}) add({*constraints_.memory, widest_, trend}, leading);
    }
  }
  return seeds;
}

void Moves::add_tone_seeds(std::vector<LinearCandidate>& seeds) const {
  for (const ToneSet& set :
       find_tones(starts_.runs(), starts_.principal(), most_tone_states, tone_sets)) {
    Structure structure{.memory = 0, .width = std::max(set.slow_modes, Index{1})};
    structure.memory = set.slow_modes > 0 ? 1 : 0;
    for (const Tone& tone : set.tones) {
      structure.cycles.push_back({2 * std::numbers::pi / tone.exponent.imag()});
    }

    seeds.push_back(starts_.from_tones(constrained(structure), set));
    // A mode that changes its size, in the strongest, by more than its errors account for.
    const double change = set.tones.front().exponent.real() * size_.span;
    const double wander =
        set.errors.norm() / set.tones.front().readout.norm() * std::sqrt(size_.span);
    if (std::abs(change) < wander || constraints_.regime) continue;
    structure.regime = change > 0 ? Regime::growing : Regime::transient;
    seeds.push_back(starts_.from_tones(constrained(structure), set));
  }
}

std::vector<LinearCandidate> Moves::cyclic_seeds() const {
  std::vector<LinearCandidate> seeds;
  if (constraints_.periods) return seeds;
  add_tone_seeds(seeds);
  for (const Cycle& peak : periodogram_->peaks({}, 1)) {
    for (const Trend trend : trends()) {
      if (trend == Trend::smooth && !constraints_.trend) continue;
      const Structure wish{trend == Trend::none ? 1 : 0, widest_, trend, {peak}};
      seeds.push_back(starts_.from_data(constrained(wish), false));
    }
  }
  return seeds;
}

std::optional<double> Moves::likely_period(double period) const {
  Numbers periods = constraints_.likely_periods;
  // Where whole numbers lie closer than the span resolves, being near one is no coincidence.
  if (period * period < 4 * size_.span) periods.push_back(std::max(std::round(period), 2.0));
  const auto near = std::ranges::find_if(
      periods, [&](double likely) { return cycles_apart(period, likely, size_.span) < 0.5; });
  return near == periods.end() ? std::nullopt : std::optional(*near);
}

void Moves::add_cycle_moves(const LinearCandidate& parent, KalmanLikelihood& likelihood,
                            std::vector<LinearCandidate>& moves) const {
  if (!periodogram_) return;
  const Structure& old = parent.structure;
  const auto add = [&](const std::vector<Cycle>& cycles, bool new_chain = false) {
    Structure structure = old;
    structure.cycles = cycles;
    if (new_chain && !constraints_.memory) structure.memory = 1;
    moves.push_back(starts_.from_parent(constrained(structure), parent, new_chain));
  };
  const ModelFamily family(old, size_);
  std::vector<Matrix> innovations =
      likelihood.innovations(family.system(family.unpack(parent.parameters)));
  for (Matrix& series : innovations) series = leading_components(series);
  const Periodogram unexplained(trials_, innovations, true);

  for (std::size_t c = 0; c < old.cycles.size(); ++c) {
    const Cycle& cycle = old.cycles[c];
    const auto change = [&](const Cycle& changed) {
      std::vector<Cycle> cycles = old.cycles;
      cycles[c] = changed;
      // A harmonic takes the place of a cycle at its frequency.
      std::erase_if(cycles, [&](const Cycle& other) {
        const double h = std::round(changed.period / other.period);
        return !constraints_.periods && h > cycle.harmonics && h <= changed.harmonics &&
               cycles_apart(changed.period / h, other.period, size_.span) < 1;
      });
      add(cycles);
    };
    if (const auto likely = likely_period(cycle.period); likely && !cycle.exact) {
      change({*likely, cycle.harmonics, true});
    }
    if (constraints_.harmonics) continue;
    for (const Index harmonics :
         {unexplained.more_harmonics(cycle), periodogram_->more_harmonics(cycle),
          cycle.harmonics + 1, cycle.harmonics - 1}) {
      if (harmonics < 1 || harmonics > most_harmonics(cycle.period)) continue;
      change({cycle.period, harmonics, cycle.exact});
    }
  }
  if (constraints_.periods) return;
  for (const Periodogram* source : {&unexplained, &*periodogram_}) {
    for (const Cycle& peak : source->peaks(old.cycles, 1)) {
      std::vector<Cycle> cycles = old.cycles;
      cycles.push_back(peak);
      add(cycles);
      // The chain may have been standing in for it.
      if (old.memory > 1) add(cycles, true);
    }
  }
  for (Index c = std::ssize(old.cycles) - 1; c >= 0; --c) {
    std::vector<Cycle> cycles = old.cycles;
    cycles.erase(cycles.begin() + c);
    add(cycles);
  }
}

std::vector<LinearCandidate> Moves::neighbours(const LinearCandidate& parent,
                                               KalmanLikelihood& likelihood) const {
  const Structure& old = parent.structure;
  std::vector<LinearCandidate> moves;
  const auto add = [&](const auto& edit) {
    Structure structure = old;
    edit(structure);
    structure = constrained(structure);
    if (same_structure(structure, old, size_.span)) return;
    const bool resized = structure.memory > 0 && structure.width != old.width;
    const bool alone = old.cycles.empty() && old.trend == Trend::none;
    moves.push_back(resized && alone ? starts_.from_data(structure, true)
                                     : starts_.from_parent(structure, parent));
  };
  if (!constraints_.memory) {
    add([](Structure& s) { ++s.memory; });
    add([](Structure& s) { --s.memory; });
  }
  for (const Trend trend : trends()) {
    add([&](Structure& s) { s.trend = trend; });
  }
  // A chain can stand in for a level that wanders.
  if (old.trend == Trend::level && old.memory == 0) {
    const Structure structure =
        constrained({1, widest_, Trend::none, old.cycles, old.correlated_noise});
    moves.push_back(starts_.from_parent(structure, parent));
  }
  add([](Structure& s) { s.correlated_noise = !s.correlated_noise; });
  add_cycle_moves(parent, likelihood, moves);
  if (old.memory > 0) {
    add([](Structure& s) { s.width += (s.width + 1) / 2; });
    add([](Structure& s) { s.width -= (s.width + 2) / 3; });
    add([](Structure& s) { s.width += s.width < 8 ? 1 : 0; });
    add([](Structure& s) { s.width -= s.width <= 8 ? 1 : 0; });
    add([](Structure& s) { s.shared_start = !s.shared_start; });
  }
  for (const Regime regime : {Regime::steady, Regime::transient, Regime::growing}) {
    add([&](Structure& s) { s.regime = regime; });
  }
  std::erase_if(moves, [&](const LinearCandidate& move) {
    return StateLayout(move.structure, size_.channels).states == 0;
  });
  return moves;
}

}  // namespace hsde
