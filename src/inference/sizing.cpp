#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "inference/optimizers.hpp"
#include "inference/problem.hpp"
#include "parallel/memory.hpp"

namespace hsde {
namespace {

constexpr Index max_encoded_rows = 2048;
constexpr double max_simulated_steps = 1e6;  // of a trial

double hidden_units(const DriftSpec& drift) {
  if (const auto* process = std::get_if<GpSpec>(&drift))
    return static_cast<double>(process->inducing_points);
  const auto* neural = std::get_if<NeuralSpec>(&drift);
  const MlpSpec* network = neural != nullptr ? &neural->network : std::get_if<MlpSpec>(&drift);
  return network != nullptr ? std::accumulate(network->hidden.begin(), network->hidden.end(), 0.0)
                            : 0;
}

Index longest_trial(const TrialTimes& trial_times) {
  Index longest = 0;
  for (const Range trial : trial_times.trials) longest = std::max(longest, trial.size());
  return longest;
}

/// The bytes of the kernels' work space, which does not shrink with more ranks.
double kernel_bytes(const Problem& problem) {
  const Plan& plan = problem.plan;
  const auto dim = static_cast<double>(problem.model->dim());
  const auto channels = static_cast<double>(problem.model->channels());
  const int degree = problem.model->drift->is_affine() ? 1 : std::max(plan.correction.degree, 1);
  double jet_columns = 1;  // K + degree choose degree
  for (int d = 1; d <= degree; ++d) jet_columns *= (dim + d) / d;

  double packs = 48 * dim * dim + 2 * channels * dim + 8 * std::pow(dim, degree + 1);
  packs += (jet_columns + 16) * (3 * hidden_units(plan.model.drift) + 2 * dim);
  if (plan.elements() == nullptr) {
    packs += static_cast<double>(longest_trial(problem.trial_times)) *
             (6.0 * plan.recipe.deck.posterior.encoder_size + 2 * channels);
  }
  packs += problem.simulated_steps() * (dim + 3);
  return packs * pack_bytes;
}

}  // namespace

double check_size(const Problem& problem) {
  const Plan& plan = problem.plan;
  if (!plan.posterior) {
    const Index dim = plan.model.dim;
    const Index rows = std::ssize(problem.trial_times.time);
    const Index numbers = rows * 6 * (dim + problem.model->channels()) / problem.comm().size() +
                          5 * rows + 2000 * dim * dim;
    check_memory(problem.comm(), 8.0 * static_cast<double>(numbers),
                 fmt::format("A model of {} states", dim), "Use more nodes, or fewer states.");
    return 8.0 * static_cast<double>(numbers);
  }
  const Index longest = longest_trial(problem.trial_times);
  if (plan.elements() == nullptr && longest > max_encoded_rows) {
    refuse(R"(A trial has {} rows; the {} posterior takes at most {}. Cut it with )"
           R"(data.windows, or set posterior.kind = "elements".)",
           longest, plan.recipe.deck.posterior.kind, max_encoded_rows);
  }
  if (problem.simulated_steps() > max_simulated_steps) {
    refuse(
        "A trial would take {:.3g} simulated steps; the limit is {:g}. Raise posterior.max_step.",
        problem.simulated_steps(), max_simulated_steps);
  }
  const Index numbers = problem.point_numbers();
  const Index parameters = problem.model->parameters.size();
  if (numbers + parameters > max_vector_size()) {
    refuse(
        "The posterior has {} numbers, and this PETSc counts to {}. Lower posterior.degree or "
        "model.latent_dim, raise posterior.min_length, or build PETSc --with-64-bit-indices.",
        numbers, max_vector_size());
  }

  const bool lbfgs = plan.train.adam() == nullptr;
  const Index copies = lbfgs ? lbfgs_vectors : 5;  // values, gradient, two moments, a snapshot
  const Index rows = std::ssize(problem.trial_times.time);
  const Index width = problem.model->channels();
  const Index table = 2 + 2 * (problem.model->dim() + width);
  const auto divided = static_cast<double>(8 * (copies * (numbers + parameters) + 3 * rows * width +
                                                (table + 8) * (rows + problem.segments())));
  const auto repeated = static_cast<double>(40 * rows + (pack_bytes + 40) * parameters);
  const double kernels = kernel_bytes(problem);
  const double bytes = divided / problem.comm().size() + repeated + kernels;
  check_memory(problem.comm(), bytes,
               fmt::format("A fit of {} states with a correction of degree {}",
                           problem.model->dim(), plan.correction.degree),
               kernels + repeated > bytes / 2
                   ? "Lower correction.degree, model.latent_dim or model.drift.hidden."
                   : "Use more nodes, lower posterior.degree, or raise posterior.min_length.");
  return bytes;
}

}  // namespace hsde
