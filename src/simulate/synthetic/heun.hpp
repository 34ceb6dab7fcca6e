#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "simulate/synthetic/system.hpp"

namespace hsde::synthetic {

/// dx = f(x) dt + g dW by the stochastic Heun scheme, which has weak order 2 as g is constant.
class HeunSystem : public System {
 public:
  HeunSystem(Index dimension, double diffusion, double longest_step)
      : diffusion_(diffusion),
        longest_step_(longest_step),
        guess_(dimension),
        before_(dimension),
        after_(dimension) {}

  void advance(std::span<double> state, double interval, RandomStream& random) final {
    const auto steps = static_cast<Index>(std::ceil(interval / longest_step_));
    if (steps == 0) return;
    const double h = interval / static_cast<double>(steps);
    const double spread = diffusion_ * std::sqrt(h);
    for (Index step = 0; step < steps; ++step) {
      drift(state, before_);
      for (std::size_t k = 0; k < state.size(); ++k) {
        guess_[k] = state[k] + h * before_[k] + spread * random.normal();
      }
      drift(guess_, after_);
      for (std::size_t k = 0; k < state.size(); ++k) {
        state[k] = guess_[k] + h / 2 * (after_[k] - before_[k]);
      }
    }
  }

 private:
  virtual void drift(std::span<const double> x, std::span<double> f) const = 0;

  double diffusion_;
  double longest_step_;
  std::vector<double> guess_;   // the Euler step
  std::vector<double> before_;  // f at the state
  std::vector<double> after_;   // f at the guess
};

}  // namespace hsde::synthetic
