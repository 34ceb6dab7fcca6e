#include <fmt/format.h>

#include <limits>

#include "data/refusal.hpp"
#include "posterior/plain_factors.hpp"
#include "support/problem.hpp"

namespace hsde {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Range everything{0, Index{1} << 40};

/// Gaps from 1e-9 to 10, and some of zero.
NumberRows irregular_trials() {
  Samples samples;
  NumberRows trials = ragged_trials();
  for (const Index rows : {2, 3, 60, 200}) {
    Numbers& time = trials.emplace_back(1, 1000 * samples.number());
    while (std::ssize(time) < rows) {
      const double kind = samples.number();
      const double gap = kind < -0.8 ? 0 : kind < -0.6 ? 1e-9 : std::pow(10, samples.number());
      time.push_back(time.back() + gap);
    }
  }
  return trials;
}

/// Lengths are in typical gaps.
void expect_tiling(const TrialTimes& trial_times, const Mesh& mesh, double least, double most) {
  ASSERT_EQ(std::ssize(mesh.segments), mesh.total_segments);
  Index id = 0;
  Index row = 0;
  for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
    const Range rows = trial_times.trials[trial];
    const double span = trial_times.elapsed(trial, rows.end - 1);
    double end = 0;
    for (bool first = true, last = false; !last; first = false, ++id) {
      const Segment& segment = mesh.segments.at(id);
      last = segment.closes_trial;
      ASSERT_EQ(segment.id, id);
      ASSERT_EQ(segment.trial, trial);
      ASSERT_EQ(segment.opens_trial, first);
      ASSERT_NEAR(segment.start, end, 1e-9);
      end = segment.start + segment.length;
      ASSERT_LE(segment.length, most * (1 + 1e-6));
      if (!first || !last) {  // Splitting evenly may leave pieces of half the greatest length.
        ASSERT_GE(segment.length, std::min(std::max(least, 1e-6), most / 2) * (1 - 1e-6));
      }
      ASSERT_EQ(segment.rows.begin, row);
      for (; row < segment.rows.end; ++row) {
        ASSERT_GE(trial_times.elapsed(trial, row), segment.start - 1e-9);
        ASSERT_LE(trial_times.elapsed(trial, row), end + 1e-9);
      }
    }
    ASSERT_EQ(row, rows.end);
    ASSERT_NEAR(end, span > 0 ? std::max(span, std::min(std::max(least, 1e-6), 0.1)) : 0, 1e-9);
  }
  ASSERT_EQ(id, mesh.total_segments);
}

TEST(Mesh, CutsAtTheKnotsOfInputsToo) {
  ToyTimes trial_times({{0, 1, 3}}, 2);
  const InputTrack track{{-1, 0.1, 0.8, 0.9, 2, 3, 5.9, 7}, Numbers(8), true};
  trial_times.tracks = {&track};
  const Mesh mesh = cut_mesh(trial_times, {0.2, 2.5}, everything);
  expect_tiling(trial_times, mesh, 0.1, 1.25);
  Numbers starts;
  for (const Segment& segment : mesh.segments) starts.push_back(2 * segment.start);
  EXPECT_TRUE(is_close(starts, {0, 0.8, 2, 3, 4.5}, 1e-14));
}

TEST(Mesh, TilesEachTrialWithinItsRule) {
  const double gap = 0.37;
  const ToyTimes trial_times(irregular_trials(), gap);
  for (const auto& [least, most] : {std::pair{0.0, infinity},
                                    {0, 1},
                                    {0.25, 1.5},
                                    {2, 2},
                                    {5, 40},
                                    {infinity, 3},
                                    {infinity, infinity}}) {
    SCOPED_TRACE(fmt::format("lengths from {} to {}", least, most));
    expect_tiling(trial_times, cut_mesh(trial_times, {least * gap, most * gap}, everything), least,
                  most);
  }
}

TEST(Mesh, CutsAtObservationsMergesShortGapsAndSplitsLongOnes) {
  const ToyTimes trial_times({{0, 1, 1.1, 2, 5, 5.1}}, 1);
  Numbers starts;
  for (const Segment& segment : cut_mesh(trial_times, {0.3, 2}, everything).segments) {
    starts.push_back(segment.start);
  }
  EXPECT_TRUE(is_close(starts, {0, 1, 2, 3.55}, 1e-15));
}

TEST(Mesh, RoundingInEvenTimesDecidesNoCut) {
  Numbers time(1000);
  for (std::size_t n = 0; n < time.size(); ++n) time[n] = 1e5 + static_cast<double>(n);
  const ToyTimes trial_times({time}, 0.1);
  EXPECT_EQ(cut_mesh(trial_times, {0.1, 0.1}, {}).total_segments, 999);
  EXPECT_EQ(cut_mesh(trial_times, {0.3, 0.3}, {}).total_segments, 333);
}

TEST(Mesh, LeavesAmortizedTrialsWhole) {
  PosteriorOptions options;
  options.kind = "amortized";
  options.min_length = options.max_length = 0.5;
  const ToyTimes trial_times(ragged_trials(), 1);
  EXPECT_EQ(cut_mesh(trial_times, mesh_rule(spec_of(options, {})), {}).total_segments,
            std::ssize(trial_times.trials));
}

TEST(Mesh, RefusesAnAbsurdGap) {
  const ToyTimes trial_times({{0, 1}, {0, 1, 2e9}}, 1);
  EXPECT_TRUE(refuses(
      [&] {
        return cut_mesh(trial_times, {0, 1}, {});
      },
      {"Trial t2", "2000000000", "posterior.max_length"}));
}

void expect_rates(const Options& options) {
  ToyProblem problem(options);
  problem.disturb();
  WorkingParameters<double> parameters(problem.model.parameters);
  const auto kernel = as_gaussian(*problem.posterior).kernel(problem.whole.partition, parameters);
  Marginal<double> q(problem.model.dim());
  Marginal<double> nearby(problem.model.dim());
  for_each_batch<double>(problem.whole.partition, [&](const SegmentBatch<double>& batch) {
    kernel->load(batch, problem.whole.points);
    for (const double position : {0.0, 0.37, 0.9}) {
      kernel->marginal(position, true, q);
      for (Index lane = 0; lane < batch.count; ++lane) {
        const double length = batch.segments[lane]->length;
        if (length == 0) continue;
        const auto rate_of = [&](const Batch<double>& part) {
          return derivative([&](double time) {
            kernel->marginal(position + time / length, false, nearby);
            return lane_of(part, lane);
          });
        };
        EXPECT_TRUE(is_close(lane_of(q.mean_rate, lane), rate_of(nearby.mean), 1e-8));
        EXPECT_TRUE(is_close(lane_of(q.covariance_rate, lane), rate_of(nearby.covariance), 1e-8));
        EXPECT_TRUE(cholesky(lane_of(q.covariance, lane)).has_value());
      }
    }
  });
}

TEST(Posterior, RatesAreDifferencesInTime) {
  expect_rates(problem_options("amortized", "linear", 3));
  Options options = problem_options("elements", "linear", 3);
  for (const int degree : {1, 2, 3, 6}) {
    options.posterior.degree = degree;
    expect_rates(options);
  }
}

/// m and S side by side, at the start and the end of each segment.
std::vector<std::array<Matrix, 2>> ends_of(const ToyProblem& problem) {
  WorkingParameters<double> parameters(problem.model.parameters);
  const auto kernel = as_gaussian(*problem.posterior).kernel(problem.whole.partition, parameters);
  const Index dim = problem.model.dim();
  Marginal<double> q(dim);
  std::vector<std::array<Matrix, 2>> ends(problem.whole.partition.mesh.total_segments);
  for_each_batch<double>(problem.whole.partition, [&](const SegmentBatch<double>& batch) {
    kernel->load(batch, problem.whole.points);
    for (const int end : {0, 1}) {
      kernel->marginal(end, false, q);
      for (Index lane = 0; lane < batch.count; ++lane) {
        Matrix& both = ends[batch.segments[lane]->id][end] = Matrix(dim, dim + 1);
        both << lane_of(q.mean, lane), lane_of(q.covariance, lane);
      }
    }
  });
  return ends;
}

TEST(Elements, JoinWithinATrialAndNotBetweenTrials) {
  ToyProblem problem(problem_options("elements", "linear", 3));
  problem.disturb();
  const auto ends = ends_of(problem);
  for (const Segment& segment : problem.whole.partition.mesh.segments) {
    if (segment.id == 0) continue;
    EXPECT_EQ(ends[segment.id][0] == ends[segment.id - 1][1], !segment.opens_trial) << segment.id;
  }
}

TEST(Elements, StartAtTheDataWithMissingCellsInterpolated) {
  ToyProblem problem(problem_options("elements", "linear", 1), {{0, 1, 1.5, 3, 4}}, 1);
  const double missing = std::numeric_limits<double>::quiet_NaN();
  problem.values = {missing, 2, missing, -2, 0.5};
  problem.whole = problem.part(0, 1);
  Numbers means;
  for (const auto& ends : ends_of(problem)) means.push_back(ends[0](0, 0));
  means.push_back(ends_of(problem).back()[1](0, 0));
  EXPECT_TRUE(is_close(means, {2, 2, 1, -2, 0.5}, 1e-14));
}

TEST(Elements, StartAlikeInAnyNumberOfShares) {
  for (const auto& [dim, channels] : {std::pair{2, 2}, {1, 3}, {5, 2}, {6, 1}}) {
    ToyProblem problem(problem_options("elements", "linear", dim), irregular_trials(), channels);
    for (const auto& [from, rows] : {std::pair{30, 15}, {100, 17}, {130, 31}, {180, 60}}) {
      std::fill_n(&problem.values.at(from * channels), rows * channels,
                  std::numeric_limits<double>::quiet_NaN());
    }
    const Part whole = problem.part(0, 1);
    for (const Index count : {Index{2}, Index{3}, whole.partition.mesh.total_segments + 5}) {
      for (Index index = 0; index < count; ++index) {
        const Part part = problem.part(index, count);
        const Vector error = as_vector(part.points) -
                             as_vector(whole.points).segment(part.offset, std::ssize(part.points));
        ASSERT_TRUE(is_within(error.norm(), 1e-11))
            << fmt::format("K = {}, D = {}, partition {} of {}", dim, channels, index, count);
      }
    }
  }
}

TEST(PlainFactors, KeepTheCovarianceAndMatchDifferences) {
  const Blocks blocks(5, 3);
  const Index size = blocks.dim + blocks.lower_size();
  const PlainFactors factors(blocks);
  Samples samples;
  Numbers plain = to_numbers(samples.matrix(2 * size, 1));
  Numbers points(plain.size());
  Numbers again(plain.size());
  factors.to_points(points, plain);
  factors.from_points(again, points);
  const auto covariance = [&](const Numbers& numbers) {
    Matrix factor = Matrix::Zero(blocks.dim, blocks.dim);
    Index entry = size + blocks.dim;
    blocks.for_each_lower([&](Index i, Index j) { factor(i, j) = numbers[entry++]; });
    return times(factor, factor.transpose());
  };
  EXPECT_NE(again, plain);  // some column changed its sign
  EXPECT_TRUE(is_close(covariance(again), covariance(plain), 1e-14));

  const Numbers points_bar = to_numbers(samples.matrix(2 * size, 1));
  for (double& entry : plain) entry += std::copysign(0.5, entry);
  Numbers plain_bar(plain.size());
  factors.to_points_adjoint(plain_bar, plain, points_bar);
  EXPECT_TRUE(is_gradient(plain_bar, plain, [&] {
    factors.to_points(points, plain);
    return as_vector(points).dot(as_vector(points_bar));
  }));
}

}  // namespace
}  // namespace hsde
