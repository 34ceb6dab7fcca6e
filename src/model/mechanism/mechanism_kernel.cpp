#include "model/mechanism/mechanism_kernel.hpp"

namespace hsde {

MechanismKernel::MechanismKernel(const Mechanism& of, const Units& its_units)
    : mechanism(&of),
      units(&its_units),
      evaluator_(of.graph),
      inputs_(std::ssize(of.inputs)),
      noise_(std::ssize(of.shocks.outputs) / of.states()),
      before_(std::ssize(of.flows.back().variables)),
      total_(before_.rows),
      slope_(before_.rows) {}

void MechanismKernel::load(std::span<const double> parameters) {
  for (Index n = 0; n < mechanism->slot.rows; ++n)
    evaluator_[mechanism->coordinates[n]] = parameters[mechanism->slot.offset + n];
}

void MechanismKernel::refresh() {
  run(mechanism->to_values);
  for (std::size_t p = 0; p < mechanism->values.size(); ++p)
    evaluator_[mechanism->values[p]] = evaluator_[mechanism->to_values.outputs[p]];
}

double MechanismKernel::first_time(const Forcing& forcing) const {
  return mechanism->has_doses ? std::min(forcing.first_knot(), 0.0) : 0;
}

void MechanismKernel::set_clock(Values time) {
  evaluator_[mechanism->time] = forcing_.origin() + units->time * time;
  if (inputs_.rows > 0 && !forcing_.is_piecewise_constant()) {
    forcing_.load(time, inputs_);
    for (Index u = 0; u < inputs_.rows; ++u) evaluator_[mechanism->inputs[u]] = inputs_(u);
  }
}

void MechanismKernel::go_to(double time, const Forcing& forcing) {
  forcing_ = forcing;
  now_ = time;
  if (inputs_.rows > 0) forcing_.load<double>(time + Forcing::inset, 0, inputs_);
  for (Index u = 0; u < inputs_.rows; ++u) evaluator_[mechanism->inputs[u]] = inputs_(u)[0];
  set_clock(time);
}

void MechanismKernel::begin(const Forcing& forcing) {
  go_to(first_time(forcing), forcing);
  run(mechanism->first_mean);
  for (Index k = 0; k < mechanism->states(); ++k)
    evaluator_[mechanism->z[k]] = evaluator_[mechanism->first_mean.outputs[k]];
}

void MechanismKernel::apply_doses(const Mechanism::Flow& flow) {
  bool any = false;
  for (Index u = 0; u < inputs_.rows; ++u) {
    const double amount = forcing_.dose(now_, u);
    evaluator_[mechanism->doses[u]] = amount;
    any = any || amount != 0;
  }
  if (!any) return;
  evaluate(flow.jumps, slope_);
  for (Index n = 0; const Node variable : flow.variables) evaluator_[variable] = slope_(n++);
}

void MechanismKernel::advance(const Mechanism::Flow& flow, double time,
                              const std::function<void(Values)>& stir) {
  while (time - now_ > Forcing::inset) {
    if (mechanism->has_doses) apply_doses(flow);
    const double length = std::min(time - now_, forcing_.until_knot(now_));
    integrate(flow, length, stir);
    go_to(now_ + length, forcing_);
  }
  now_ = time;
}

// Runge and Kutta's classical scheme. All steps but the last are as long as they may be, so the
// result is continuous in the parameters.
void MechanismKernel::integrate(const Mechanism::Flow& flow, double length,
                                const std::function<void(Values)>& stir) {
  constexpr double longest = 0.25, shortest = 5e-4;  // in typical gaps
  const double turn = stir ? 0.15 : 0.3;             // step times the fastest rate
  const Index count = std::ssize(flow.variables);
  for (Values left = length; any_less(Values(0), left);) {
    const Values time = now_ + length - left;
    set_clock(time);
    run(flow.rates);
    const Values allowed = min(turn / sqrt(evaluator_[flow.rates.outputs[count]]), longest);
    const Values sound = if_less(0, left, if_less(shortest, allowed, 1, NAN), 1);
    const Values h = if_less(0, left, min(allowed, left), 0) * sound;
    if (stir) {
      stir(h / 2);
      run(flow.rates);
    }
    for (Index n = 0; n < count; ++n) total_(n) = before_(n) = evaluator_[flow.variables[n]];
    for (const auto& [weight, along] :
         {std::pair{1 / 6., 0.5}, {1 / 3., 0.5}, {1 / 3., 1}, {1 / 6., 0}}) {
      for (Index n = 0; n < count; ++n) slope_(n) = h * evaluator_[flow.rates.outputs[n]];
      for (Index n = 0; n < count; ++n) {
        total_(n) += weight * slope_(n);
        evaluator_[flow.variables[n]] = along > 0 ? before_(n) + along * slope_(n) : total_(n);
      }
      if (along == 0) break;
      set_clock(if_less(0, h, time + along * h, time));
      run(flow.rates);
    }
    if (stir) stir(h / 2);
    left = if_less(0, sound, left - h, 0);
  }
}

LawArguments MechanismKernel::arguments(Index channel) {
  const Tape& tape = mechanism->channels[channel].arguments;
  run(tape);
  return {evaluator_[tape.outputs[0]], evaluator_[tape.outputs[1]], evaluator_[tape.outputs[2]]};
}

void MechanismKernel::place(ConstLanes<double> states) {
  Index row = 0;
  for (const Node state : mechanism->z) evaluator_[state] = states(row++);
  for (const Node effect : mechanism->eta)
    evaluator_[effect] = row < states.rows ? states(row++) : 0;
  refresh();
}

void MechanismKernel::draw_first(const Forcing& forcing, Lanes<double> states) {
  place(states);
  begin(forcing);
  for (Index k = 0; k < mechanism->states(); ++k)
    states(k) = evaluator_[mechanism->z[k]] + (mechanism->starts_freely[k] ? states(k) : 0);
}

// Half of a step's noise comes before its drift, and half after.
void MechanismKernel::simulate(double time, Draws<double> draws, Values sign,
                               Lanes<double> states) {
  const Tape& shocks = mechanism->shocks;
  const auto stir = [&](Values length) {
    draws.normal(Purpose::increment, 0, noise_);
    for (Index lane = 0; lane < lanes<double>; ++lane)
      draws.sample[lane] += length[lane] > 0 ? 1 : 0;
    run(shocks);
    for (Index k = 0; k < mechanism->states(); ++k) {
      slope_(k) = 0;
      for (Index m = 0; m < noise_.rows; ++m)
        slope_(k) += evaluator_[shocks.outputs[k * noise_.rows + m]] * noise_(m);
    }
    for (Index k = 0; k < mechanism->states(); ++k)
      evaluator_[mechanism->z[k]] += sign * sqrt(length) * slope_(k);
  };
  place(states);
  advance(mechanism->flow(Mechanism::Moments::mean), time,
          noise_.rows > 0 ? stir : std::function<void(Values)>());
  for (Index k = 0; k < mechanism->states(); ++k) states(k) = evaluator_[mechanism->z[k]];
}

void MechanismKernel::evaluate(const Tape& tape, Lanes<double> out) {
  run(tape);
  for (Index n = 0; const Node output : tape.outputs) out(n++) = evaluator_[output];
}

void MechanismKernel::observe(ConstLanes<double> noise, Lanes<double> out) {
  for (Index d = 0; d < out.rows; ++d) {
    const Values value = law_value(mechanism->channels[d].kind, arguments(d), noise(d));
    out(d) = (value - units->channels.center[d]) / units->channels.scale[d];
  }
}

}  // namespace hsde
