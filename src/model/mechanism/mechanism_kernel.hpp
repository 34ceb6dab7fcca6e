#pragma once

#include <functional>
#include <span>

#include "base/random.hpp"
#include "model/forcing.hpp"
#include "model/mechanism/laws.hpp"
#include "model/mechanism/mechanism.hpp"

namespace hsde {

/// Evaluates a Mechanism. Each lane has its own parameters, effects and state; time and inputs are
/// those of one trial. Times are in typical gaps since its first row.
class MechanismKernel {
 public:
  using Values = Pack<double>;

  /// It points to both.
  MechanismKernel(const Mechanism& of, const Units& its_units);

  /// Gives all lanes these values, laid out as the Parameters.
  void load(std::span<const double> parameters);
  /// Takes up the present coordinates and effects.
  void refresh();
  [[nodiscard]] Values& operator[](Node node) { return evaluator_[node]; }

  /// When the first values hold: at the first row, or at an earlier dose.
  [[nodiscard]] double first_time(const Forcing& forcing) const;
  /// Goes to that time, and puts z at its mean there.
  void begin(const Forcing& forcing);
  void go_to(double time, const Forcing& forcing);
  /// Carries the flow's variables on to `time`. Lanes that diverge become NaN. `stir(h)` is called
  /// before and after each step of length 2 h.
  void advance(const Mechanism::Flow& flow, double time,
               const std::function<void(Values)>& stir = {});
  /// Of a channel's law, here and now.
  [[nodiscard]] LawArguments arguments(Index channel);
  void run(const Tape& tape) { evaluator_.run(tape); }

  // These take and give `states` of a Model: z, and then eta.

  /// Takes them up. Without their effects, they are those of the typical trial.
  void place(ConstLanes<double> states);
  /// Turns standard normal numbers into states at `first_time`.
  void draw_first(const Forcing& forcing, Lanes<double> states);
  /// Follows the SDE on to `time`, as PriorPaths::advance does.
  void simulate(double time, Draws<double> draws, Values sign, Lanes<double> states);
  /// Writes the outputs of `tape`, here and now.
  void evaluate(const Tape& tape, Lanes<double> out);
  /// A standardised observation [D] from the standard normal `noise` [D].
  void observe(ConstLanes<double> noise, Lanes<double> out);

  const Mechanism* mechanism;
  const Units* units;

 private:
  void set_clock(Values time);
  void apply_doses(const Mechanism::Flow& flow);
  /// Over a stretch in which no input jumps.
  void integrate(const Mechanism::Flow& flow, double length,
                 const std::function<void(Values)>& stir);

  Evaluator evaluator_;
  Forcing forcing_;
  double now_ = 0;
  Batch<double> inputs_, noise_, before_, total_, slope_;
};

}  // namespace hsde
