#include "objective/fisher.hpp"

#include <fmt/format.h>

#include "objective/model_fisher.hpp"
#include "support/problem.hpp"

namespace hsde {
namespace {

/// A posterior, and a line through it along which the moments of its points move evenly.
class MomentLine {
 public:
  MomentLine(ToyProblem& problem, int degree)
      : problem_(&problem),
        part_(&problem.whole),
        degree_(degree),
        all_{0, std::ssize(part_->partition.mesh.segments)},
        objective_(make_objective(
            problem.model, *problem.posterior, part_->partition,
            PathSettings::for_training(spec_of(problem.options.correction), problem.model, true),
            Precision::double_precision)),
        step_(part_->points.size()) {
    objective_->grade_times(part_->points, std::span(&all_, 1));
    for (Index i = 0; i < std::ssize(step_); ++i) {
      step_[i] = 0.01 * (uniform(1, Purpose::weights, 0, i) - 0.5);
    }
  }

  [[nodiscard]] double loss(double length) const {
    Numbers points = part_->points;
    ControlPoint point(*problem_->posterior, part_->partition);
    for_each_batch<double>(part_->partition, [&](const SegmentBatch<double>& batch) {
      for (Index j = 0; j <= degree_; ++j) {
        point.load(batch, j, part_->points);
        point.move(step_, length, points);
      }
    });
    return objective_->evaluate({std::span(&all_, 1), &times_}, points, nullptr);
  }

  /// gradient . step, or step . matrix step without the damping.
  [[nodiscard]] double from_systems(bool curvature) const {
    Numbers gradient(step_.size());
    const Numbers points_bar = evaluate(*objective_, *problem_, *part_, {{}, &times_}).points;
    ControlPoint point(*problem_->posterior, part_->partition);
    for_each_batch<double>(part_->partition, [&](const SegmentBatch<double>& batch) {
      for (Index j = 0; j <= degree_ && !curvature; ++j) {
        point.load(batch, j, part_->points);
        point.write_gradient(points_bar, gradient);
      }
    });
    Fisher fisher(problem_->model, *problem_->posterior, part_->partition, degree_);
    double total = 0;
    for_each_batch<double>(part_->partition, [&](const SegmentBatch<double>& batch) {
      fisher.assemble(batch, times_, objective_->grading_of(batch, {}),
                      {part_->points, gradient, gradient});
      for (Index lane = 0; lane < batch.count; ++lane) {
        for (const Fisher::Curve& curve : fisher.curves) {
          const Vector x = unknowns(*batch.segments[lane], curve.entries);
          const Matrix system = lane_of(curve.system, lane);
          const Matrix matrix =
              system.topLeftCorner(x.size(), x.size()).selfadjointView<Eigen::Lower>();
          total += curvature ? x.dot(times(matrix, x).col(0))
                             : system.row(x.size()).head(x.size()).dot(x);
        }
      }
    });
    return total;
  }

 private:
  [[nodiscard]] Vector unknowns(const Segment& segment, Range entries) const {
    const Posterior& posterior = *problem_->posterior;
    Vector x((degree_ + 1) * entries.size());
    for (Index j = 0; j <= degree_; ++j) {
      const Index first = (posterior.points_of(segment).begin + j) * posterior.point_size();
      x.segment(Fisher::place_of(j, degree_) * entries.size(), entries.size()) =
          as_vector(step_).segment(first + entries.begin, entries.size());
    }
    return x;
  }

  ToyProblem* problem_;
  Part* part_;
  Index degree_;
  Range all_;
  TimeRule times_ = TimeRule::lobatto(7);
  std::unique_ptr<Objective> objective_;
  Numbers step_;
};

Options fisher_options(const char* drift, int dim, int degree, int block_size) {
  Options options = problem_options("elements", drift, dim);
  options.posterior.degree = degree;
  options.correction.estimator = "taylor";
  options.model.diffusion.kind = degree % 2 == 0 && block_size == dim ? "full" : "diagonal";
  options.posterior.covariance = "block";
  options.posterior.block_size = block_size;
  return options;
}

TEST(FisherSystem, HasTheGradientInTheMoments) {
  for (const auto& [dim, degree, block] :
       {std::tuple{1, 1, 1}, {2, 4, 2}, {3, 3, 3}, {3, 2, 1}, {5, 2, 2}}) {
    SCOPED_TRACE(fmt::format("{} states in blocks of {}, degree {}", dim, block, degree));
    ToyProblem problem(fisher_options("neural", dim, degree, block));
    problem.disturb();
    const MomentLine line(problem, degree);
    const double slope = (line.loss(1e-4) - line.loss(-1e-4)) / 2e-4;
    EXPECT_TRUE(is_close(line.from_systems(false), slope, 1e-6));
  }
}

TEST(FisherSystem, IsTheHessianOfALinearGaussianModel) {
  const NumberRows trials{{0, 0.3, 0.31, 1, 4}, {0, 1}, {0, 1, 2, 2, 3, 5, 6}};
  for (const auto& [dim, degree, block] :
       {std::tuple{1, 1, 1}, {2, 4, 2}, {3, 3, 3}, {4, 2, 4}, {4, 2, 1}, {5, 3, 2}}) {
    SCOPED_TRACE(fmt::format("{} states in blocks of {}, degree {}", dim, block, degree));
    ToyProblem problem(fisher_options("linear", dim, degree, block), trials);
    problem.disturb();
    const MomentLine line(problem, degree);
    const double curvature = (line.loss(4e-3) - 2 * line.loss(0) + line.loss(-4e-3)) / 16e-6;
    EXPECT_TRUE(is_close(line.from_systems(true), curvature, 1e-4));
  }
}

// The loss is quadratic in these, and the states are drawn, so they agree to some percent.
TEST(ModelFisher, IsTheCurvatureOfTheLossInTheDriftsOffsets) {
  ToyProblem problem(fisher_options("linear", 2, 3, 2));
  problem.disturb();
  Model& model = problem.model;
  const Part& part = problem.whole;
  const Range all{0, std::ssize(part.partition.mesh.segments)};
  const TimeRule times = TimeRule::lobatto(12);
  const Pass pass{.runs = std::span(&all, 1), .times = &times, .doubling_time = 1};
  const auto objective =
      make_objective(model, *problem.posterior, part.partition,
                     PathSettings::for_training(spec_of(problem.options.correction), model, true),
                     Precision::double_precision);
  const Index offset = model.parameters.slot("drift.offset").offset;
  const std::vector<Index> entries{offset, offset + 1};
  const Matrix fisher = model_fisher(model, *problem.posterior, part.partition, part.points,
                                     entries, *objective, pass);
  for (const Index i : {0, 1}) {
    const auto loss = [&](double step) {
      model.parameters.values()[entries[i]] += step;
      const double value = objective->evaluate(pass, part.points, nullptr);
      model.parameters.values()[entries[i]] -= step;
      return value;
    };
    EXPECT_NEAR(fisher(i, i) / (loss(1) - 2 * loss(0) + loss(-1)), 1, 0.1);
  }
}

}  // namespace
}  // namespace hsde
