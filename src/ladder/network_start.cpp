#include "ladder/network_start.hpp"

#include "linalg/factor.hpp"
#include "linear/model_system.hpp"
#include "linear/smoother.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

/// Each control point takes the smoother's marginal at its place along the element.
void start_points(Problem& problem, const LinearSystem& system) {
  const int degree = problem.plan.elements()->degree;
  const std::vector<Segment>& segments = problem.partition.mesh.segments;
  std::vector<TrialTime> times;
  for (const Segment& segment : segments) {
    for (int j = 0; j <= degree; ++j)
      times.push_back({segment.trial, segment.start + segment.length * j / degree});
  }
  const auto marginals = smooth_at(system, problem.model->units, problem.regular_rows(), times);
  const Entries points = problem.points->entries();
  for (auto marginal = marginals.begin(); const Segment& segment : segments) {
    for (int j = 0; j <= degree; ++j, ++marginal) {
      auto entry = std::ranges::copy(
                       marginal->mean,
                       points.begin() + problem.posterior->offset(problem.partition, segment, j))
                       .out;
      problem.posterior->blocks().for_each([&](Range block) {
        const Matrix covariance =
            marginal->covariance.block(block.begin, block.begin, block.size(), block.size());
        entry = std::ranges::copy(to_packed_factor(covariance_root(covariance)), entry).out;
      });
    }
  }
}

}  // namespace

void start_from_linear(Problem& problem, LinearSystem system, double gap) {
  // The bound needs noise in every state, and a chain has it only in its last level.
  constexpr double least_diffusion = 0.05;
  const double stretch = problem.model->units.time / gap;
  system.drift *= stretch;
  system.input_matrix *= stretch;
  system.offset *= stretch;
  system.diffusion = Matrix((stretch * system.diffusion.diagonal())
                                .cwiseMax(least_diffusion * least_diffusion)
                                .asDiagonal());
  system.noise.diagonal() = system.noise.diagonal().cwiseMax(least_sd * least_sd);
  set_system(*problem.model, system);
  start_points(problem, system);
  problem.points->update_ghosts();
}

}  // namespace hsde
