#include "ladder/rivals.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {

// No structure is the truth, so a score is less sure than a likelihood would say. The temperature
// was chosen on real series, where any from 5 to 20 does as well.
double weight_by_score(double lag) {
  constexpr double temperature = 5;
  return std::exp(-std::max(lag, 0.0) / temperature);
}

// The chance of so large a difference between equals.
double weight_by_forecasts(double lead) {
  return std::isnan(lead) ? 0 : std::erfc(std::max(lead, 0.0) / std::numbers::sqrt2);
}

std::vector<Rival> with_shares(std::vector<Rival> rivals) {
  double total = 1;
  for (const Rival& rival : rivals) total += rival.share;
  for (Rival& rival : rivals) rival.share /= total;
  return rivals;
}

}  // namespace hsde
