#include "linear/structure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace hsde {
namespace {

std::string three_figures(double value) {
  if (value < 1e-3 || value >= 1e6) return fmt::format("{:.2e}", value);
  const int magnitude = static_cast<int>(std::floor(std::log10(value * 1.0005)));
  return fmt::format("{:.{}f}", value, std::max(0, 2 - magnitude));
}

std::string duration_in_words(double length, std::string_view unit) {
  if (unit.empty()) return three_figures(length);
  if (unit != "days") return fmt::format("{} {}", three_figures(length), unit);
  struct CalendarUnit {
    std::string_view name;
    double days, used_from;
  };
  constexpr std::array<CalendarUnit, 6> units{{{"years", 365.25, 700},
                                               {"months", 365.25 / 12, 85},
                                               {"weeks", 7, 42},
                                               {"days", 1, 2},
                                               {"hours", 1.0 / 24, 1.0 / 12},
                                               {"minutes", 1.0 / 1440, 1.0 / 720}}};
  for (const CalendarUnit& larger : units) {
    if (length < larger.used_from) continue;
    return fmt::format("{} {}", three_figures(length / larger.days), larger.name);
  }
  return three_figures(length * 86400) + " seconds";
}

std::string count_in_words(Index count, std::string_view noun) {
  constexpr std::array<std::string_view, 10> words{"no",   "one", "two",   "three", "four",
                                                   "five", "six", "seven", "eight", "nine"};
  const std::string number = count < 10 ? std::string(words[count]) : std::to_string(count);
  return fmt::format("{} {}{}", number, noun, count == 1 ? "" : "s");
}

std::string list_in_words(std::vector<std::string> items) {
  if (items.size() > 1) items.back().insert(0, "and ");
  return fmt::format("{}", fmt::join(items, items.size() > 2 ? ", " : " "));
}

}  // namespace

StructureConstraints constraints_of(const Structure& structure) {
  Numbers periods;
  std::vector<Index> harmonics;
  for (const Cycle& cycle : structure.cycles) {
    periods.push_back(cycle.period);
    harmonics.push_back(cycle.harmonics);
  }
  return {structure.memory,           structure.width,  structure.trend,       periods, harmonics,
          structure.correlated_noise, structure.regime, structure.shared_start};
}

StateLayout::StateLayout(const Structure& structure, Index channels) {
  const auto take = [&](Index count) {
    states += count;
    return Range{states - count, states};
  };
  chain = take(structure.memory * structure.width);
  for (const Cycle& cycle : structure.cycles) cycles.push_back(take(2 * cycle.harmonics));
  trend = take(channels * std::min(static_cast<Index>(structure.trend), Index{2}));
}

std::string short_name(const Structure& structure, Index channels, double gap) {
  constexpr std::array<std::string_view, 4> trends{"", "level", "slope", "smooth"};
  std::vector<std::string> terms;
  if (structure.trend != Trend::none) terms.emplace_back(trends[static_cast<int>(structure.trend)]);
  for (const Cycle& cycle : structure.cycles) {
    terms.push_back("cycle " + (cycle.exact ? fmt::format("{:.4g} (fixed)", cycle.period * gap)
                                            : three_figures(cycle.period * gap)));
    if (cycle.harmonics > 1) terms.back() += fmt::format(" x{}", cycle.harmonics);
  }
  if (structure.memory > 0) {
    terms.push_back(fmt::format("memory {}", structure.memory));
    if (structure.width != channels) terms.back() += fmt::format(" x{}", structure.width);
  }
  if (structure.regime == Regime::transient) terms.emplace_back("transient");
  if (structure.regime == Regime::growing) terms.emplace_back("growth");
  if (structure.shared_start) terms.emplace_back("shared start");
  if (structure.correlated_noise) terms.emplace_back("correlated noise");
  return fmt::format("{}", fmt::join(terms, " + "));
}

std::string plain_words(const Structure& structure, Index channels, double gap,
                        std::string_view unit) {
  constexpr std::array<std::string_view, 4> trends{"", "a wandering level", "a trend",
                                                   "a trend whose slope changes"};
  std::vector<std::string> terms;
  if (structure.trend != Trend::none) terms.emplace_back(trends[static_cast<int>(structure.trend)]);
  for (const Cycle& cycle : structure.cycles) {
    terms.push_back((unit.empty() ? "a cycle of period " : "a cycle of ") +
                    duration_in_words(cycle.period * gap, unit));
    if (cycle.harmonics > 1) terms.back() += fmt::format(" with {} harmonics", cycle.harmonics);
  }
  if (structure.memory > 0) {
    terms.push_back(count_in_words(structure.memory, "level") + " of memory");
    if (structure.width != channels) {
      terms.back() += " in " + count_in_words(structure.width, "state");
      if (structure.memory > 1) terms.back() += " each";
    }
  }
  if (structure.regime == Regime::transient) terms.emplace_back("a transient at the start");
  if (structure.regime == Regime::growing) terms.emplace_back("growth");
  if (structure.shared_start) terms.emplace_back("a start that the trials share");
  if (structure.correlated_noise) terms.emplace_back("noise that the channels share");
  return list_in_words(std::move(terms));
}

}  // namespace hsde
