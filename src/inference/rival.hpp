#pragma once

#include "plan/plan.hpp"

namespace hsde {

/// A model that the ladder could not tell from its winner, and that makes a `share` of each
/// forecast's paths (docs/ladder.md, "Rivals"). It has the winner's units, but for its states.
struct Rival {
  Recipe recipe;
  std::shared_ptr<const Model> model;
  double share = 0;
};

}  // namespace hsde
