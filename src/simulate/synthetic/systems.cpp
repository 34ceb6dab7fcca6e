#include <array>
#include <cmath>
#include <complex>
#include <numbers>

#include "model/heun.hpp"
#include "simulate/synthetic/system.hpp"

namespace hsde::synthetic {
namespace {

/// dx = f(x) dt + g dW in equal steps.
class HeunSystem : public System {
 public:
  HeunSystem(Index dimension, double diffusion, double longest_step)
      : diffusion_(diffusion), longest_step_(longest_step), work_(2 * dimension) {}

  void advance(std::span<double> state, double interval, RandomStream& random) final {
    const auto steps = static_cast<Index>(std::ceil(interval / longest_step_));
    if (steps == 0) return;
    const double h = interval / static_cast<double>(steps);
    const auto x = View<double>::dense(state.data(), 1, std::ssize(state));
    const std::span slope = std::span(work_).first(state.size());
    const std::span shock = std::span(work_).last(state.size());
    for (Index step = 0; step < steps; ++step) {
      drift(state, slope);
      for (double& draw : shock) draw = random.normal();
      heun_step(x, x.dense(slope.data(), 1, x.cols), h, x.dense(shock.data(), 1, x.cols),
                diffusion_ * std::sqrt(h), [&](auto /*x*/, auto /*out*/) { drift(state, shock); });
    }
  }

 private:
  virtual void drift(std::span<const double> x, std::span<double> f) const = 0;

  double diffusion_;
  double longest_step_;
  std::vector<double> work_;
};

/// dz = (-decay + i rotation) z dt + dW for z = x1 + i x2, with exact transitions.
class OuSpiral final : public System {
 public:
  explicit OuSpiral(const SyntheticOptions& options) : rate_(-decay, *options.rotation) {}

  void start(std::span<double> state, RandomStream& random) override {
    for (double& x : state) x = std::sqrt(stationary_variance) * random.normal();
  }

  void advance(std::span<double> state, double interval, RandomStream& random) override {
    const auto mean = std::exp(rate_ * interval) * std::complex(state[0], state[1]);
    const double sd = std::sqrt(-stationary_variance * std::expm1(-2 * decay * interval));
    state[0] = mean.real() + sd * random.normal();
    state[1] = mean.imag() + sd * random.normal();
  }

 private:
  static constexpr double decay = 0.2;
  static constexpr double stationary_variance = 1 / (2 * decay);

  std::complex<double> rate_;
};

/// Lorenz (1963), observed in standard units.
class Lorenz final : public HeunSystem {
 public:
  static constexpr double step = 0.002;

  explicit Lorenz(const SyntheticOptions& /*options*/) : HeunSystem(3, /*diffusion=*/5, step) {}

  void start(std::span<double> state, RandomStream& random) override {
    for (double& x : state) x = random.normal();
  }

  double observe(Index channel, double state, double noise) const override {
    constexpr std::array mean = {0.0, 0.0, 24.2};
    constexpr std::array sd = {8.374, 9.616, 9.632};
    return (state - mean[channel]) / sd[channel] + noise;
  }

 private:
  void drift(std::span<const double> x, std::span<double> f) const override {
    f[0] = 10 * (x[1] - x[0]);
    f[1] = x[0] * (28 - x[2]) - x[1];
    f[2] = x[0] * x[1] - 8.0 / 3 * x[2];
  }
};

/// Rosenzweig and MacArthur's model in the logarithms of prey and predators, which keeps both
/// positive. A capacity above 3 makes the equilibrium give way to a limit cycle.
class PredatorPrey final : public HeunSystem {
 public:
  static constexpr double step = 0.02;

  explicit PredatorPrey(const SyntheticOptions& /*options*/)
      : HeunSystem(2, /*diffusion=*/0.05, step) {}

  void start(std::span<double> state, RandomStream& random) override {
    for (double& x : state) x = 0.5 * random.normal();
  }

  double observe(Index /*channel*/, double state, double noise) const override {
    return std::exp(state + noise);
  }

 private:
  void drift(std::span<const double> x, std::span<double> f) const override {
    constexpr double capacity = 4;
    const double prey = std::exp(x[0]);
    const double attack = 2 / (1 + prey);
    f[0] = 1 - prey / capacity - attack * std::exp(x[1]);
    f[1] = attack * prey - 1;
  }
};

/// Lorenz (1996): a ring of states, started on its attractor.
class Lorenz96 final : public HeunSystem {
 public:
  static constexpr double step = 0.005;

  explicit Lorenz96(const SyntheticOptions& options)
      : HeunSystem(*options.dimension, /*diffusion=*/1, step) {}

  void start(std::span<double> state, RandomStream& random) override {
    constexpr double spin_up = 5;
    for (double& x : state) x = random.normal();
    advance(state, spin_up, random);
  }

 private:
  void drift(std::span<const double> x, std::span<double> f) const override {
    constexpr double forcing = 8;
    const std::size_t n = x.size();
    const auto ring = [x, n](std::size_t k) { return x[k < n ? k : k - n]; };
    for (std::size_t k = 0; k < n; ++k) {
      f[k] = (ring(k + 1) - ring(k + n - 2)) * ring(k + n - 1) - x[k] + forcing;
    }
  }
};

template <class Concrete>
std::unique_ptr<System> make(const SyntheticOptions& options) {
  return std::make_unique<Concrete>(options);
}

}  // namespace

std::vector<SystemKind> system_kinds() {
  constexpr double pi = std::numbers::pi;
  // The defaults: name, trials, observations, duration, noise, dimension, rotation, random times.
  return {
      {{"ou_spiral", 16, 10, 5.0, 0.3, 2, pi, true}, 0, {}, 0, make<OuSpiral>},
      {{"lorenz", 1024, 21, 5.0, 0.3, 3, {}, false}, 0, {}, Lorenz::step, make<Lorenz>},
      {{"predator_prey", 4, 101, 100.0, 0.1, 2, {}, false},
       0,
       {"prey", "predators"},
       PredatorPrey::step,
       make<PredatorPrey>},
      {{"lorenz96", 16, 101, 5.0, 0.5, 10, {}, false}, 4, {}, Lorenz96::step, make<Lorenz96>},
  };
}

}  // namespace hsde::synthetic
