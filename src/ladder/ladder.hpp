#pragma once

#include "analysis/rolling.hpp"
#include "ladder/linear_rung.hpp"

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

  /// The fit of all rows, at its start. Until the ladder has run, it is of its first entrant.
  [[nodiscard]] Course winner() const;

  /// All that it has found; with `contestant`, all its state.
  [[nodiscard]] Numbers save() const;
  /// On any number of ranks. If a `contestant` was in training, it starts that anew.
  void restore(const Numbers& saved);

  std::vector<std::string> warnings;     // about the data
  std::unique_ptr<Training> contestant;  // in the contest, or after it as a rival

 private:
  struct Entrant {
    enum class Kind { counts, linear, surface, channel_network, chain_network };

    /// Such a one differs from those before it mostly in the next row's probability.
    [[nodiscard]] bool refines() const { return kind == Kind::counts || varying_diffusion; }

    Kind kind = Kind::linear;
    int states = 0;  // of counts, or of a surface
    bool varying_diffusion = false;
  };
  /// How an entrant has done.
  struct Standing {
    Numbers scores{};                 // at each origin
    double loss = 0;                  // the last of its training
    double held_out_loss = HUGE_VAL;  // only where an entrant `refines`
    bool overdispersed = true;
    double excess = 0;  // of the linear entrant's errors, over what it expected
  };

  /// In the order in which they compete; the simplest is first.
  [[nodiscard]] std::vector<Entrant> entrants() const;
  [[nodiscard]] std::vector<Entrant> measured_entrants() const;
  [[nodiscard]] bool has_contest() const;
  [[nodiscard]] Options options_of(const Entrant& entrant) const;
  [[nodiscard]] std::unique_ptr<Training> start(const Entrant& entrant, const Dataset& data,
                                                const Options& options) const;
  void start_contestant();
  /// Returns false if it had to stop.
  [[nodiscard]] bool compete(Driver& driver, Standing& standing);
  [[nodiscard]] double lead(std::size_t entrant, std::size_t over) const;
  [[nodiscard]] std::size_t best_entrant() const;
  /// The options of an entrant for its fit to all rows.
  [[nodiscard]] Options final_options(std::size_t entrant) const;
  /// The entrants for counts that came close to the winner.
  [[nodiscard]] std::vector<std::size_t> runners_up() const;
  /// Fits those to all rows. Returns false if it had to stop.
  [[nodiscard]] bool fit_runners_up(Driver& driver);
  [[nodiscard]] std::vector<Rival> fitted_runners_up() const;
  [[nodiscard]] Candidate describe(const Entrant& entrant) const;
  [[nodiscard]] Choice describe(const ModelOptions& model) const;

  const Dataset* data_;
  Options given_;
  bool counts_;
  std::optional<LinearRung> linear_;  // none if the values are surely counts
  Numbers scales_;                    // of the channels, for the scores
  Dataset contest_;                   // a part of the data
  std::vector<int> surfaces_;         // the dimensions that are worth a try
  RollingPlan forecasts_;
  std::vector<Standing> standings_;        // of the entrants so far
  std::vector<Numbers> runner_up_values_;  // the parameters of those so far; none if one failed
  double seconds_ = 0;
};

}  // namespace hsde
