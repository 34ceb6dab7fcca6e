#include "inference/mechanism/mechanism_loss.hpp"

#include "filter/drift_field.hpp"
#include "filter/mechanism_posterior.hpp"

namespace hsde {

Matrix mechanism_losses(const Communicator& comm, const Model& model,
                        const std::vector<TrialRows>& trials, const std::vector<Index>& entries,
                        const Matrix& points, Relaxation relaxation) {
  const Mechanism& mechanism = *model.mechanism;
  std::vector<Index> first_rows{0};
  for (const TrialRows& trial : trials) first_rows.push_back(first_rows.back() + trial.fitted);
  Matrix losses = Matrix::Zero(points.rows(), first_rows.back());
  MechanismKernel kernel(mechanism, model.units);
  kernel.load(model.parameters.values());
  MechanismFilter filter(kernel, Mechanism::Moments::mean, relaxation.slack);
  const Range mine = comm.local_range(columns_for(points.rows()) * std::ssize(trials));
  for (Index task = mine.begin; task < mine.end; ++task) {
    const Index number = task % std::ssize(trials),
                first = task / std::ssize(trials) * lanes<double>;
    const Index count = std::min(lanes<double>, points.rows() - first);
    const TrialRows& trial = trials[number];
    for (Index i = 0; i < points.cols(); ++i) {
      for (Index lane = 0; lane < lanes<double>; ++lane)
        kernel[mechanism.coordinates[entries[i] - mechanism.slot.offset]].set(
            lane, points(first + std::min(lane, count - 1), i));
    }
    const auto keep = [&](Index row, Pack<double> loss) {
      for (Index lane = 0; lane < count; ++lane)
        losses(first + lane, first_rows[number] + row) =
            std::isfinite(loss[lane]) ? loss[lane] : HUGE_VAL;
    };
    if (trial.fitted == 0) continue;
    if (mechanism.effects() > 0 && !relaxation.pooled) {
      keep(0, find_effects(filter, trial, trial.fitted).loss);
      continue;
    }
    filter.begin(trial);
    for (Index row = 0; row < trial.fitted; ++row) {
      filter.advance(trial, row);
      keep(row, filter.update(trial, row));
    }
  }
  comm.reduce(entries_of(losses));
  return losses;
}

Vector mechanism_losses(const Model& model, const Dataset& data) {
  const auto trials = fetch_trials(data, model.units, {0, std::ssize(data.timeline().trials)});
  return mechanism_losses(data.comm(), model, trials, {}, Matrix(1, 0)).row(0);
}

PosteriorTable tabulate_mechanism(const Model& model, const Dataset& data) {
  const Timeline& timeline = data.timeline();
  const auto trials =
      fetch_trials(data, model.units, data.comm().local_range(std::ssize(timeline.trials)));
  PosteriorTable table;
  data.comm().together([&] {
    ModelKernels<double> kernels(model);
    for (const TrialRows& trial : trials) {
      if (trial.fitted == 0) continue;
      tabulate_mechanism(*kernels.mechanism, trial,
                         &timeline.time[timeline.trials[trial.number].fitted.begin], trial.number,
                         table);
    }
  });
  return table;
}

}  // namespace hsde
