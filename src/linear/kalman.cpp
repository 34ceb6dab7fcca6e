#include "linear/kalman.hpp"

#include <cmath>
#include <optional>

#include "linear/kalman_sweep.hpp"

namespace hsde {

struct KalmanLikelihood::Work {
  /// Null if the system is of no use.
  KalmanSweep* sweep_for(const LinearSystem& system) {
    if (!sweep || sweep->states() != system.drift.rows()) {
      sweep.emplace(schedule, system.drift.rows(), system.readout.rows());
    }
    return sweep->prepare(system) ? &*sweep : nullptr;
  }

  std::span<const TrialRows> trials;
  Schedule schedule;
  std::optional<KalmanSweep> sweep{};
};

KalmanLikelihood::KalmanLikelihood(std::span<const TrialRows> trials, Index inputs) {
  std::vector<Stretch> stretches;
  for (const TrialRows& trial : trials) stretches.push_back(Stretch::fitted_rows(trial));
  work_ = std::make_unique<Work>(Work{trials, Schedule(stretches, inputs)});
}

KalmanLikelihood::KalmanLikelihood(KalmanLikelihood&&) noexcept = default;
KalmanLikelihood::~KalmanLikelihood() = default;

double KalmanLikelihood::evaluate(const LinearSystem& system, LinearSystem* gradient) {
  if (gradient != nullptr) {
    *gradient = LinearSystem::zero(system.drift.rows(), system.readout.rows(),
                                   work_->schedule.drive.inputs);
  }
  KalmanSweep* const sweep = work_->sweep_for(system);
  if (sweep == nullptr) return HUGE_VAL;
  const Gaussian start{system.initial_mean, system.initial_covariance};
  double loss = 0;
  for (const Cohort& cohort : work_->schedule.cohorts) {
    loss += sweep->filter(cohort, start);
    if (!std::isfinite(loss)) {
      work_->sweep.reset();  // NaN has reached the padding
      return HUGE_VAL;
    }
    if (gradient != nullptr) sweep->pull_back(cohort, nullptr, gradient);
  }
  if (gradient == nullptr) return loss;
  sweep->add_gradient(*gradient);
  if (is_finite(*gradient)) return loss;
  work_->sweep.reset();
  return HUGE_VAL;
}

std::vector<Matrix> KalmanLikelihood::innovations(const LinearSystem& system) {
  std::vector<Matrix> result;
  for (const TrialRows& trial : work_->trials) {
    result.emplace_back(Matrix::Constant(trial.fitted, trial.values.cols(), NAN));
  }
  KalmanSweep* const sweep = work_->sweep_for(system);
  if (sweep == nullptr) return result;
  for (const Cohort& cohort : work_->schedule.cohorts) {
    const auto keep = [&](Range steps, const KalmanGain& gain, const ConstTile& innovations,
                          const ConstTile&) {
      const auto& seen = work_->schedule.patterns[cohort.steps[steps.begin].pattern];
      for_each_entry(innovations, [&](Index row, Index d) {
        if (seen[d] == 0) return;
        result[cohort.members[row % cohort.size()]](steps.begin + row / cohort.size(), d) =
            innovations(row, d) / std::sqrt(gain.variance[d]);
      });
    };
    sweep->filter(cohort, {system.initial_mean, system.initial_covariance}, keep);
  }
  work_->sweep.reset();
  return result;
}

}  // namespace hsde
