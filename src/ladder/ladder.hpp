#pragma once

#include "analysis/rolling.hpp"
#include "inference/course.hpp"
#include "linear/structure_search.hpp"

namespace hsde {

/// Chooses a model that the deck leaves open (docs/ladder.md). A search finds the best linear one.
/// That and the networks are then fitted to some rows, and a network wins only if it forecasts the
/// others better. It points into itself and into the data. All but `save` is collective.
class Ladder {
 public:
  Ladder(const Dataset& data, Options given);
  Ladder(const Ladder&) = delete;
  Ladder& operator=(const Ladder&) = delete;
  ~Ladder() = default;

  /// Returns false if it had to stop.
  [[nodiscard]] bool run(Driver& driver);

  /// The fit of all rows, at its start. Until the ladder has run, it is of the best linear model so
  /// far.
  [[nodiscard]] Course winner(const Notify& notify = {}) const;

  /// All that it has found; with `contestant`, all its state.
  [[nodiscard]] Numbers save() const;
  /// On any number of ranks. If a `contestant` was in training, it starts that anew.
  void restore(const Numbers& saved);

  std::vector<std::string> warnings;     // about the data
  std::unique_ptr<Training> contestant;  // that is being fitted to the rows of the contest

 private:
  /// In the order in which they compete; the simplest is first.
  enum class Entrant { linear, channel_network, chain_network };

  [[nodiscard]] std::vector<Entrant> entrants() const;
  /// The linear model from which a network starts: the best with the fewest cycles and trends,
  /// or a chain of enough states if that has too few.
  [[nodiscard]] LinearCandidate chain() const;
  [[nodiscard]] std::unique_ptr<Training> start(Entrant entrant, const Dataset& data,
                                                const Options& options, const Notify& notify) const;
  void start_contestant();
  [[nodiscard]] std::size_t best_entrant() const;
  [[nodiscard]] Choice describe() const;

  const Dataset* data_;
  Options given_;
  Units units_;                 // the same to the last bit on any number of ranks
  Dataset searched_, contest_;  // parts of the data
  RollingPlan forecasts_;
  std::vector<TrialRows> sample_;  // of the search, on every rank
  std::optional<StructureSearch> search_;
  std::optional<StructureSearch> deep_search_;  // of one chain, where the channels are few
  std::vector<Numbers> scores_;                 // of the entrants so far, at each origin
  Numbers losses_;                              // the last of each
  double seconds_ = 0;
};

}  // namespace hsde
