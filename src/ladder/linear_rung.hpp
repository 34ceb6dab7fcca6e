#pragma once

#include "inference/course.hpp"
#include "linear/structure_search.hpp"

namespace hsde {

/// The law of the noise, the search for a linear model, and the fits that start from what it finds.
/// It points into itself and into the data. All that makes or runs something is collective.
class LinearRung {
 public:
  LinearRung(const Dataset& data, const Options& given);
  LinearRung(const LinearRung&) = delete;
  LinearRung& operator=(const LinearRung&) = delete;
  ~LinearRung() = default;

  /// Each returns false if it had to stop. The second finds a `chain` that is deep enough.
  [[nodiscard]] bool search(Driver& driver);
  [[nodiscard]] bool deepen(Driver& driver);
  [[nodiscard]] bool finished() const { return search_->finished(); }

  /// Best first; none in the first steps.
  [[nodiscard]] std::vector<LinearCandidate> compared() const { return search_->compared(); }
  /// The linear model from which a network starts: the best with the fewest cycles and trends,
  /// or a chain of enough states if that has too few.
  [[nodiscard]] LinearCandidate chain() const;

  /// `options`, with the law of the noise.
  [[nodiscard]] Options with_law(Options options) const;
  /// The plan for the best linear model so far, and its start. Before there is one, white noise
  /// stands in.
  [[nodiscard]] Plan plan(const Dataset& data, const Options& options) const;
  void start(Training& training) const;
  /// The other structures that were compared, with their weights and the winner's `unrest`. There
  /// are none unless the search saw all rows.
  [[nodiscard]] std::vector<Rival> rivals(const Dataset& data, const Options& options,
                                          double unrest) const;
  /// The mean absolute error of the late forecasts of a linear `model`, over what they expect;
  /// at least 1.
  [[nodiscard]] double late_excess(const Model& model) const;
  /// Gives a network with the states of the `chain` its values.
  void start_from_chain(Problem& problem) const;

  [[nodiscard]] Index states(const Structure& structure) const;
  [[nodiscard]] std::string name(const Structure& structure) const;
  [[nodiscard]] std::string words(const Structure& structure) const;

  [[nodiscard]] Numbers save() const;
  void restore(const Numbers& saved);

  Units units;  // the same to the last bit on any number of ranks; time is in gaps between rows
  double network_time = 1;  // a network's unit of time
  bool noise_follows_level = false;
  std::vector<std::string> warnings;  // about the data

 private:
  bool dated_;
  ObservationOptions law_;
  std::optional<Dataset> searched_;
  std::vector<TrialRows> sample_;  // of the search, on every rank
  std::optional<StructureSearch> search_;
  std::optional<StructureSearch> deep_search_;  // of one chain, where the channels are few
};

}  // namespace hsde
