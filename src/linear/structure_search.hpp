#pragma once

#include <span>
#include <vector>

#include "linear/components.hpp"
#include "linear/effort.hpp"
#include "linear/late_forecasts.hpp"
#include "linear/moves.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// With fewer fitted rows than this, no band can be trusted.
inline constexpr Index least_rows_to_search = 3;

/// Finds the Structure of a linear model, and fits it (docs/linear_search.md). It works in rounds,
/// whose fits the ranks share. Between steps every rank holds all of its state, and the result does
/// not depend on their number.
class StructureSearch {
 public:
  /// Every rank passes the same `trials`, which must outlive it. Refuses constraints that make no
  /// sense. Does not communicate.
  StructureSearch(const Communicator& comm, std::span<const TrialRows> trials, Index inputs,
                  const StructureConstraints& constraints = {});

  /// For one process, which needs no MPI.
  StructureSearch(std::span<const TrialRows> trials, Index inputs,
                  const StructureConstraints& constraints = {});

  [[nodiscard]] bool finished() const { return stage_ == Stage::finished; }
  /// A fraction of a second's work. Collective. Fails if no structure can be fitted.
  void step();

  /// In nominal seconds of one core. What is left is a bound, and never grows.
  [[nodiscard]] double work_done() const;
  [[nodiscard]] double work_left() const;

  /// One for each structure that has been fitted, best first; none in the first steps.
  [[nodiscard]] std::vector<LinearCandidate> compared() const;
  /// The first of those, which must exist, and its predictive system.
  [[nodiscard]] LinearCandidate best() const { return of_channels(entries_.front().candidate); }
  [[nodiscard]] LinearSystem system() const { return predictive_system(best(), channel_size_); }
  [[nodiscard]] const SampleSize& size() const { return channel_size_; }

  /// For an object that was constructed alike, on any number of ranks. Neither communicates.
  [[nodiscard]] Numbers save() const;
  void restore(const Numbers& saved);

 private:
  enum class Stage {
    new_search,
    plain_seeds,
    cyclic_seeds,
    climbing,
    restarting,
    polishing,
    finished
  };

  /// A fit of the present round.
  struct Attempt {
    LinearCandidate candidate;  // its start, and in the end its result
    Index most_evaluations = 0, evaluations = 0;
    Numbers state{};  // of its StructureFit, once begun
    Index reviewed_at = 0;
    double reviewed_loss = HUGE_VAL;
    bool done = false;
  };
  struct Entry {
    LinearCandidate candidate;
    bool expanded = false;
  };

  template <class Self, class Archive>
  static void fields(Self& self, Archive& archive);
  template <class SomeAttempt, class Archive>
  static void attempt_fields(SomeAttempt& attempt, Archive& archive);

  void advance(Attempt& attempt);
  void advance_together();
  void close_round();
  void rank_entries();
  void measure_dispersion();
  void deepen_plain_chain();
  void climb();
  void weigh_late_forecasts();
  [[nodiscard]] LinearCandidate of_channels(const LinearCandidate& candidate) const;
  void open_round();
  void admit(std::vector<LinearCandidate> starts, double share);
  void record(const LinearCandidate& fitted);
  [[nodiscard]] bool was_tried(const Structure& structure) const;

  const Communicator* comm_ = nullptr;
  SampleSize channel_size_;
  std::optional<Components> components_;
  std::span<const TrialRows> trials_;  // of the components, if there are any
  SampleSize size_;                    // of those
  KalmanLikelihood likelihood_;
  LateForecasts late_forecasts_;
  EffortModel effort_;
  Moves moves_;

  Stage stage_ = Stage::new_search;
  double spent_ = 0;       // on the rounds that are closed
  double dispersion_ = 1;  // multiplies the cost of each structure
  std::vector<Attempt> round_;
  std::vector<Entry> entries_;            // best first
  std::vector<LinearCandidate> shallow_;  // on their way to the memory that was asked for
  std::vector<Structure> tried_;          // as they were proposed
};

}  // namespace hsde
