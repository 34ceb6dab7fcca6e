#include <fmt/format.h>

#include <fmt/ranges.h>
#include "io/json_output.hpp"
#include "store/predictions.hpp"

namespace hsde {
namespace {

Json pairs_of(const std::vector<std::complex<double>>& values) {
  Json pairs = Json::array();
  for (const auto value : values) pairs.push_back({value.real(), value.imag()});
  return pairs;
}

Json json_of(const Turn& turn) {
  return {{"period", turn.period}, {"amplitude", turn.amplitude}};
}

void put_portrait(Json& json, const Portrait& portrait) {
  json["fixed_points"] = Json::array();
  for (const FixedPoint& point : portrait.fixed_points) {
    Json turns = Json::array();
    for (const Turn& turn : point.turns) turns.push_back(json_of(turn));
    json["fixed_points"].push_back({{"state", point.state},
                                    {"signal", point.signal},
                                    {"eigenvalues", pairs_of(point.eigenvalues)},
                                    {"turns", turns}});
  }
  json["cycles"] = Json::array();
  for (const LimitCycle& cycle : portrait.cycles) {
    Json entry = json_of(cycle);
    entry["multipliers"] = pairs_of(cycle.multipliers);
    entry["state"] = cycle.state;
    json["cycles"].push_back(entry);
  }
  json["lyapunov_exponent"] = portrait.lyapunov_exponent;
}

std::string first_numbers(const Numbers& numbers) {
  constexpr std::size_t most = 4;
  return fmt::format("{:.4g}{}",
                     fmt::join(std::span(numbers).first(std::min(most, numbers.size())), ", "),
                     numbers.size() > most ? ", ..." : "");
}

bool is_stable(const FixedPoint& point) {
  return point.eigenvalues[0].real() < 0;
}

bool is_stable(const LimitCycle& cycle) {
  return std::abs(cycle.multipliers[0]) < 1.001;
}

Json json_of(const Analysis& analysis) {
  Json json{{"channels", analysis.channels}};
  put_portrait(json, analysis);
  for (std::size_t n = 0; n < analysis.along.size(); ++n) {
    json["vary"]["input"] = analysis.input;
    Json step{{"value", analysis.values[n]}};
    put_portrait(step, analysis.along[n]);
    json["vary"]["steps"].push_back(step);
  }
  return json;
}

}  // namespace

std::string json_text(const Analysis& analysis) {
  return text_of(json_of(analysis));
}

void write_analysis(const OutputFolder& folder, const Fitted& fitted, const Analysis& analysis) {
  const Json json = of_fit(json_of(analysis), fitted.id);
  folder.write(analysis_files, fitted.id,
               [&] { write_json(folder.comm(), folder / analysis_files[0], json); });
}

std::string describe(const Analysis& analysis) {
  const auto stability = [](const auto& set) {
    return is_stable(set) ? "A stable" : "An unstable";
  };
  std::string text;
  for (const FixedPoint& point : analysis.fixed_points) {
    const std::complex<double> first = point.eigenvalues[0];
    text += fmt::format("{} fixed point at {}; its leading eigenvalue is {:.4g}{}.\n",
                        stability(point), first_numbers(point.signal), first.real(),
                        first.imag() > 0 ? fmt::format(" +- {:.4g}i", first.imag()) : "");
  }
  for (const LimitCycle& cycle : analysis.cycles) {
    text += fmt::format("{} cycle of period {:.5g}, with amplitudes {}.\n", stability(cycle),
                        cycle.period, first_numbers(cycle.amplitude));
  }
  if (text.empty()) text = "No fixed point or cycle was found near the data.\n";
  text += fmt::format("The largest Lyapunov exponent is {:.3g}.\n", analysis.lyapunov_exponent);
  if (analysis.along.empty()) return text;
  text += fmt::format("{:>12}{:>15}{:>10}{:>12}{:>12}\n", analysis.input, "fixed points", "stable",
                      "period", "exponent");
  for (std::size_t n = 0; n < analysis.along.size(); ++n) {
    const auto& [points, cycles, exponent] = analysis.along[n];
    text +=
        fmt::format("{:>12.4g}{:>15}{:>10}{:>12}{:>12.3g}\n", analysis.values[n], points.size(),
                    std::ranges::count_if(points, [](const FixedPoint& p) { return is_stable(p); }),
                    cycles.empty() ? "" : fmt::format("{:.5g}", cycles[0].period), exponent);
  }
  return text;
}

}  // namespace hsde
