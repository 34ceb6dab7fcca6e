#include <cmath>

#include "inference/equations/equations.hpp"
#include "inference/rate_schedule.hpp"
#include "support/problem.hpp"

namespace hsde {
namespace {

/// The first step of the decay, and whether a plateau began it, for the `loss` of each step.
std::pair<std::int64_t, bool> decay_of(const std::function<double(double)>& loss,
                                       std::int64_t earliest = 450) {
  RateSchedule schedule;
  int plateaus = 0;
  const TrainSpec train{AdamSpec{}, {}};
  std::int64_t step = 0;
  for (; step < schedule.end(train); ++step) {
    if (schedule.decay_start == 0) {
      EXPECT_EQ(schedule.factor(train, step), 1);
    }
    plateaus += schedule.observe(step, loss(static_cast<double>(step)), 1, earliest) ? 1 : 0;
  }
  EXPECT_LE(plateaus, 1);
  EXPECT_EQ(step, 2 * schedule.decay_start);
  EXPECT_EQ(schedule.factor(train, schedule.decay_start), 1);
  EXPECT_NEAR(schedule.factor(train, step * 3 / 4), 0.5, 0.01);
  EXPECT_NEAR(schedule.factor(train, step), 0, 1e-15);
  return {schedule.decay_start, plateaus == 1};
}

// Windows end at 200, 300, 450, 675, 1012, 1518, 2277, 3415, 5122 and 7683.
TEST(RateSchedules, DecayAfterTheFirstWindowThatHardlyFalls) {
  const auto flat = [](double) { return 50.0; };
  EXPECT_EQ(decay_of(flat), std::pair(450L, true));
  EXPECT_EQ(decay_of(flat, 451), std::pair(675L, true));
  EXPECT_EQ(decay_of([](double step) { return step; }), std::pair(7683L, false));
  EXPECT_EQ(decay_of([](double step) { return std::max(1000 - step, 0.0); }),
            std::pair(2277L, true));
  // The middles of the second and third windows are 125 steps apart.
  EXPECT_EQ(decay_of([](double step) { return -step / 126; }), std::pair(450L, true));
  EXPECT_EQ(decay_of([](double step) { return -step / 124; }), std::pair(7683L, false));
}

TEST(RateSchedules, NeitherNoiseNorSkippedStepsNorAnOffsetMoveThePlateau) {
  Samples samples;
  for (const double offset : {-1e6, 0.0, 1e6}) {
    const auto loss = [&](double step) {
      if (samples.number() > 0.8) return samples.number() > 0 ? NAN : HUGE_VAL;
      return offset + std::max(1000 - step, 0.0) + 3 * samples.number();
    };
    EXPECT_EQ(decay_of(loss), std::pair(2277L, true));
  }
}

TEST(RateSchedules, DoNotTakeLossesThatAreNeverFiniteForAPlateau) {
  EXPECT_EQ(decay_of([](double) { return NAN; }), std::pair(7683L, false));
}

TEST(RateSchedules, FollowACosineOverGivenStepsUnlessTheRateIsConstant) {
  const RateSchedule schedule;
  const TrainSpec train{AdamSpec{}, 300};
  EXPECT_EQ(schedule.end(train), 300);
  for (const auto& [step, factor] : {std::pair{0, 1.0}, {100, 0.75}, {200, 0.25}, {300, 0}}) {
    EXPECT_NEAR(schedule.factor(train, step), factor, 1e-15);
    EXPECT_EQ(schedule.factor({AdamSpec{0.1, false, {}}, 300}, step), 1);
  }
}

using Status = EquationTerm::Status;

constexpr double prior_precision = 0.1;
constexpr double normal_quantile = 1.959963984540054;  // at 97.5%

Plan quadratic_plan(const Units& units, const DriftOptions& drift) {
  Options deck = problem_options("elements", "polynomial", static_cast<int>(units.states.size()));
  deck.model.drift.sparse = drift.sparse;
  deck.model.drift.fixed_terms = drift.fixed_terms;
  deck.model.drift.excluded_terms = drift.excluded_terms;
  deck.train.samples = 1;
  deck.train.learning_rate = 0.1;
  return Plan({deck, deck, units, {"y"}, {}});
}

/// A quadratic drift with the coefficients `table`, in internal units.
struct Quadratic {
  Quadratic(const Matrix& table, const Units& units, const DriftOptions& drift = {})
      : plan(quadratic_plan(units, drift)),
        model(plan.make_model()),
        polynomial(table.rows(), 2, model->parameters, 0) {
    polynomial.write(table, model->parameters.values());
    model->parameters.restore_pins();
  }

  /// If the fitted values are the mode, and have the given `precision` with the prior's.
  [[nodiscard]] Equations at_mode(const Matrix& precision, Index rows = 100) const {
    Matrix table = polynomial.read(model->parameters.values());
    const Information information{
        precision - prior_precision * Matrix::Identity(table.size(), table.size()),
        prior_precision * Eigen::Map<Vector>(table.data(), table.size())};
    const bool refine = plan.model.is_sparse();
    return find_equations(plan, *model, coefficient_law(*model, polynomial, information, refine),
                          rows)
        .first;
  }

  Plan plan;
  std::unique_ptr<Model> model;
  Polynomial polynomial;
};

DriftOptions sparse_drift() {
  DriftOptions drift;
  drift.sparse = true;
  return drift;
}

std::vector<Status> statuses_of(const Equations& equations) {
  std::vector<Status> statuses(equations.size());
  std::ranges::transform(equations, statuses.begin(), &EquationTerm::status);
  return statuses;
}

void expect_term(const EquationTerm& term, double mean, double variance) {
  EXPECT_TRUE(is_close(term.coefficient, mean, 1e-9)) << term.state << ": " << term.term;
  EXPECT_TRUE(is_close(term.low, mean - normal_quantile * std::sqrt(variance), 1e-9));
  EXPECT_TRUE(is_close(term.high, mean + normal_quantile * std::sqrt(variance), 1e-9));
}

TEST(FoundEquations, HaveLaplacesIntervalsInTheUsersUnits) {
  Samples samples;
  const Units units = awkward_units(1, 1);
  const double c = units.states.center[0];
  const double s = units.states.scale[0];
  // dx/dt = s / time (w0 + w1 z + w2 z^2), for z = (x - c) / s.
  const Matrix map = Matrix{{s, -c, c * c / s}, {0, 1, -2 * c / s}, {0, 0, 1 / s}} / units.time;
  for (int n = 0; n < 10; ++n) {
    const Matrix table = samples.matrix(1, 3);
    const Matrix covariance = samples.covariance(3) / 50;
    const Equations equations = Quadratic(table, units).at_mode(pseudo_inverse(covariance));
    ASSERT_EQ(statuses_of(equations), std::vector(3, Status::learned));
    for (Index i = 0; i < 3; ++i) {
      expect_term(equations[i], times(map, table.transpose())(i),
                  times(times(map, covariance), map.transpose())(i, i));
    }
  }
}

TEST(FoundEquations, HoldPinnedTermsAndConditionOnThem) {
  DriftOptions drift = sparse_drift();
  drift.fixed_terms = {"x1: 1 = 0.001"};
  drift.excluded_terms = {"x1^2"};
  const Equations equations = Quadratic(Matrix{{1, 2, 3}}, plain_units(1, 1), drift)
                                  .at_mode(Matrix{{90, 30, 0}, {30, 50, 20}, {0, 20, 70}});
  ASSERT_EQ(statuses_of(equations),
            (std::vector{Status::fixed, Status::learned, Status::excluded}));
  expect_term(equations[0], 0.001, 0);
  expect_term(equations[1], 2, 1.0 / 50);
  expect_term(equations[2], 0, 0);
}

TEST(FoundEquations, KeepATermThatIsWorthItsPrice) {
  for (const Index rows : {10, 1000, 100'000}) {
    const double least = std::sqrt(std::log(rows) + 2 * std::log(3)) / 20;
    const Matrix table{{0.99 * least, -1.01 * least, -0.99 * least}};
    const Matrix precision = 400 * Matrix::Identity(3, 3);
    const Equations found =
        Quadratic(table, plain_units(1, 1), sparse_drift()).at_mode(precision, rows);
    ASSERT_EQ(statuses_of(found), (std::vector{Status::dropped, Status::learned, Status::dropped}));
    EXPECT_EQ(found[0].coefficient, 0);
    EXPECT_NEAR(found[0].high, table(0) + normal_quantile / 20, 1e-12);
    EXPECT_EQ(statuses_of(Quadratic(table, plain_units(1, 1)).at_mode(precision, rows)),
              std::vector(3, Status::learned));
  }
}

TEST(FoundEquations, KeepTheLowerDegreeOfTwoTermsThatTheDataCannotTellApart) {
  const Matrix precision{{1000, 0, 0}, {0, 1000, 999}, {0, 999, 1000}};
  const Equations equations =
      Quadratic(Matrix{{1, 0.2, 0.8}}, plain_units(1, 1), sparse_drift()).at_mode(precision);
  EXPECT_EQ(equations[2].status, Status::dropped);
  expect_term(equations[1], 0.2 + 0.999 * 0.8, 1e-3);
}

TEST(FoundEquations, AreTheRegressionOnTheTrueTermsFromAnyFittedValues) {
  Samples samples;
  for (int n = 0; n < 20; ++n) {
    Vector truth = Vector::Zero(12);
    for (double& weight : truth) weight = samples.number() > 0.3 ? 2 + samples.number() : 0;
    const Matrix design = 10 * samples.matrix(200, 12);
    const Vector response = times(design, truth) + samples.matrix(200, 1);
    const Vector fitted = samples.matrix(12, 1);
    const Quadratic drift(fitted.reshaped<Eigen::RowMajor>(2, 6), plain_units(2, 1),
                          sparse_drift());
    const Information information{times(design.transpose(), design),
                                  times(design.transpose(), response - times(design, fitted))};
    const Equations equations =
        find_equations(drift.plan, *drift.model,
                       coefficient_law(*drift.model, drift.polynomial, information,
                                       drift.plan.model.is_sparse()),
                       200)
            .first;

    const Matrix kept = design * truth.cwiseSign().asDiagonal();
    const Matrix covariance =
        pseudo_inverse(times(kept.transpose(), kept) + prior_precision * Matrix::Identity(12, 12));
    const Vector mean = times(covariance, times(kept.transpose(), response));
    for (Index i = 0; i < 12; ++i) {
      ASSERT_EQ(equations[i].status, truth(i) != 0 ? Status::learned : Status::dropped);
      if (truth(i) != 0) expect_term(equations[i], mean(i), covariance(i, i));
    }
  }
}

TEST(ImposedEquations, AreTheModelsDriftInTheUsersUnits) {
  Samples samples;
  const Units units = awkward_units(2, 1);
  const Quadratic drift(samples.matrix(2, 6), units);
  Equations equations = list_terms(drift.plan);
  for (EquationTerm& term : equations) {
    if (term.state == "x1" && term.term == "x2") term.coefficient = 3;
    if (term.state == "x2" && term.term == "1") term.coefficient = 0.5;
    if (term.state == "x2" && term.term == "x1*x2") term.coefficient = -2;
  }
  impose(equations, drift.polynomial, *drift.model);
  const Matrix table = drift.polynomial.read(drift.model->parameters.values());
  for (int n = 0; n < 10; ++n) {
    const double a = samples.number();
    const double b = samples.number();
    const Vector rate = times(table, Vector{{1, a, b, a * a, a * b, b * b}}) / units.time;
    const double x1 = units.states.to_user(0, a);
    const double x2 = units.states.to_user(1, b);
    EXPECT_NEAR(units.states.scale[0] * rate(0), 3 * x2, 1e-10);
    EXPECT_NEAR(units.states.scale[1] * rate(1), 0.5 - 2 * x1 * x2, 1e-10);
  }
}

TEST(WrittenEquations, ShowTheTermsThatAreLeftWithTheirIntervals) {
  const Equations equations{
      {"x", "1", -0.5, -0.6, -0.4},          {"x", "x", 10, 10, 10, Status::fixed},
      {"x", "x*y", -1.23456, -2, -0.46912},  {"y", "1", 0, -0.1, 0.2, Status::dropped},
      {"y", "x", 0, 0, 0, Status::excluded}, {"y", "x*y", 0, -1, 1, Status::dropped}};
  EXPECT_EQ(equations_text(equations),
            "Equations, with the 95% interval of each coefficient:\n"
            "  d x/dt = -0.5 + 10 x - 1.235 x*y\n"
            "    1          -0.5  -0.6 to -0.4\n"
            "    x            10  fixed\n"
            "    x*y      -1.235  -2 to -0.4691\n"
            "  d y/dt = 0\n");
  EXPECT_EQ(equations_lines({equations[1], equations[3]}),
            "x,x,10,10,10,fixed\ny,1,0,-0.1,0.2,dropped\n");
}

}  // namespace
}  // namespace hsde
