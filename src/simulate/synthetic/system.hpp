#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/index.hpp"
#include "simulate/synthetic/synthetic.hpp"

namespace hsde::synthetic {

/// Each use has its own stream, so that changing the noise, say, leaves times and paths alone.
enum class Purpose : std::uint64_t { times, path, noise };

/// Philox numbers that depend on nothing but the seed, the trial and their purpose.
class RandomStream {
 public:
  RandomStream(std::int64_t seed, std::int64_t trial, Purpose purpose);

  /// In (0, 1].
  [[nodiscard]] double uniform();
  [[nodiscard]] double normal();

 private:
  using Block = std::array<std::uint64_t, 2>;

  [[nodiscard]] Block next_block();

  Block key_;
  Purpose purpose_;
  std::uint64_t blocks_ = 0;
  std::optional<double> spare_normal_;
};

/// An SDE with a channel for each state.
class System {
 public:
  virtual ~System() = default;

  /// Draws the state at time 0.
  virtual void start(std::span<double> state, RandomStream& random) = 0;
  /// Draws the state that follows after `interval`.
  virtual void advance(std::span<double> state, double interval, RandomStream& random) = 0;
  /// What a channel shows of its state, given a draw of the observation noise.
  [[nodiscard]] virtual double observe(Index /*channel*/, double state, double noise) const {
    return state + noise;
  }
};

/// What is known of a system before it is made.
struct SystemKind {
  SyntheticOptions defaults;          // with the name; an option without a default does not apply
  Index least_dimension = 0;          // 0 if the dimension is fixed
  std::vector<std::string> channels;  // empty for y1, y2, ...
  double step = 0;                    // the longest step of its integrator; 0 if it needs none
  std::unique_ptr<System> (*make)(const SyntheticOptions& resolved) = nullptr;
};

[[nodiscard]] std::vector<SystemKind> system_kinds();

}  // namespace hsde::synthetic
