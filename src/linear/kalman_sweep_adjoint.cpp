#include <utility>

#include "linear/kalman_sweep.hpp"

// The adjoint of the filter is the disturbance smoother. Its N does not depend on the data, so a
// cohort shares it, and it too reaches a steady state.

namespace hsde {

void KalmanSweep::pull_back(const Cohort& cohort, const LaterRows* later, LinearSystem* gradient) {
  const Index members = cohort.size();
  const Tile scores = scores_.rows(0, members);
  set_zero(scores);
  set_zero(information_);
  if (later != nullptr) {
    copy_entries(scores, as_row(later->score));
    copy_entries(information_, view_of(later->information));
  }
  for (Index chunk = chunks_ - 1; chunk >= 0; --chunk) {
    if (chunk < chunks_ - 1) {
      set_scaled(covariance_, checkpoints_[chunk].covariance);
      set_scaled(means_, checkpoints_[chunk].means.rows(0, members));
      filter_chunk(cohort, chunk, {});
    }
    for (Index n = std::ssize(runs_) - 1; n >= 0; --n) {
      const Run& run = runs_[n];
      set_transposed(tall_, gains_[run.gain].gain);  // K, for both
      pull_back_covariances(cohort, run);
      pull_back_means(cohort, run, (run.steps.begin - runs_[0].steps.begin) * members);
    }
  }
  if (gradient == nullptr) return;
  set_scaled(square_, information_, static_cast<double>(members));
  add_product(square_, scores.transposed(), scores, -1);
  add_transposed(square_, 0.25);
  for_each_entry(view_of(gradient->initial_covariance),
                 [&](Index i, Index j) { gradient->initial_covariance(i, j) += square_(i, j); });
  for_each_entry(scores, [&](Index m, Index k) { gradient->initial_mean(k) -= scores(m, k); });
}

void KalmanSweep::add_gradient(LinearSystem& gradient) {
  gaps_.add_gradient(gradient);
  add_transposed(noise_gradient_, 0.5);
  gradient.readout += matrix_of(readout_gradient_);
  gradient.readout_offset += matrix_of(readout_offset_gradient_).transpose();
  gradient.noise += matrix_of(noise_gradient_);
}

// Leaves N F in `flipped_`, M = F^T N F in `carried_`, and K^T M in `wide_`.
void KalmanSweep::carry_information(const GapMap& map, const KalmanGain& gain,
                                    const ConstTile& information) {
  set_product(square_, map.matrix.transposed(), information, {.left = gaps_.band()});
  set_transposed(flipped_, square_);
  set_product(carried_, map.matrix.transposed(), flipped_, {.left = gaps_.band()});
  set_product(wide_, gain.gain, carried_);
}

// N = (I - K C)^T M (I - K C) + C^T S^-1 C, into `next_`.
void KalmanSweep::add_row_information(const KalmanGain& gain) {
  set_product(next_, wide_.transposed(), readout_, {.scale = -1, .plus = &carried_(0, 0)});
  set_product(other_wide_, gain.gain, next_);
  add_product(other_wide_, precision_, readout_, -1);
  add_product(next_, readout_.transposed(), other_wide_, -1);
  add_transposed(next_, 0.5);
}

void KalmanSweep::pull_back_covariances(const Cohort& cohort, const Run& run) {
  const KalmanGain& gain = gains_[run.gain];
  GapTable::Entry& entry = gaps_.at(cohort.steps[run.steps.begin].gap);
  const auto members = static_cast<double>(cohort.size());
  const double rows = members * static_cast<double>(run.steps.size());
  set_product(precision_, gain.whitener.transposed(), gain.whitener);

  // The gradient is linear in N, so a run needs only the sum.
  if (run.steps.size() == 1) {
    carry_information(entry.map, gain, information_);
    add_row_information(gain);
    add_scaled(entry.gradient.noise, information_, members / 2);
    std::swap(information_, next_);
  } else {
    set_zero(information_sum_);
    for (Index left = run.steps.size() - 1; left >= 0; --left) {
      add_scaled(information_sum_, information_);
      carry_information(entry.map, gain, information_);
      add_row_information(gain);
      std::swap(information_, next_);
      if (agree_to_rounding(information_, next_)) {
        add_scaled(information_sum_, information_, static_cast<double>(left));
        break;
      }
    }
    carry_information(entry.map, gain, information_sum_);
    add_scaled(entry.gradient.noise, information_sum_, members / 2);
  }
  set_product(entry.gradient.matrix, flipped_, gain.filtered,
              {.scale = members, .plus = entry.gradient.matrix.data, .wanted = gaps_.wanted()});
  add_scaled(readout_gradient_, gain.gain, rows);
  add_product(readout_gradient_, wide_, gain.filtered, -members);
  add_scaled(noise_gradient_, precision_, rows / 2);
  add_product(noise_gradient_, wide_, tall_, members / 2);
}

void KalmanSweep::pull_back_means(const Cohort& cohort, const Run& run, Index first_row) {
  const Index members = cohort.size(), rows = run.steps.size() * members;
  const Index gap = cohort.steps[run.steps.begin].gap;
  const KalmanGain& gain = gains_[run.gain];
  GapTable::Entry& entry = gaps_.at(gap);
  const Tile later = scores_.rows(members, rows), carried = carried_scores_.rows(0, rows);
  const Tile errors = innovations_.rows(0, rows);  // S^-1 v at first, then u
  set_scaled(scores_.rows(rows, members), scores_.rows(0, members));
  set_product(errors, whitened_.rows(first_row, rows), gain.whitener);

  const auto carry = [&](Index first, Index count) {
    const Tile part = carried.middle_rows(first, count);
    set_product(part, later.middle_rows(first, count), entry.map.matrix);
    add_product(errors.middle_rows(first, count), part, tall_, -1);
  };
  if (closes_loop(cohort, run)) {
    set_product(wide_, gain.gain, entry.transposed_matrix);
    set_product(square_, wide_.transposed(), readout_, {-1, entry.map.matrix.data});
    set_product(scores_.rows(0, rows), errors, readout_);
    run_recurrence(scores_.rows(0, rows + members), square_, -members);
    carry(0, rows);
  } else {
    for (Index row = rows - members; row >= 0; row -= members) {
      carry(row, members);
      set_product(scores_.rows(row, members), errors.middle_rows(row, members), readout_,
                  {.plus = &carried(row, 0)});
    }
  }

  const Tile smoothed = smoothed_means_.rows(0, rows);
  set_product(smoothed, carried, gain.filtered, {.plus = &filtered_means_(first_row, 0)});
  const GapMap& by = entry.gradient;
  set_product(by.matrix, later.transposed(), smoothed, {-1, by.matrix.data, {}, gaps_.wanted()});
  set_product(by.noise, later.transposed(), later, {-0.5, by.noise.data, {}, gaps_.wanted()});
  add_product(readout_gradient_, errors.transposed(), smoothed, -1);
  add_product(noise_gradient_, errors.transposed(), errors, -0.5);
  const double one = 1;
  add_product(readout_offset_gradient_, {&one, 1, rows, 0, 0}, errors, -1);
  pull_back_offsets(cohort, run.steps, later);
}

// Also settles the steps' own gap.
void KalmanSweep::pull_back_offsets(const Cohort& cohort, Range steps, const ConstTile& scores) {
  const auto add_response = [&](GapMap& gradient, const ConstTile& score, Range pieces) {
    const ConstTile drive = drives(cohort, pieces);
    set_product(response_gradient_, drive.transposed(), score);
    for_each_entry(gradient.response,
                   [&](Index k, Index j) { gradient.response(k, j) -= response_gradient_(j, k); });
  };
  const Index members = cohort.size(), gap = cohort.steps[steps.begin].gap;
  const Range all{cohort.first_piece[steps.begin], cohort.first_piece[steps.end]};
  const bool uncut = all.size() == steps.size();
  if (uncut) add_response(gaps_.at(gap).gradient, scores, all);
  gaps_.settle(gap);
  if (uncut) return;

  for (Index t = steps.begin; t < steps.end; ++t) {
    const Range pieces{cohort.first_piece[t], cohort.first_piece[t + 1]};
    run_pieces(cohort, pieces);
    Tile score = carried_scores_.rows(0, members), earlier = smoothed_means_.rows(0, members);
    set_scaled(score, scores.middle_rows((t - steps.begin) * members, members));
    for (Index n = pieces.size() - 1; n >= 0; --n) {
      const Index piece = pieces.begin + n;
      GapTable::Entry& entry = gaps_.at(cohort.piece_gaps[piece]);
      add_response(entry.gradient, score, {piece, piece + 1});
      if (n > 0) {
        set_product(entry.gradient.matrix, score.transposed(),
                    partial_offsets_.rows((n - 1) * members, members),
                    {-1, entry.gradient.matrix.data, {}, gaps_.wanted()});
        set_product(earlier, score, entry.map.matrix);
        std::swap(score, earlier);
      }
      gaps_.settle(cohort.piece_gaps[piece]);
    }
  }
}

}  // namespace hsde
