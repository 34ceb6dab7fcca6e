#pragma once

#include <vector>

namespace hsde {

/// U known inputs over the time that they cover: from the first knot to the last. In the user's
/// units.
struct InputTrack {
  std::vector<double> time;    // [knots], strictly rising
  std::vector<double> values;  // [knots, U], finite
  bool held = true;            // from a knot to the next; if not, linear between them
};

}  // namespace hsde
