#include "ladder/ladder.hpp"

#include <algorithm>
#include <cmath>

#include "base/recover.hpp"
#include "deck/validate.hpp"
#include "ladder/contest.hpp"
#include "ladder/network_start.hpp"
#include "ladder/parts.hpp"
#include "linear/model_system.hpp"
#include "linear/saved_numbers.hpp"
#include "plan/structure.hpp"

namespace hsde {
namespace {

constexpr Index contest_rows = 8000;
constexpr std::int64_t contest_steps = 1000;
constexpr double contest_leads = 10;     // in a network's units of time
constexpr Index least_origins = 8;       // fewer forecasts cannot tell two models apart
constexpr Index least_chain_states = 3;  // in fewer, no flow is chaotic
constexpr std::size_t listed_structures = 5;

/// Without the last digits, which depend on the order of a sum over the ranks.
void round_off(Standardization& units) {
  for (Index d = 0; d < units.size(); ++d) {
    const double grain = std::exp2(std::logb(units.scale[d]) - 16);
    units.center[d] = grain * std::round(units.center[d] / grain);
    units.scale[d] = grain * std::round(units.scale[d] / grain);
  }
}

class Search final : public Stage {
 public:
  explicit Search(StructureSearch& search) : search_(&search) {}

  [[nodiscard]] bool finished() const override { return search_->finished(); }
  [[nodiscard]] std::int64_t last_step() const override { return 100; }
  [[nodiscard]] std::int64_t progress(std::int64_t /*steps*/) const override {
    const double done = search_->work_done();
    return finished() ? 100
                      : std::clamp<std::int64_t>(
                            std::llround(100 * done / (done + search_->work_left())), 1, 99);
  }

  std::optional<double> step() override {
    search_->step();
    const auto compared = search_->compared();
    return compared.empty() ? std::nullopt : std::optional(compared[0].score());
  }

 private:
  StructureSearch* search_;
};

/// White noise of unit variance: what stands in for a model before any is fitted.
std::unique_ptr<Training> start_with_nothing(const Dataset& data, const Options& given,
                                             const Units& units) {
  auto training = std::make_unique<Training>(data, plan_linear(data, given, {}, units));
  LinearSystem system = LinearSystem::zero(1, units.channels.size(), units.inputs.size());
  system.drift(0, 0) = -0.5;
  system.diffusion(0, 0) = system.initial_covariance(0, 0) = 1;
  system.noise.setIdentity();
  set_system(*training->problem.model, system);
  return training;
}

}  // namespace

Ladder::Ladder(const Dataset& data, Options given)
    : data_(&data),
      given_(std::move(given)),
      searched_(part_of(data, affordable_rows(std::ssize(data.channels())))),
      contest_(hold_out_quarter(part_of(data, contest_rows))) {
  // The default network's proposal knows the scales of the data, and what is odd about them.
  Options plain{given_.data, {}, {}, {}, {}, {}};
  plain.model.drift.kind = "neural";
  const Proposal proposal = propose_fit(data, plain);
  warnings = proposal.warnings;
  units_ = proposal.start.units;
  const double rows_a_unit = units_.time / typical_gap(data.timeline());
  units_.time = typical_gap(data.timeline());
  round_off(units_.channels);
  forecasts_ =
      plan_rolling(contest_.timeline().trials, {}, std::llround(contest_leads * rows_a_unit));

  const Timeline& timeline = searched_.timeline();
  if (std::ssize(timeline.time) < least_rows_to_search) {
    refuse(
        "The data have {} row(s) to fit, and no model can be learned from fewer than {}. Give more "
        "rows, or a deck with the model's values.",
        timeline.time.size(), least_rows_to_search);
  }
  sample_ = fetch_trials(searched_, units_, {0, std::ssize(timeline.trials)});
  search_.emplace(data.comm(), sample_, units_.inputs.size(),
                  constraints_of(given_.model, units_, timeline.dated));
  const Index channels = units_.channels.size();
  if (channels < least_chain_states && !is_structured(given_.model)) {
    StructureConstraints chain = constraints_of(given_.model, units_, false);
    chain.memory = (least_chain_states + channels - 1) / channels;
    chain.width = channels;
    chain.trend = Trend::none;
    chain.periods.emplace();
    deep_search_.emplace(data.comm(), sample_, units_.inputs.size(), chain);
  }
}

LinearCandidate Ladder::chain() const {
  const auto extras = [](const LinearCandidate& candidate) {
    const Structure& structure = candidate.structure;
    return std::ssize(structure.cycles) + (structure.trend != Trend::none ? 1 : 0);
  };
  LinearCandidate plain = std::ranges::min(search_->compared(), {}, extras);
  const bool shallow =
      StateLayout(plain.structure, units_.channels.size()).states < least_chain_states;
  return shallow && deep_search_ && deep_search_->finished() ? deep_search_->best() : plain;
}

std::vector<Ladder::Entrant> Ladder::entrants() const {
  const std::string& drift = given_.model.drift.kind;
  if (drift == "neural") return {Entrant::chain_network};
  std::vector entrants{Entrant::linear};
  if (drift == "linear" || given_.posterior.kind == "exact" || !search_->finished() ||
      std::ssize(forecasts_.origins) < least_origins) {
    return entrants;
  }
  const bool open = !is_structured(given_.model);
  if (open) entrants.push_back(Entrant::channel_network);
  const Structure structure = chain().structure;
  const Index channels = units_.channels.size();
  if (!open || structure.memory > 1 || StateLayout(structure, channels).states != channels)
    entrants.push_back(Entrant::chain_network);
  return entrants;
}

std::unique_ptr<Training> Ladder::start(Entrant entrant, const Dataset& data,
                                        const Options& options, const Notify& notify) const {
  if (entrant == Entrant::channel_network) {
    const Proposal proposal = propose_fit(data, options);
    if (notify && !proposal.remark.empty()) notify(proposal.remark);
    return start_training(data, proposal);
  }
  if (entrant == Entrant::chain_network) {
    const LinearCandidate linear = chain();
    auto training = start_training(data, propose_network(data, options, linear.structure, units_));
    start_from_linear(training->problem, predictive_system(linear, search_->size()), units_.time);
    return training;
  }
  auto training = std::make_unique<Training>(
      data, plan_linear(data, options, search_->best().structure, units_));
  training->linear = search_->best();
  set_system(*training->problem.model, search_->system());
  return training;
}

void Ladder::start_contestant() {
  Options options = given_;
  options.train.steps = std::min(options.train.steps.value_or(contest_steps), contest_steps);
  contestant = start(entrants()[scores_.size()], contest_, options, {});
}

bool Ladder::run(Driver& driver) {
  const double began = MPI_Wtime() - seconds_;
  Search search(*search_);
  StepLog unkept;
  bool going = driver.run(search, unkept, "search");
  if (going && deep_search_ && entrants().size() > 1) {
    Search deep(*deep_search_);
    going = driver.run(deep, unkept, "chain");
  }
  const std::size_t count = entrants().size();
  while (going && count > 1 && scores_.size() < count) {
    Numbers scores;
    // An entrant that diverges, or is too large for the memory, has lost.
    const auto error = error_in([&] {
      if (!contestant) start_contestant();
      going = contestant->run(driver, fmt::format("contest {}/{}", scores_.size() + 1, count));
      if (!going) return;
      const auto model = settled_model(contestant->problem);
      going = driver.run(*make_scoring(*model, contest_, forecasts_, units_.channels.scale, scores),
                         unkept);
    });
    if (error && error->failure() == Failure::io) throw Error(*error);
    if (error) scores.assign(forecasts_.origins.size(), HUGE_VAL);
    if (!going) break;
    scores_.push_back(std::move(scores));
    const bool logged = data_->comm().is_root() && !error && !contestant->history.empty();
    losses_.push_back(data_->comm().sum(logged ? contestant->history.back() : 0.0));
    contestant.reset();
  }
  seconds_ = MPI_Wtime() - began;
  return going;
}

std::size_t Ladder::best_entrant() const {
  if (scores_.size() < entrants().size()) return 0;
  Index held_out = 0;
  for (const Trial& trial : contest_.timeline().trials) held_out += trial.held_out.size();
  std::size_t best = 0;
  for (std::size_t n = 1; n < scores_.size(); ++n) {
    // Between networks, more states must also earn a better bound on the likelihood.
    const bool earned = best == 0 || losses_[n] < losses_[best];
    if (earned && beats(scores_[n], scores_[best], held_out / forecasts_.leads)) best = n;
  }
  return best;
}

Choice Ladder::describe() const {
  const Index channels = units_.channels.size();
  const auto states = [&](const Structure& structure) {
    return StateLayout(structure, channels).states;
  };
  const auto words = [&](const Structure& structure) {
    return plain_words(structure, channels, units_.time, data_->timeline().dated ? "days" : "");
  };
  const std::vector<LinearCandidate> compared = search_->compared();
  const Structure& linear = compared[0].structure;
  const Structure start = chain().structure;
  Choice choice{words(linear), {}, seconds_};
  for (const LinearCandidate& candidate : compared) {
    choice.candidates.push_back({short_name(candidate.structure, channels, units_.time),
                                 states(candidate.structure), candidate.score()});
    if (choice.candidates.size() == listed_structures) break;
  }
  const std::vector<Entrant> all = entrants();
  const auto crps = [&](std::size_t n) { return as_vector(scores_[n]).mean(); };
  for (std::size_t n = 0; n < scores_.size(); ++n) {
    Candidate entry = choice.candidates[0];
    if (all[n] == Entrant::channel_network) entry = {"network", channels};
    if (all[n] == Entrant::chain_network)
      entry = {"network from " + short_name(start, channels, units_.time), states(start)};
    choice.candidates.push_back({entry.name, entry.states, crps(n), true});
  }

  const std::size_t best = best_entrant();
  if (all[best] == Entrant::linear) {
    if (scores_.size() > 1) choice.model += "; a network did not help";
    return choice;
  }
  choice.model = all[best] == Entrant::channel_network ? "a network with a state for each channel"
                                                       : "a network, started from " + words(start);
  if (best > 0)
    choice.model += fmt::format(
        "; its held-out forecasts were {:.0f}% better than those of the best linear model",
        100 * (1 - crps(best) / crps(0)));
  return choice;
}

Course Ladder::winner(const Notify& notify) const {
  if (search_->compared().empty())
    return {start_with_nothing(*data_, given_, units_), {"none yet", {}, seconds_}};
  const Entrant entrant = search_->finished() ? entrants()[best_entrant()] : Entrant::linear;
  return {start(entrant, *data_, given_, notify), describe()};
}

Numbers Ladder::save() const {
  NumberWriter saved;
  saved(search_->save(), deep_search_ ? deep_search_->save() : Numbers{}, scores_, losses_,
        seconds_, contestant != nullptr);
  return std::move(saved.numbers);
}

void Ladder::restore(const Numbers& saved) {
  Numbers search, deep_search;
  bool has_contestant = false;
  NumberReader{saved}(search, deep_search, scores_, losses_, seconds_, has_contestant);
  search_->restore(search);
  if (deep_search_) deep_search_->restore(deep_search);
  if (has_contestant) start_contestant();
}

}  // namespace hsde
