#include "linear/kalman_sweep.hpp"

#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

namespace hsde {
namespace {

constexpr Index chunk_bytes = Index{32} << 20;
constexpr Index run_entries = 8192;  // of a run's means, so that they stay in the cache

void ensure_rows(Padded& matrix, Index rows, Index cols) {
  if (static_cast<const Tile&>(matrix).rows < rows) matrix = Padded(rows, cols);
}

}  // namespace

KalmanSweep::KalmanSweep(const Schedule& schedule, Index states, Index channels)
    : schedule_(&schedule), states_(states), channels_(channels), gaps_(schedule, states) {
  for (Padded* matrix :
       {&covariance_, &information_, &square_, &flipped_, &next_, &carried_, &information_sum_}) {
    *matrix = Padded(states, states);
  }
  for (Padded* matrix : {&readout_, &readout_gradient_, &wide_, &other_wide_}) {
    *matrix = Padded(channels, states);
  }
  for (Padded* matrix : {&transposed_readout_, &tall_}) *matrix = Padded(states, channels);
  for (Padded* matrix : {&noise_, &noise_gradient_, &small_, &precision_}) {
    *matrix = Padded(channels, channels);
  }
  for (Padded* row : {&readout_offset_, &readout_offset_gradient_}) *row = Padded(1, channels);
  response_gradient_ = Padded(schedule.drive.size(), states);
}

bool KalmanSweep::prepare(const LinearSystem& system) {
  copy_entries(readout_, view_of(system.readout));
  set_transposed(transposed_readout_, readout_);
  copy_entries(readout_offset_, as_row(system.readout_offset));
  copy_entries(noise_, view_of(system.noise));
  for (Padded* sum : {&readout_gradient_, &readout_offset_gradient_, &noise_gradient_}) {
    set_zero(*sum);
  }
  return gaps_.prepare(system);
}

void KalmanSweep::reserve(const Cohort& cohort) {
  const Index members = cohort.size(), steps = std::ssize(cohort.steps);
  const Index k = padded_size(states_), d = padded_size(channels_);
  const Index step_bytes = 8 * (k * k + d * (k + d) + members * (k + d) + 64);
  // No fewer steps than the square root of all, which bounds the checkpoints too.
  const auto fewest = static_cast<Index>(std::sqrt(static_cast<double>(steps)));
  chunk_length_ = std::min(steps, std::max(chunk_bytes / step_bytes, fewest));
  chunks_ = (steps + chunk_length_ - 1) / chunk_length_;
  run_length_ = std::min(chunk_length_, std::max<Index>(run_entries / k, 16 * k) / members + 1);

  checkpoints_.resize(std::max(std::ssize(checkpoints_), chunks_));
  for (Index chunk = 0; chunk < chunks_; ++chunk) {
    ensure_rows(checkpoints_[chunk].covariance, states_, states_);
    ensure_rows(checkpoints_[chunk].means, members, states_);
  }
  ensure_rows(filtered_means_, chunk_length_ * members, states_);
  ensure_rows(whitened_, chunk_length_ * members, channels_);
  for (Padded* rows : {&means_, &scores_, &carried_scores_, &smoothed_means_}) {
    ensure_rows(*rows, (run_length_ + 1) * members, states_);
  }
  ensure_rows(innovations_, run_length_ * members, channels_);
}

Range KalmanSweep::chunk_steps(const Cohort& cohort, Index chunk) const {
  return {chunk * chunk_length_, std::min((chunk + 1) * chunk_length_, std::ssize(cohort.steps))};
}

double KalmanSweep::filter(const Cohort& cohort, const Gaussian& start, const Observer& observer) {
  reserve(cohort);
  const Index members = cohort.size();
  copy_entries(covariance_, view_of(start.covariance));
  for (Index m = 0; m < members; ++m) copy_entries(means_.rows(m, 1), as_row(start.mean));
  double loss = 0;
  for (Index chunk = 0; chunk < chunks_ && std::isfinite(loss); ++chunk) {
    set_scaled(checkpoints_[chunk].covariance, covariance_);
    set_scaled(checkpoints_[chunk].means, means_.rows(0, members));
    loss += filter_chunk(cohort, chunk, observer);
  }
  return loss;
}

Gaussian KalmanSweep::prediction() const {
  return {matrix_of(means_.rows(0, 1)).transpose(), matrix_of(covariance_)};
}

double KalmanSweep::filter_chunk(const Cohort& cohort, Index chunk, const Observer& observer) {
  const Range steps = chunk_steps(cohort, chunk);
  const Index members = cohort.size();
  runs_.clear();
  Index gains = 0;
  bool steady = false;
  std::optional<RootFilter> roots;
  if (chunk == 0 && RootFilter::is_needed(covariance_, readout_, noise_)) {
    roots.emplace(covariance_, readout_, noise_);
  }
  double loss = 0;
  for (Index t = steps.begin; t < steps.end && std::isfinite(loss); t = runs_.back().steps.end) {
    const RowStep step = cohort.steps[t];
    Index end = t + 1;
    if (steady && step == cohort.steps[t - 1]) {
      const Index limit = std::min(steps.end, t + run_length_);
      while (end < limit && cohort.steps[end] == step) ++end;
    } else {
      if (++gains > std::ssize(gains_)) {
        gains_.push_back({Padded(channels_, states_), Padded(channels_, channels_),
                          Padded(states_, states_), Numbers(channels_)});
      }
      KalmanGain& gain = gains_[gains - 1];
      if (roots) {
        roots->update(schedule_->patterns[step.pattern], gain);
        if (roots->predict(gaps_.at(step.gap).map, covariance_)) roots.reset();
      } else {
        update_covariance(schedule_->patterns[step.pattern], gain);
        steady = predict_covariance(gaps_.at(step.gap).map, gain);
      }
    }
    const Run& run = runs_.emplace_back(Run{{t, end}, gains - 1});
    const Index first_row = (t - steps.begin) * members, rows = (end - t) * members;
    loss += filter_means(cohort, run, first_row);
    if (observer) {
      observer(run.steps, gains_[run.gain], innovations_.rows(0, rows),
               whitened_.rows(first_row, rows));
    }
  }
  return loss;
}

// Eliminates [S | I], with S in `small_`.
void KalmanSweep::whiten(const std::vector<std::uint8_t>& seen, KalmanGain& gain) {
  const Tile s = small_, w = gain.whitener;
  set_zero(w);
  for (Index d = 0; d < channels_; ++d) {
    gain.variance[d] = s(d, d);
    w(d, d) = seen[d];
  }
  double determinant = 1;
  gain.constant = 0;
  for (Index d = 0; d < channels_; ++d) {
    if (seen[d] == 0) continue;
    const double pivot = s(d, d), inverse = 1 / pivot, scale = std::sqrt(inverse);
    const double* const s_row = &s(d, 0);
    double* const w_row = &w(d, 0);
    for (Index i = d + 1; i < channels_; ++i) {
      if (seen[i] == 0) continue;
      const double factor = s_row[i] * inverse;
      for (Index j = i; j < channels_; ++j) s(i, j) -= factor * s_row[j];
      for (Index j = 0; j <= d; ++j) w(i, j) -= factor * w_row[j];
    }
    for (Index j = 0; j <= d; ++j) w_row[j] *= scale;
    determinant *= 2 * std::numbers::pi * pivot;
    if (determinant < 1e-100 || determinant > 1e100) {
      gain.constant += std::log(std::exchange(determinant, 1)) / 2;
    }
  }
  gain.constant += std::log(determinant) / 2;
}

// Joseph's form, (I - K C) P (I - K C)^T + K R K^T, by corrections of rank D. The plain form would
// lose the small variance that a precise row leaves of a broad one.
void KalmanSweep::update_covariance(const std::vector<std::uint8_t>& seen, KalmanGain& gain) {
  const Tile filtered = gain.filtered;
  set_product(wide_, readout_, covariance_);
  set_product(small_, wide_, transposed_readout_, {.plus = &noise_(0, 0)});
  whiten(seen, gain);
  set_product(other_wide_, gain.whitener, wide_);
  set_product(gain.gain, gain.whitener.transposed(), other_wide_);
  set_product(filtered, wide_.transposed(), gain.gain, {.scale = -1, .plus = &covariance_(0, 0)});
  set_product(wide_, readout_, filtered);
  add_product(wide_, noise_, gain.gain, -1);
  add_product(filtered, gain.gain.transposed(), wide_, -1);
}

bool KalmanSweep::predict_covariance(const GapMap& map, const KalmanGain& gain) {
  set_product(square_, map.matrix, gain.filtered, {.left = gaps_.band()});
  set_transposed(flipped_, square_);
  set_product(next_, map.matrix, flipped_, {.plus = map.noise.data, .left = gaps_.band()});
  add_transposed(next_, 0.5);
  std::swap(next_, covariance_);
  return agree_to_rounding(covariance_, next_);
}

ConstTile KalmanSweep::drives(const Cohort& cohort, Range pieces) const {
  const Index width = schedule_->drive.size(), members = cohort.size();
  return ConstTile::dense(&cohort.drives[pieces.begin * members * width], pieces.size() * members,
                          width);
}

void KalmanSweep::run_pieces(const Cohort& cohort, Range pieces) {
  const Index members = cohort.size();
  ensure_rows(partial_offsets_, pieces.size() * members, states_);
  for (Index n = 0; n < pieces.size(); ++n) {
    const Index piece = pieces.begin + n;
    const GapTable::Entry& entry = gaps_.at(cohort.piece_gaps[piece]);
    const Tile offset = partial_offsets_.rows(n * members, members);
    set_product(offset, drives(cohort, {piece, piece + 1}), entry.transposed_response);
    if (n == 0) continue;
    add_product(offset, partial_offsets_.rows((n - 1) * members, members), entry.transposed_matrix);
  }
}

void KalmanSweep::set_offsets(const Cohort& cohort, Range steps, const Tile& offsets) {
  const Range all{cohort.first_piece[steps.begin], cohort.first_piece[steps.end]};
  if (all.size() == steps.size()) {
    set_product(offsets, drives(cohort, all),
                gaps_.at(cohort.steps[steps.begin].gap).transposed_response);
    return;
  }
  const Index members = cohort.size();
  for (Index t = steps.begin; t < steps.end; ++t) {
    const Range pieces{cohort.first_piece[t], cohort.first_piece[t + 1]};
    run_pieces(cohort, pieces);
    set_scaled(offsets.middle_rows((t - steps.begin) * members, members),
               partial_offsets_.rows((pieces.size() - 1) * members, members));
  }
}

// Then one product a step has to wait for the step before, and the others take the run at once.
bool KalmanSweep::closes_loop(const Cohort& cohort, const Run& run) const {
  return cohort.size() < 4 && run.steps.size() > 2 + channels_;
}

double KalmanSweep::filter_means(const Cohort& cohort, const Run& run, Index first_row) {
  const Index members = cohort.size(), rows = run.steps.size() * members;
  const KalmanGain& gain = gains_[run.gain];
  const Tile innovations = innovations_.rows(0, rows), whitened = whitened_.rows(first_row, rows);
  const Tile filtered = filtered_means_.rows(first_row, rows);
  const double* const values = &cohort.values[run.steps.begin * members * channels_];
  for_each_entry(innovations, [&](Index row, Index d) {
    innovations(row, d) = values[row * channels_ + d] - readout_offset_(0, d);
  });
  set_offsets(cohort, run.steps, means_.rows(members, rows));

  const Padded& forward = gaps_.at(cohort.steps[run.steps.begin].gap).transposed_matrix;
  const auto update = [&](Index first, Index count) {
    const Tile mean = means_.rows(first, count), innovation = innovations.middle_rows(first, count);
    add_product(innovation, mean, transposed_readout_, -1);
    set_product(filtered.middle_rows(first, count), innovation, gain.gain, {.plus = mean.data});
  };
  if (closes_loop(cohort, run)) {
    set_product(wide_, gain.gain, forward);
    set_scaled(square_, forward);
    add_product(square_, transposed_readout_, wide_, -1);
    add_product(means_.rows(members, rows), innovations, wide_);
    run_recurrence(means_.rows(0, rows + members), square_, members);
    update(0, rows);
  } else {
    for (Index row = 0; row < rows; row += members) {
      update(row, members);
      add_product(means_.rows(row + members, members), filtered.middle_rows(row, members), forward);
    }
  }
  set_scaled(means_.rows(0, members), means_.rows(rows, members));
  set_transposed(small_, gain.whitener);
  set_product(whitened, innovations, small_);
  return static_cast<double>(rows) * gain.constant + sum_of_squares(whitened) / 2;
}

}  // namespace hsde
