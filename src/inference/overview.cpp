#include "inference/overview.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <numbers>
#include "data/dates.hpp"
#include "deck/deck.hpp"
#include "inference/count_review.hpp"
#include "linalg/spectrum.hpp"
#include "parallel/memory.hpp"

namespace hsde {
namespace {

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// The first few names, and the last.
std::string listed(std::vector<std::string> names) {
  constexpr std::size_t most = 8;
  if (names.size() > most) {
    names.erase(names.begin() + most - 1, names.end() - 1);
    names[most - 2] = "...";
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Without the last digits, which in the middle of a bin are those of rounding.
std::string rounded_time(double time, bool dated) {
  return dated ? format_time(time, dated) : fmt::format("{:.14g}", time);
}

std::string describe_times(const TrialTimes& trial_times, const Timeline& timeline) {
  const bool dated = timeline.dated;
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  double shortest = HUGE_VAL;
  double longest = 0;
  for (const Range rows : trial_times.trials) {
    first = std::min(first, trial_times.time[rows.begin]);
    last = std::max(last, trial_times.time[rows.end - 1]);
    for (Index row = rows.begin + 1; row < rows.end; ++row) {
      shortest = std::min(shortest, trial_times.time[row] - trial_times.time[row - 1]);
      longest = std::max(longest, trial_times.time[row] - trial_times.time[row - 1]);
    }
  }
  const char* unit = dated ? " days" : "";
  return fmt::format("time          {} to {}, a span of {:g}{}\n", rounded_time(first, dated),
                     rounded_time(last, dated), last - first, unit) +
         (shortest > longest ? "gaps          none\n"
                             : fmt::format("gaps          typically {:g}{}, from {:g} to {:g}\n",
                                           typical_gap(timeline), unit, shortest, longest));
}

/// Each input, with the span over which any trial knows it.
std::string describe_inputs(const Inputs& inputs, bool dated) {
  std::vector<std::string> spans;
  for (Index u = 0; u < inputs.size(); ++u) {
    double first = HUGE_VAL;
    double last = -HUGE_VAL;
    for (const Signal& signal : inputs.signals[u]) {
      if (signal.time.empty()) continue;
      first = std::min(first, signal.time.front());
      last = std::max(last, signal.time.back());
    }
    spans.push_back(inputs.signals[u].size() > 1 && inputs.is_constant(u)
                        ? inputs.names[u] + " (constant in each trial)"
                        : fmt::format("{} ({} to {})", inputs.names[u], format_time(first, dated),
                                      format_time(last, dated)));
  }
  return fmt::format("{}, {}: {}", inputs.size(), inputs.held ? "held" : "interpolated",
                     listed(spans));
}

std::string describe_exposure(const std::vector<double>& exposure) {
  const auto [least, greatest] = std::ranges::minmax(exposure);
  return fmt::format("from {:g} to {:g} a row, {:g} in all", least, greatest,
                     std::accumulate(exposure.begin(), exposure.end(), 0.0));
}

std::string_view segment_noun(const Problem& problem) {
  return problem.plan.elements() == nullptr ? "trial" : "element";
}

}  // namespace

std::string describe_laws(const ModelOptions& model) {
  const ObservationOptions& law = model.observation;
  std::string words = law.kind == "poisson"             ? ", seen through Poisson counts"
                      : law.kind == "negative_binomial" ? ", seen through negative binomial counts"
                      : law.kind == "binomial"          ? ", seen through binomial counts"
                      : law.kind == "student_t"         ? ", with heavy-tailed noise"
                                                        : "";
  if (law.readout == "neural") words += ", read out by a network";
  if (law.log_scale && !law.log_scale->empty())
    words += fmt::format(", on a log scale for {}", listed(*law.log_scale));
  return words +
         (model.diffusion.kind == "neural" ? ", with a diffusion that depends on the state" : "");
}

std::string describe_model(const Plan& plan) {
  if (const auto& system = plan.model.equations) {
    return fmt::format("your equations, in {}{}", counted(std::ssize(system->states), "state"),
                       system->effects() > 0
                           ? ", with " + counted(system->effects(), "parameter") + " by trial"
                           : "");
  }
  constexpr std::array drifts{"a linear drift",           "a plain network",
                              "a neural drift",           "a polynomial drift",
                              "a Gaussian-process drift", "a drift of your own"};
  static_assert(drifts.size() == std::variant_size_v<DriftSpec>);
  return fmt::format("{} in {}{}", drifts.at(plan.model.drift.index()),
                     counted(plan.model.dim, "state"), describe_laws(plan.recipe.deck.model));
}

std::string describe_plan(const Training& training, bool provisional) {
  const Problem& problem = training.problem;
  const Dataset& data = *problem.data;
  const TrialTimes& trial_times = problem.trial_times;
  const Index rows = problem.rows();
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:14}{}\n", label, value);
  };
  line("trials", fmt::format("{}: {}", trial_times.ids.size(), listed(trial_times.ids)));
  line("channels", fmt::format("{}: {}", data.channels().size(), listed(data.channels())));
  line("observations",
       fmt::format("{}, with {} missing; {} more held out; rows without a value do not count", rows,
                   counted(rows * problem.model->channels() - problem.values, "cell"),
                   std::ssize(trial_times.time) - rows));
  text += describe_times(trial_times, data.timeline());
  if (!data.timeline().exposure.empty())
    line("exposure", describe_exposure(data.timeline().exposure));
  if (data.inputs().size() > 0)
    line("inputs", describe_inputs(data.inputs(), data.timeline().dated));
  if (provisional) {
    line("model", "to be chosen by the data");
    return text;
  }
  line("parameters",
       fmt::format("{} shared, and {} in control points", problem.model->parameters.learned_count(),
                   problem.point_numbers()));
  line("work",
       !problem.posterior
           ? fmt::format("the {} filter, on {}", problem.plan.model.exact ? "Kalman" : "Gaussian",
                         counted(problem.comm().size(), "rank"))
           : fmt::format("{}, {} a step, on {}", counted(problem.segments(), segment_noun(problem)),
                         counted(training.samples_per_step(), "sample"),
                         counted(problem.comm().size(), "rank")));
  line("memory",
       fmt::format("about {} per rank, beyond that of the libraries", format_bytes(problem.bytes)));
  return text;
}

std::string describe_deck(const Training& training, bool provisional) {
  return provisional ? "# The deck\n" + write_deck(training.problem.plan.recipe.given)
                     : "# The deck, with its defaults\n" + write_deck(training.recipe().deck);
}

void review_plan(const Problem& problem, const Notify& notify) {
  const Index idle = problem.comm().size() - problem.segments();
  if (idle > 0 && problem.posterior) {
    notify(fmt::format("{} will be idle: the data make only {}. Use fewer ranks.",
                       counted(idle, "rank"), counted(problem.segments(), segment_noun(problem))));
  }
  if (problem.rows() == std::ssize(problem.trial_times.trials) &&
      problem.model->parameters.learned_count() > 0) {
    notify(
        "No trial has two observations, so the data say nothing of the drift or the diffusion. "
        "Check data.trial.");
  }
}

void review_fit(const Model& model, const Dataset& data, const Notify& notify) {
  review_ceilings(model, data, notify);
  if (const Slot matrix = model.drift->is_affine() ? model.parameters.slot("drift.matrix") : Slot{};
      matrix.size() > 0 && model.parameters.learned(matrix)) {
    const double rate = eigenvalues_of(as_matrix(model.parameters[matrix]))[0].real();
    // Slower growth does not show in a thousand gaps.
    if (rate > 1e-4) {
      notify(
          fmt::format("The linear drift is unstable: its paths double in {:.3g}. If they should "
                      R"(not grow, remove model.drift.kind, or set it to "neural".)",
                      std::numbers::ln2 / rate * model.units.time));
    }
  }
  std::vector<std::string> channels;
  for (const Index d : model.likelihood->at_floor(model.parameters)) {
    channels.push_back(data.channels()[d]);
  }
  if (!channels.empty()) {
    notify(fmt::format("The noise of {} is at its floor: the data look free of noise there.",
                       listed(channels)));
  }
  std::vector<std::string> states;
  for (const Index k : model.diffusion.at_floor(model.parameters))
    states.push_back(std::to_string(k + 1));
  if (!states.empty()) {
    notify(
        fmt::format("The diffusion of state {} is at its floor: the motion looks deterministic "
                    "there.",
                    listed(states)));
  }
}

}  // namespace hsde
