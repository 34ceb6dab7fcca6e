#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace hsde {

struct Progress {
  std::int64_t step = 0;   ///< steps done
  std::int64_t steps = 0;  ///< in all; without `train.steps`, it rises until the loss levels off
  double seconds = 0;      ///< of training, earlier jobs included
  double loss = 0;
  std::string stage{};   ///< empty for the fit itself; another stage counts steps of its own
  bool at_most = false;  ///< `steps` is only a limit: the stage ends as soon as it converges
};

/// How the library talks to its caller; it never prints. Each may be left empty.
struct Callbacks {
  std::function<void(const std::string&)> plan;    ///< rank 0: what was understood, before training
  std::function<void(const std::string&)> notice;  ///< rank 0: something the user should know
  std::function<void(const Progress&)> progress;   ///< rank 0: after each step
  std::function<bool()> stop_requested;            ///< every rank: if any says so, all stop
};

}  // namespace hsde
