#include "inference/posterior_metric.hpp"

#include "parallel/memory.hpp"

namespace hsde {

PosteriorMetric::PosteriorMetric(Problem& problem)
    : problem_(&problem),
      fisher_(*problem.model, *problem.posterior, problem.partition,
              problem.plan.elements()->degree),
      systems_{CondensedSystem(problem, fisher_.curves[0].entries),
               CondensedSystem(problem, fisher_.curves[1].entries)},
      point_(*problem.posterior, problem.partition) {}

bool PosteriorMetric::suits(const Problem& problem, int samples, Index vectors) {
  const ElementSpec* const elements = problem.plan.elements();
  // With no more times than the degree, the system is singular.
  if (elements == nullptr || problem.plan.correction.degree == 0 || samples <= elements->degree)
    return false;
  const Blocks blocks = problem.posterior->blocks();
  // A step costs the cube of the entries of S, and an evaluation of a network K^2 for each unit.
  if (blocks.lower_size() > std::max<Index>(36, 2 * blocks.dim)) return false;
  const auto numbers = static_cast<double>(vectors * problem.point_numbers());
  return fits_in_memory(problem.comm(), problem.bytes + 8 * numbers / problem.comm().size() +
                                            CondensedSystem::bytes(problem, blocks.dim) +
                                            CondensedSystem::bytes(problem, blocks.lower_size()));
}

template <class Visit>
void PosteriorMetric::for_each_point(std::span<const Range> runs, std::span<const double> points,
                                     Visit visit) {
  for_each_batch<double>(problem_->partition.mesh.segments, runs,
                         [&](const SegmentBatch<double>& batch) {
                           for (Index j = 0; j <= problem_->plan.elements()->degree; ++j) {
                             point_.load(batch, j, points);
                             visit(batch);
                           }
                         });
}

void PosteriorMetric::moments(std::span<const Range> runs, std::span<double> out) {
  for_each_point(runs, problem_->points->entries(),
                 [&](const auto&) { point_.write_moments(out); });
}

void PosteriorMetric::gradient(std::span<const Range> runs, Loss& loss, std::span<double> out) {
  const Entries points_bar = loss.points_gradient().entries();
  for_each_point(runs, problem_->points->entries(),
                 [&](const auto&) { point_.write_gradient(points_bar, out); });
}

void PosteriorMetric::solve(const Loss& loss, const Pass& pass, std::span<const double> gradient,
                            std::span<const double> right_side, std::span<double> step) {
  const Entries points = problem_->points->entries();
  fisher_.refresh();
  for_each_batch<double>(
      problem_->partition.mesh.segments, pass.runs, [&](const SegmentBatch<double>& batch) {
        fisher_.assemble(batch, *pass.times, loss.objective().grading_of(batch, pass),
                         {points, gradient, right_side});
        for (const int curve : {0, 1}) systems_[curve].add(batch, fisher_.curves[curve].system);
      });
  for (CondensedSystem& system : systems_) system.solve(step, pass.losses);
}

void PosteriorMetric::move(std::span<const Range> runs, std::span<const double> origin,
                           std::span<const double> step, std::span<const double> lengths) {
  const Entries points = problem_->points->entries();
  for_each_point(runs, origin, [&](const SegmentBatch<double>& batch) {
    point_.move(step, batch.gather([&](const Segment& s) { return lengths[s.trial]; }), points);
  });
}

// A Bezier curve of degree p is one of degree p + 1, whose point j lies j / (p + 1) of the way from
// the old point j to the one before.
void elevate(const Problem& coarse, Problem& fine) {
  const Index size = coarse.point_size();
  const Index from = coarse.plan.elements()->degree;
  const Index to = fine.plan.elements()->degree;
  {
    const Entries old_points = coarse.points->entries();
    const Entries points = fine.points->entries();
    Numbers old_moments(old_points.size());
    Numbers moments(points.size());
    ControlPoint old_point(*coarse.posterior, coarse.partition);
    ControlPoint point(*fine.posterior, fine.partition);
    for_each_batch<double>(coarse.partition, [&](const SegmentBatch<double>& batch) {
      for (Index j = 0; j <= from; ++j) {
        old_point.load(batch, j, old_points);
        old_point.write_moments(old_moments);
      }
      for (const Segment* segment : std::span(batch.segments).first(batch.count)) {
        Eigen::Map<Matrix> curve(&moments[fine.posterior->offset(fine.partition, *segment, 0)],
                                 to + 1, size);
        std::copy_n(&old_moments[coarse.posterior->offset(coarse.partition, *segment, 0)],
                    (from + 1) * size, curve.data());
        for (Index degree = from + 1; degree <= to; ++degree) {
          curve.row(degree) = curve.row(degree - 1);
          for (Index j = degree - 1; j > 0; --j) {
            const double back = static_cast<double>(j) / static_cast<double>(degree);
            curve.row(j) = (1 - back) * curve.row(j) + back * curve.row(j - 1);
          }
        }
      }
      for (Index j = 0; j <= to; ++j) {
        point.load(batch, j, points);
        point.set(moments, points);
      }
    });
  }
  fine.points->update_ghosts();
}

}  // namespace hsde
