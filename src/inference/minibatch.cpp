#include "inference/minibatch.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"

namespace hsde {

Minibatch::Minibatch(double fraction, Index run_length, Range mine)
    : fraction_(fraction), period_(static_cast<double>(run_length) / fraction), mine_(mine) {
  if (mine.size() > 0) runs_.push_back({0, mine.size()});
  if (fraction < 1)
    runs_.reserve(static_cast<Index>(static_cast<double>(mine.size()) / period_) + 3);
}

void Minibatch::choose(std::int64_t seed, std::int64_t step) {
  if (fraction_ == 1) return;
  const double offset = uniform(seed, Purpose::minibatch, step);
  const auto edge = [&](double periods) {
    return static_cast<Index>(std::clamp(std::ceil((periods - offset) * period_), -0x1p40, 0x1p40));
  };
  runs_.clear();
  has_predecessor_ = false;
  for (auto k = static_cast<Index>(static_cast<double>(mine_.begin) / period_) - 1;; ++k) {
    const Range ids{edge(static_cast<double>(k)), edge(static_cast<double>(k) + fraction_)};
    if (ids.begin >= mine_.end) return;
    has_predecessor_ = has_predecessor_ || ids.contains(mine_.begin - 1);
    const Range run{std::max(ids.begin, mine_.begin) - mine_.begin,
                    std::min(ids.end, mine_.end) - mine_.begin};
    if (run.size() <= 0) continue;
    if (!runs_.empty() && runs_.back().end >= run.begin) {
      runs_.back().end = run.end;
    } else {
      runs_.push_back(run);
    }
  }
}

}  // namespace hsde
