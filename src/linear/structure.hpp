#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/index.hpp"
#include "hsde/options.hpp"

namespace hsde {

/// Around a constant; a level that walks; that with a constant slope; or with a slope that walks.
enum class Trend { none, level, slope, smooth };

/// Whether the chain and the cycles keep their size, start far from their stationary law, or grow.
enum class Regime { steady, transient, growing };

/// A damped rotation and its harmonics, which share its frequency and damping.
struct Cycle {
  double period = 0;  // in typical gaps
  Index harmonics = 1;
  bool exact = false;  // the period is not a parameter
};

/// The blocks whose sum is a linear model (docs/linear_search.md).
struct Structure {
  Index memory = 1;  // levels of the chain; may be 0
  Index width = 1;   // states a level
  Trend trend = Trend::none;
  std::vector<Cycle> cycles{};
  bool correlated_noise = false;
  Regime regime = Regime::steady;
  bool shared_start = false;  // the trials' chains start around a learned mean
};

/// What is set is not searched.
struct StructureConstraints {
  std::optional<Index> memory{}, width{};
  std::optional<Trend> trend{};
  std::optional<Numbers> periods{};               // in typical gaps; kept as they are
  std::optional<std::vector<Index>> harmonics{};  // one for each period, or one for all cycles
  std::optional<bool> correlated_noise{};
  std::optional<Regime> regime{};
  std::optional<bool> shared_start{};
  /// No constraint: periods of the calendar, which a fitted period near one is tried as. Whole
  /// numbers of gaps always are.
  Numbers likely_periods{};
};

/// The constraints that leave only `structure`.
[[nodiscard]] StructureConstraints constraints_of(const Structure& structure);

/// Where each block's states are.
struct StateLayout {
  StateLayout(const Structure& structure, Index channels);

  Range chain;                // level by level; the read-out sees the first
  std::vector<Range> cycles;  // two states a harmonic
  Range trend;                // a level for each channel, then a slope for each
  Index states = 0;
};

/// For a table: "slope + cycle 12.0 x4 + memory 1". A typical gap lasts `gap` units of time.
[[nodiscard]] std::string short_name(const Structure& structure, Index channels, double gap = 1);

/// "a trend, a cycle of 12.0 months with 4 harmonics, and one level of memory". `unit` is the
/// plural name of the unit of time, or empty; "days" become hours to years where that reads better.
[[nodiscard]] std::string plain_words(const Structure& structure, Index channels, double gap,
                                      std::string_view unit);

/// Lists a Structure's fields for linear/saved_numbers.hpp.
template <class SomeStructure, class Archive>
void structure_fields(SomeStructure& structure, Archive& archive) {
  archive(structure.memory, structure.width, structure.trend, structure.correlated_noise,
          structure.regime, structure.shared_start);
  archive.length(structure.cycles);
  for (auto& cycle : structure.cycles) archive(cycle.period, cycle.harmonics, cycle.exact);
}

}  // namespace hsde
