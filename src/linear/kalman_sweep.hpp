#pragma once

#include <functional>
#include <vector>

#include "filter/gaussian.hpp"
#include "linear/discretizer.hpp"
#include "linear/root_filter.hpp"

// The Kalman filter and its adjoint, in the notation of docs/linear_kalman.md. Means are rows, so
// that a cohort's trials, and the rows that share a gain, are multiplied together.

namespace hsde {

/// What the rows after a stretch say of the state that it predicts: the loss has the gradient -r by
/// that state's mean, and (N - r r^T) / 2 by its covariance.
struct LaterRows {
  Vector score;        // r
  Matrix information;  // N
};

class KalmanSweep {
 public:
  /// Consecutive steps with one gain and one gap.
  struct Run {
    Range steps;
    Index gain = 0;
  };
  /// Is shown each run's innovations [steps * M, D], as they are and whitened.
  using Observer = std::function<void(Range steps, const KalmanGain&, const ConstTile& innovations,
                                      const ConstTile& whitened)>;

  /// `schedule` must outlive it.
  KalmanSweep(const Schedule& schedule, Index states, Index channels);

  [[nodiscard]] Index states() const { return states_; }

  /// False if the system is of no use. Clears the gradient.
  [[nodiscard]] bool prepare(const LinearSystem& system);

  /// -log p of a cohort whose first state has the law `start`. Not finite if the filter breaks
  /// down.
  double filter(const Cohort& cohort, const Gaussian& start, const Observer& observer = {});
  /// After `filter`: the law that the first member predicts beyond its last gap.
  [[nodiscard]] Gaussian prediction() const;

  /// After `filter`: takes the adjoint. `later` is null unless the cohort's one trial continues.
  /// If `gradient` is given, that by `start` is added to its initial law.
  void pull_back(const Cohort& cohort, const LaterRows* later, LinearSystem* gradient);
  /// Adds the rest of what was pulled back since `prepare`.
  void add_gradient(LinearSystem& gradient);

  /// For an Observer, which may ask for the transition of its run.
  [[nodiscard]] GapTable& gaps() { return gaps_; }

 private:
  void reserve(const Cohort& cohort);
  [[nodiscard]] Range chunk_steps(const Cohort& cohort, Index chunk) const;
  double filter_chunk(const Cohort& cohort, Index chunk, const Observer& observer);
  void update_covariance(const std::vector<std::uint8_t>& seen, KalmanGain& gain);
  void whiten(const std::vector<std::uint8_t>& seen, KalmanGain& gain);
  /// Returns whether it has stopped changing.
  bool predict_covariance(const GapMap& map, const KalmanGain& gain);
  double filter_means(const Cohort& cohort, const Run& run, Index first_row);
  void set_offsets(const Cohort& cohort, Range steps, const Tile& offsets);
  /// Leaves the offset after each piece of a step in `partial_offsets_`.
  void run_pieces(const Cohort& cohort, Range pieces);
  [[nodiscard]] ConstTile drives(const Cohort& cohort, Range pieces) const;
  [[nodiscard]] bool closes_loop(const Cohort& cohort, const Run& run) const;

  void pull_back_means(const Cohort& cohort, const Run& run, Index first_row);
  void pull_back_offsets(const Cohort& cohort, Range steps, const ConstTile& scores);
  void pull_back_covariances(const Cohort& cohort, const Run& run);
  void carry_information(const GapMap& map, const KalmanGain& gain, const ConstTile& information);
  void add_row_information(const KalmanGain& gain);

  const Schedule* schedule_;
  Index states_, channels_;
  GapTable gaps_;
  Padded readout_, transposed_readout_, readout_offset_, noise_;

  // A long cohort is filtered in chunks, and only each chunk's start is kept for the adjoint.
  struct Checkpoint {
    Padded covariance, means;
  };
  std::vector<Checkpoint> checkpoints_;
  Index chunk_length_ = 0, chunks_ = 0, run_length_ = 0;
  std::vector<Run> runs_;
  std::vector<KalmanGain> gains_;
  Padded filtered_means_, whitened_;  // [chunk * M, K or D]

  Padded covariance_, information_;  // P and N
  Padded means_, scores_;            // [(run + 1) * M, K]: a and r
  Padded innovations_, carried_scores_, smoothed_means_, partial_offsets_;
  Padded readout_gradient_, readout_offset_gradient_, noise_gradient_, response_gradient_;

  // Scratch: [K, K], [D, K], [K, D] and [D, D].
  Padded square_, flipped_, next_, carried_, information_sum_;
  Padded wide_, other_wide_, tall_, small_, precision_;
};

}  // namespace hsde
