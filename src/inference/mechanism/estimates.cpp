#include "inference/mechanism/estimates.hpp"

#include <fmt/ranges.h>

#include "io/csv_output.hpp"

namespace hsde {
namespace {

constexpr double interval_reach = 1.959964;
/// A standard deviation of a coordinate: a factor of 20 either way, or as much on another scale.
constexpr double undetermined = 3;

struct Interval {
  std::string name;
  double estimate, low, high;
  double sd;  // of its coordinate
  bool fixed = false;
};

std::vector<Interval> shared_intervals(const Model& model) {
  const Mechanism& mechanism = *model.mechanism;
  const View<const double> coordinates = model.parameters[mechanism.slot],
                           sds = model.parameters[mechanism.sd];
  std::vector<Interval> intervals;
  const auto add = [&](const std::string& name, Index n, bool fixed, auto value_at) {
    const double reach = fixed || sds(n) > 0 ? interval_reach * sds(n) : NAN;
    intervals.push_back({name, value_at(0.0), value_at(-reach), value_at(reach), sds(n), fixed});
  };
  Index spread = std::ssize(mechanism.values);
  for (Index p = 0; const Unknown& unknown : mechanism.system->unknowns) {
    const double u = coordinates(p);
    add(unknown.text, p++, unknown.fixed, [&](double move) {
      return unknown.is_bounded() ? unknown.value(u + move) : unknown.value(u, move * std::cosh(u));
    });
    if (!unknown.by_trial) continue;
    add("sd(" + unknown.text + ")", spread, false,
        [&](double move) { return mechanism.spread_of(unknown, coordinates(spread) + move); });
    ++spread;
  }
  return intervals;
}

std::string estimate_line(const std::string& name, const std::string& trial, double estimate,
                          double low, double high) {
  const auto cell = [](double value) { return std::isnan(value) ? "" : fmt::to_string(value); };
  return fmt::format("{},{},{},{},{}\n", csv_field(name), trial, estimate, cell(low), cell(high));
}

}  // namespace

std::string shared_estimate_lines(const Model& model) {
  std::string lines;
  for (const Interval& one : shared_intervals(model))
    lines += estimate_line(one.name, "", one.estimate, one.low, one.high);
  return lines;
}

std::string trial_estimate_lines(const Model& model, const PosteriorTable& table,
                                 const std::vector<std::string>& trial_ids) {
  const Mechanism& mechanism = *model.mechanism;
  const View<const double> coordinates = model.parameters[mechanism.slot];
  std::string lines;
  for (Index row = 0; row < table.rows(); ++row) {
    if (row > 0 && table.trial[row] == table.trial[row - 1]) continue;
    for (Index p = 0, effect = 0; p < std::ssize(mechanism.values); ++p) {
      const Unknown& unknown = mechanism.system->unknowns[p];
      if (!unknown.by_trial) continue;
      const double spread =
          Mechanism::first_spread * std::exp(coordinates(std::ssize(mechanism.values) + effect));
      const Index cell = row * model.dim() + mechanism.states() + effect++;
      const auto value_at = [&](double z) {
        return unknown.value(coordinates(p),
                             spread * (table.state_mean[cell] + z * table.state_sd[cell]));
      };
      lines += estimate_line(unknown.text, csv_field(trial_ids[table.trial[row]]), value_at(0),
                             value_at(-interval_reach), value_at(interval_reach));
    }
  }
  return lines;
}

std::string describe_estimates(const Model& model, std::string_view equations) {
  const std::vector<Interval> intervals = shared_intervals(model);
  std::size_t width = 9;
  for (const Interval& one : intervals) width = std::max(width, one.name.size());
  std::string text =
      fmt::format("{}{}\n{:{}} {:>11}  95% interval\n", equations,
                  equations.ends_with('\n') ? "" : "\n", "parameter", width, "estimate");
  for (const Interval& one : intervals) {
    text +=
        fmt::format("{:{}} {:>11.4g}  {}\n", one.name, width, one.estimate,
                    one.fixed               ? "fixed"
                    : one.sd == 0           ? ""
                    : one.sd > undetermined ? "not determined"
                                            : fmt::format("{:.4g} to {:.4g}", one.low, one.high));
  }
  return text;
}

void review_estimates(const Model& model, const Notify& notify) {
  std::vector<std::string> names;
  for (const Interval& one : shared_intervals(model)) {
    if (one.sd > undetermined) names.push_back(one.name);
  }
  if (names.empty()) return;
  notify(fmt::format(
      "The data do not determine {}: they fit as well with other values, or at a bound. "
      "Fix {} by model.fixed, or simplify the equations.",
      fmt::join(names, ", "), names.size() > 1 ? "one" : "it"));
}

}  // namespace hsde
