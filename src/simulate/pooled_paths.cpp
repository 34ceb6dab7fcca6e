#include "simulate/pooled_paths.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {

PooledPaths::PooledPaths(const Fitted& fitted, Index count, Range mine, std::int64_t seed,
                         bool fixed_parameters)
    : signals_(mine.size(), fitted.model().channels()),
      observations_(mine.size(), signals_.cols()),
      counts_(fitted.model().likelihood->counts(fitted.model().parameters)) {
  const auto rivals = fixed_parameters ? std::span<const Rival>() : fitted.rivals;
  Index begin = 0;
  const auto join = [&](const Model& model, double share_after) {
    // Opposite paths stay together, and the winner has the first two.
    const Index pairs_after = std::llround(share_after * static_cast<double>(count) / 2);
    const Index end = pairs_after == 0 ? count : std::max<Index>(count / 2 - pairs_after, 1) * 2;
    if (end <= begin) return;
    const Range own{std::clamp(begin, mine.begin, mine.end), std::clamp(end, mine.begin, mine.end)};
    members_.emplace_back(model, fixed_parameters ? Matrix() : model.parameter_draws(), own, seed);
    begin = end;
  };
  double left = 0;
  for (const Rival& rival : rivals) left += rival.share;
  join(fitted.model(), left);
  for (const Rival& rival : rivals) join(*rival.model, left -= rival.share);
}

Index PooledPaths::state_count() const {
  Index count = 0;
  for (const Member& member : members_) count += member.filter.count();
  return count;
}

Index PooledPaths::state_numbers() const {
  Index count = 0;
  for (const Member& member : members_)
    count += member.filter.count() * member.dim * (member.dim + 1);
  return count;
}

std::vector<Gaussian> PooledPaths::states_after(const TrialRows& trial, Index rows) {
  std::vector<Gaussian> states;
  for (Member& member : members_)
    std::ranges::move(member.filter.after(trial, rows), std::back_inserter(states));
  return states;
}

void PooledPaths::start(std::span<const Gaussian> states, double time, Index trial, Index row,
                        const Forcing& forcing) {
  for (Member& member : members_) {
    member.paths.start(states.first(member.filter.count()), time, trial, row, forcing);
    states = states.subspan(member.filter.count());
  }
}

void PooledPaths::advance_to(double time, double exposure) {
  exposure_ = exposure;
  for (Index first = 0; Member & member : members_) {
    member.paths.advance_to(time, exposure);
    const Index count = member.paths.signals().rows();
    signals_.middleRows(first, count) = member.paths.signals();
    observations_.middleRows(first, count) = member.paths.observations();
    first += count;
  }
}

Matrix PooledPaths::expectations() const {
  return counts_ ? Matrix(signals_ * (exposure_ > 0 ? exposure_ : counts_->exposure))
                 : observations_;
}

}  // namespace hsde
