#include "analysis/portrait.hpp"

#include "analysis/invariant_sets.hpp"
#include "base/spelling.hpp"
#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

/// Some of the posterior's means, spread over all rows, in internal units. Collective.
Matrix visited_means(const Fitted& fitted, const Dataset& data) {
  constexpr Index most = 512;
  const Standardization& units = fitted.model().units.states;
  const PosteriorTable table = fitted.problem(data)->tabulate();
  const Range mine = data.comm().place(table.rows());
  const Index rows = data.comm().sum(table.rows());
  const Index count = std::min(rows, most);
  Numbers states;
  for (Index n = 0; n < count; ++n) {
    const Index row = n * rows / count;
    for (Index k = 0; mine.contains(row) && k < units.size(); ++k)
      states.push_back(
          units.to_internal(k, table.state_mean[(row - mine.begin) * units.size() + k]));
  }
  states = data.comm().concatenate(states);
  return Eigen::Map<const Matrix>(states.data(), count, units.size());
}

template <class SomePortrait, class Archive>
void portrait_fields(SomePortrait& portrait, Archive& archive) {
  const auto complex_fields = [&](auto& values) {
    archive.length(values);
    for (auto& value : values) {
      std::array parts{value.real(), value.imag()};
      archive(parts[0], parts[1]);
      if constexpr (!std::is_const_v<SomePortrait>) value = {parts[0], parts[1]};
    }
  };
  archive(portrait.lyapunov_exponent);
  archive.length(portrait.fixed_points);
  for (auto& point : portrait.fixed_points) {
    archive(point.state, point.signal);
    complex_fields(point.eigenvalues);
    archive.length(point.turns);
    for (auto& turn : point.turns) archive(turn.period, turn.amplitude);
  }
  archive.length(portrait.cycles);
  for (auto& cycle : portrait.cycles) {
    archive(cycle.period, cycle.amplitude, cycle.state);
    complex_fields(cycle.multipliers);
  }
}

Index varied_input(const AnalyzeOptions::Sweep& sweep, const std::vector<std::string>& inputs) {
  if (inputs.empty())
    refuse("--vary needs a known input, and the model has none. Fit with data.inputs.");
  const auto found = std::ranges::find(inputs, sweep.input);
  if (found == inputs.end())
    refuse(R"(The model has no input "{}". Did you mean "{}"?)", sweep.input,
           nearest(sweep.input, inputs));
  if (!std::isfinite(sweep.to - sweep.from) || sweep.values < 2 || sweep.values > 10'000)
    refuse("--vary needs two finite ends, and 2 to 10,000 values.");
  return found - inputs.begin();
}

}  // namespace

Analysis analyze(const Fitted& fitted, const Dataset& data, const AnalyzeOptions& options) {
  require_autonomous(fitted.plan.model);
  const Model& model = fitted.model();
  const Communicator& comm = data.comm();
  Analysis analysis;
  analysis.channels = data.channels();
  Index input = 0;
  if (const auto& sweep = options.vary) {
    input = varied_input(*sweep, fitted.plan.recipe.inputs);
    analysis.input = sweep->input;
    for (int n = 0; n < sweep->values; ++n)
      analysis.values.push_back(std::lerp(sweep->from, sweep->to, n / (sweep->values - 1.0)));
  }

  // Equations are analysed for the typical trial.
  const Matrix visited = visited_means(fitted, data)
                             .leftCols(model.mechanism ? model.mechanism->states() : model.dim());
  const Range mine = comm.local_range(1 + std::ssize(analysis.values));
  NumberWriter found;
  comm.together([&] {
    for (Index n = mine.begin; n < mine.end; ++n) {
      Vector inputs = Vector::Zero(model.inputs());
      if (n > 0) inputs(input) = model.units.inputs.to_internal(input, analysis.values[n - 1]);
      const Portrait portrait = find_invariant_sets(model, fitted.plan.transform, inputs, visited);
      portrait_fields(portrait, found);
    }
  });
  const Numbers all = comm.concatenate(found.numbers);
  NumberReader reader(all);
  portrait_fields<Portrait>(analysis, reader);
  analysis.along.resize(analysis.values.size());
  for (Portrait& portrait : analysis.along) portrait_fields(portrait, reader);
  return analysis;
}

}  // namespace hsde
