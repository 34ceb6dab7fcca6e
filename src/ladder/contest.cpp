#include "ladder/contest.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/scoring_rules.hpp"
#include "inference/estimate.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {
namespace {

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
        weights_(as_vector(model.units.channels.scale).cwiseQuotient(as_vector(scales))),
        filter_(model, {}),
        paths_(model, {0, path_count}, 0) {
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

  double score(RollingPlan::Origin origin) {
    const TrialRows& trial = trials_[origin.trial];
    paths_.start(filter_.after(trial, origin.row + 1), trial, origin.row);
    double sum = 0;
    double count = 0;
    for (Index row = origin.row + 1; row < std::min(trial.size(), origin.row + 1 + plan_->leads);
         ++row) {
      paths_.advance_to(trial.time[row]);
      const Matrix& draws = paths_.observations();
      if (!draws.allFinite()) return HUGE_VAL;
      for (Index d = 0; d < draws.cols(); ++d) {
        if (std::isnan(trial.values(row, d))) continue;
        sum += weights_(d) * judge_paths(draws, draws, d, trial.values(row, d)).crps;
        count += 1;
      }
    }
    return sum / count;
  }

  const Communicator* comm_;
  const RollingPlan* plan_;
  Numbers* scores_;
  Range mine_;  // the origins that are left to this rank
  Index steps_left_;
  std::vector<TrialRows> trials_;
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

// Neighbouring forecasts share rows, so the error is that of the means of runs of them.
bool beats(const Numbers& scores, const Numbers& rival, Index independent) {
  const Index count = std::ssize(scores);
  Numbers gains(std::clamp<Index>(independent, 2, std::min<Index>(count, 16)));
  for (Index n = 0; n < std::ssize(gains); ++n) {
    const Range run = even_part(count, n, std::ssize(gains));
    gains[n] = (as_vector(rival) - as_vector(scores)).segment(run.begin, run.size()).mean();
  }
  const Estimate gain = mean_of(gains);
  return gain.value > gain.se || gain.value == HUGE_VAL;
}

}  // namespace hsde
