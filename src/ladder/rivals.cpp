#include "ladder/rivals.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/recover.hpp"
#include "data/parts.hpp"
#include "ladder/ladder.hpp"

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

std::vector<std::size_t> Ladder::runners_up() const {
  const std::vector<Entrant> all = entrants();
  const std::size_t best = best_entrant();
  std::vector<std::size_t> close;
  if (standings_.size() < all.size() || all[best].kind != Entrant::Kind::counts ||
      std::ssize(contest_.timeline().time) < fitted_rows(*data_))
    return close;
  for (std::size_t n = 0; n < all.size(); ++n) {
    if (n != best && all[n].kind == Entrant::Kind::counts &&
        weight_by_forecasts(lead(best, n)) >= least_rival_weight)
      close.push_back(n);
  }
  return close;
}

bool Ladder::fit_runners_up(Driver& driver) {
  const std::size_t count = runners_up().size();
  while (runner_up_values_.size() < count) {
    Numbers values;
    bool going = true;
    const auto error = error_in([&] {
      if (!contestant) start_contestant();
      going =
          contestant->run(driver, fmt::format("rival {}/{}", runner_up_values_.size() + 1, count));
      if (going)
        std::ranges::copy(settled_model(contestant->problem)->parameters.values(),
                          std::back_inserter(values));
    });
    if (error && error->failure() == Failure::io) throw Error(*error);
    if (!going) return false;
    runner_up_values_.push_back(std::move(values));
    contestant.reset();
  }
  return true;
}

std::vector<Rival> Ladder::fitted_runners_up() const {
  const std::vector<std::size_t> close = runners_up();
  std::vector<Rival> rivals;
  for (std::size_t n = 0; n < runner_up_values_.size(); ++n) {
    if (runner_up_values_[n].empty()) continue;
    const Plan plan = propose_fit(*data_, final_options(close[n])).plan;
    const std::shared_ptr<Model> model = plan.make_model();
    std::ranges::copy(runner_up_values_[n], model->parameters.values().begin());
    if (model->drift->is_uncertain(model->parameters))
      model->uncertainty.of = Uncertainty::Of::weights;
    rivals.push_back({plan.recipe, model, weight_by_forecasts(lead(best_entrant(), close[n]))});
  }
  return rivals;
}

}  // namespace hsde
