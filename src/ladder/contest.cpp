#include "ladder/contest.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/scoring_rules.hpp"
#include "inference/estimate.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {
namespace {

/// A regressed drift in too many states follows the rows, and is a guess beside them. Only its
/// draws show that.
Matrix draws_to_score(const Model& model) {
  return model.uncertainty.of == Uncertainty::Of::coefficients ? model.parameter_draws() : Matrix();
}

class Scoring final : public Stage {
 public:
  Scoring(const Model& model, const Dataset& data, const RollingPlan& plan, const Numbers& scales,
          Numbers& scores)
      : comm_(&data.comm()),
        plan_(&plan),
        scores_(&scores),
        mine_(comm_->local_range(std::ssize(plan.origins))),
        steps_left_((std::ssize(plan.origins) + comm_->size() - 1) / comm_->size()),
        trials_(fetch_trials(data, model.units, {0, std::ssize(data.timeline().trials)})),
        units_(model.units.channels),
        weights_(as_vector(units_.linearized().scale).cwiseQuotient(as_vector(scales))),
        filter_(model, {}),
        paths_(model, {0, path_count}, 0, draws_to_score(model)) {
    scores.assign(plan.origins.size(), 0);
  }

  [[nodiscard]] bool finished() const override { return steps_left_ == 0; }
  [[nodiscard]] std::int64_t last_step() const override { return 0; }

  std::optional<double> step() override {
    comm_->together([&] {
      if (mine_.size() == 0) return;
      (*scores_)[mine_.begin] = score(plan_->origins[mine_.begin]);
      ++mine_.begin;
    });
    if (--steps_left_ == 0) comm_->reduce(*scores_);
    return {};
  }

 private:
  static constexpr Index path_count = 64;
  static constexpr double cost_of_divergence = 100;  // standard deviations

  double score(RollingPlan::Origin origin) {
    const TrialRows& trial = trials_[origin.trial];
    paths_.start(filter_.after(trial, origin.row + 1), trial, origin.row);
    double sum = 0;
    double count = 0;
    for (Index row = origin.row + 1; row < std::min(trial.size(), origin.row + 1 + plan_->leads);
         ++row) {
      paths_.advance_to(trial.time[row]);
      Matrix draws = finite_rows(linearized(paths_.observations(), units_));
      const double lost = 1 - static_cast<double>(draws.rows()) / path_count;
      for (Index d = 0; d < draws.cols(); ++d) {
        const double cell = trial.values(row, d);
        if (is_absent(cell)) continue;
        const double y = units_.to_linearized(d, number_in(cell));
        // Beyond a limit, all values are alike.
        if (const std::optional<Limit> limit = limit_of(cell)) {
          for (double& draw : draws.col(d))
            draw = limit->side * std::min(limit->side * draw, limit->side * y);
        }
        sum += lost * cost_of_divergence;
        if (lost < 1) sum += (1 - lost) * weights_(d) * judge_paths(draws, draws, d, y).crps;
        count += 1;
      }
    }
    return sum / std::max(count, 1.0);
  }

  const Communicator* comm_;
  const RollingPlan* plan_;
  Numbers* scores_;
  Range mine_;  // the origins that are left to this rank
  Index steps_left_;
  std::vector<TrialRows> trials_;
  Standardization units_;
  Vector weights_;
  OriginFilter filter_;
  ForecastPaths paths_;
};

}  // namespace

std::unique_ptr<Stage> make_scoring(const Model& model, const Dataset& data,
                                    const RollingPlan& plan, const Numbers& scales,
                                    Numbers& scores) {
  return std::make_unique<Scoring>(model, data, plan, scales, scores);
}

// Neighbouring forecasts share rows, so the error is that of runs of them. They are compared by
// their ratio: as a difference, one disaster would be no more than a standard error.
double lead_of(const Numbers& scores, const Numbers& rival, Index independent) {
  const Index count = std::ssize(scores);
  Numbers gains(std::clamp<Index>(independent, 2, std::min<Index>(count, 16)));
  for (Index n = 0; n < std::ssize(gains); ++n) {
    const Range run = even_part(count, n, std::ssize(gains));
    gains[n] = std::log(as_vector(rival).segment(run.begin, run.size()).sum() /
                        as_vector(scores).segment(run.begin, run.size()).sum());
  }
  const Estimate gain = mean_of(gains);
  return std::isinf(gain.value) ? gain.value : gain.value / gain.se;
}

bool is_overdispersed(const Problem& problem) {
  constexpr double poisson_log_size = 16;
  const std::unique_ptr<Model> poisson = problem.plan.make_model();
  poisson->parameters = problem.model->parameters;
  const Slot sizes = poisson->parameters.slot("observation.log_size");
  as_matrix(poisson->parameters[sizes]).setConstant(poisson_log_size);
  // The draws are the same, so only the rows' terms differ.
  const double gain = estimate_nelbo_quickly(problem, *poisson).value -
                      estimate_nelbo_quickly(problem, *problem.model).value;
  return gain > static_cast<double>(sizes.size() + 1);
}

}  // namespace hsde
