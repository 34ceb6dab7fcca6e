#include "linear/distributed_likelihood.hpp"

#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "linear/conditional.hpp"
#include "linear/kalman_sweep.hpp"
#include "linear/row_share.hpp"

namespace hsde {
namespace {

/// Follows how the filter's mean depends on a first state that it was told is zero.
class FirstStateResponse {
 public:
  FirstStateResponse(const LinearSystem& system, const Cohort& cohort, GapTable& gaps)
      : cohort_(&cohort),
        gaps_(&gaps),
        states_(system.drift.rows()),
        channels_(system.readout.rows()),
        evidence_(Evidence::none(states_, 1)),
        waiting_(std::max<Index>(128, 4 * states_) + channels_, states_ + 1),
        readout_(channels_, states_),
        seen_(channels_, states_),
        white_(channels_, states_),
        response_(states_, states_),
        updated_(states_, states_) {
    copy_entries(readout_, view_of(system.readout));
    for (Index k = 0; k < states_; ++k) response_(k, k) = 1;
  }

  void follow(Range steps, const KalmanGain& gain, const ConstTile& whitened) {
    for (Index t = steps.begin; t < steps.end && !forgotten_; ++t) {
      set_product(seen_, readout_, response_);
      set_product(white_, gain.whitener, seen_);
      if (count_ + channels_ > waiting_.rows()) settle();
      for (Index d = 0; d < channels_; ++d, ++count_) {
        std::copy_n(&white_(d, 0), states_, &waiting_(count_, 0));
        waiting_(count_, states_) = -whitened(t - steps.begin, d);
      }
      set_product(updated_, gain.gain.transposed(), seen_, {.scale = -1, .plus = &response_(0, 0)});
      set_product(response_, gaps_->at(cohort_->steps[t].gap).map.matrix, updated_,
                  {.left = gaps_->band()});
      forgotten_ = sum_of_squares(response_) < 1e-60;
    }
  }

  [[nodiscard]] ScanElement element(const Gaussian& prediction) {
    settle();
    if (forgotten_) set_zero(response_);
    return {evidence_,
            {matrix_of(response_), prediction.mean, semidefinite_root(prediction.covariance)}};
  }

 private:
  void settle() { evidence_.add(waiting_.topRows(std::exchange(count_, 0))); }

  const Cohort* cohort_;
  GapTable* gaps_;
  Index states_, channels_;
  Evidence evidence_;
  Matrix waiting_;  // rows of evidence
  Index count_ = 0;
  Padded readout_, seen_, white_, response_, updated_;
  bool forgotten_ = false;
};

// With P = L L^T:  N = Z^T (I + Z P Z^T)^-1 Z,  r = -Z^T (I + Z P Z^T)^-1 (Z a + e).
LaterRows later_rows_at(const Gaussian& prediction, Evidence evidence) {
  const Index states = evidence.states;
  std::ignore = given_evidence(
      {Matrix::Identity(states, states), prediction.mean, semidefinite_root(prediction.covariance)},
      evidence);
  const Matrix moments = product(evidence.rows.leftCols(states).transpose(), evidence.rows);
  return {-moments.col(states), moments.leftCols(states)};
}

}  // namespace

class DistributedLikelihood::Work {
 public:
  Work(const Dataset& data, const Units& units) : comm_(&data.comm()) {
    const RowCuts cuts(data);
    splits_ = cuts.splits_a_trial();
    const auto stretches = fetch_stretches(data, units, cuts, cuts.parts_of(comm_->rank()));
    comm_->together([&] { schedule_ = schedule_of(stretches, units.inputs.size()); });
    if (!stretches.empty()) {
      // Such a stretch is a cohort of its own, and cohorts are in the order of their first members.
      if (!stretches.front().opens) head_ = &schedule_->cohorts.front();
      if (stretches.back().view().continues()) tail_ = &schedule_->cohorts.back();
    }
    for (const HeldStretch& stretch : stretches) {
      for_each_entry(view_of(stretch.values), [&](Index row, Index d) {
        if (std::isnan(stretch.values(row, d))) return;
        ++values;
        unit_loss += units.channels.log_slope(d, stretch.values(row, d));
      });
    }
    values = comm_->sum(values);
    unit_loss = comm_->sum(unit_loss);
  }

  double evaluate(const LinearSystem& system, LinearSystem* gradient) {
    const Index states = system.drift.rows(), channels = system.readout.rows();
    if (!sweep_ || sweep_->states() != states) {
      comm_->together([&] { sweep_.emplace(*schedule_, states, channels); });
    }
    if (gradient != nullptr)
      *gradient = LinearSystem::zero(states, channels, schedule_->drive.inputs);
    const bool sound = sweep_->prepare(system);
    Gaussian arriving;
    Evidence later;
    if (splits_) {
      const ScanElement mine = sound ? own_element(system) : ScanElement::identity(states);
      const Conditional law = join_earlier_ranks(*comm_, mine).next;
      arriving = {law.offsets, product(law.root, law.root.transpose())};
      if (gradient != nullptr) later = join_later_ranks(*comm_, mine).evidence;
    }
    const double loss = total(sound ? own_loss(system, arriving, later, gradient) : NAN, gradient);
    if (std::isfinite(loss) && (gradient == nullptr || is_finite(*gradient))) return loss;
    sweep_.reset();  // NaN may have reached the padding
    return HUGE_VAL;
  }

  Index values = 0;
  double unit_loss = 0;

 private:
  /// All this rank's rows. Where a trial opens, the state does not depend on the one before.
  ScanElement own_element(const LinearSystem& system) {
    const Index states = sweep_->states();
    ScanElement element = ScanElement::identity(states);
    if (schedule_->cohorts.empty()) return element;
    if (head_ != nullptr) {
      FirstStateResponse response(system, *head_, sweep_->gaps());
      sweep_->filter(*head_, {Vector::Zero(states), Matrix::Zero(states, states)},
                     [&](Range steps, const KalmanGain& gain, const ConstTile&,
                         const ConstTile& whitened) { response.follow(steps, gain, whitened); });
      element = response.element(sweep_->prediction());
      if (head_ == tail_) return element;
    }
    element.next = Conditional::identity(states, 1);
    if (tail_ != nullptr) {
      sweep_->filter(*tail_, {system.initial_mean, system.initial_covariance});
      element.next = Conditional::law(sweep_->prediction(), 1);
    }
    element.next.matrix = Matrix::Zero(states, states);
    return element;
  }

  double own_loss(const LinearSystem& system, const Gaussian& arriving, const Evidence& later,
                  LinearSystem* gradient) {
    const Gaussian initial{system.initial_mean, system.initial_covariance};
    double loss = 0;
    for (const Cohort& cohort : schedule_->cohorts) {
      loss += sweep_->filter(cohort, &cohort == head_ ? arriving : initial);
      if (!std::isfinite(loss)) return loss;
      if (gradient == nullptr) continue;
      std::optional<LaterRows> beyond;
      if (&cohort == tail_) beyond = later_rows_at(sweep_->prediction(), later);
      sweep_->pull_back(cohort, beyond ? &*beyond : nullptr, &cohort == head_ ? nullptr : gradient);
    }
    if (gradient != nullptr) sweep_->add_gradient(*gradient);
    return loss;
  }

  /// Over the ranks, in one message.
  double total(double loss, LinearSystem* gradient) const {
    if (gradient == nullptr) return comm_->sum(loss);
    Numbers sums;
    for_each_array(*gradient,
                   [&](auto part) { sums.insert(sums.end(), part.begin(), part.end()); });
    sums.push_back(loss);
    comm_->reduce(sums);
    auto next = sums.begin();
    for_each_array(*gradient, [&](auto part) {
      for (double& entry : part) entry = *next++;
    });
    return sums.back();
  }

  const Communicator* comm_;
  bool splits_ = false;
  std::optional<Schedule> schedule_;
  const Cohort *head_ = nullptr, *tail_ = nullptr;  // whose trial begins, or ends, on another rank
  std::optional<KalmanSweep> sweep_;
};

DistributedLikelihood::DistributedLikelihood(const Dataset& data, const Units& units)
    : work_(std::make_unique<Work>(data, units)) {}

DistributedLikelihood::DistributedLikelihood(DistributedLikelihood&&) noexcept = default;
DistributedLikelihood::~DistributedLikelihood() = default;

double DistributedLikelihood::evaluate(const LinearSystem& system, LinearSystem* gradient) {
  return work_->evaluate(system, gradient);
}

Index DistributedLikelihood::values() const {
  return work_->values;
}

double DistributedLikelihood::unit_loss() const {
  return work_->unit_loss;
}

}  // namespace hsde
