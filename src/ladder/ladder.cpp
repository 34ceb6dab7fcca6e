#include "ladder/ladder.hpp"

#include <algorithm>
#include <cmath>

#include "base/recover.hpp"
#include "data/parts.hpp"
#include "deck/deck.hpp"
#include "deck/meaning.hpp"
#include "filter/row_review.hpp"
#include "inference/overview.hpp"
#include "ladder/contest.hpp"
#include "ladder/rivals.hpp"
#include "ladder/surface.hpp"
#include "linear/saved_numbers.hpp"
#include "plan/observation_law.hpp"
#include "plan/structure.hpp"

namespace hsde {
namespace {

constexpr Index contest_rows = 8000;
constexpr Index contest_counts = 100'000;  // cells, which cost more than Gaussian ones
constexpr std::int64_t contest_steps = 1000;
constexpr double contest_leads = 10;  // in a network's units of time
constexpr Index least_origins = 8;    // fewer forecasts cannot tell two models apart
constexpr int few_channels = 8;
constexpr std::size_t listed_structures = 5;

Dataset contest_part(const Dataset& data, bool counts) {
  const Index rows = counts ? contest_counts / std::ssize(data.channels()) : contest_rows;
  return hold_out_quarter(part_of(data, std::clamp<Index>(rows, 400, contest_rows)));
}

bool may_lie_on_a_surface(const Options& options) {
  Options training{{}, {}, options.posterior, options.correction, options.train, {}};
  training.train.seed = 0;
  const ObservationOptions& law = options.model.observation;
  return deck_entries(training) == deck_entries({}) && !is_structured(options.model) &&
         law.kind == "gaussian" && law.covariance != "full" && law.readout != "linear";
}

/// Any model follows smooth rows for a while, so they are forecast far ahead, from fewer origins.
/// The end of a trial may show only its cycle, so the origins lie all along it.
RollingPlan plan_far_ahead(std::vector<Trial> trials, Index least_leads) {
  constexpr Index most_leads = 300;
  constexpr Index lead_in = 8;  // rows, from which one channel tells several states
  constexpr std::size_t stride = 6;
  Index longest = 0;
  for (Trial& trial : trials) {
    longest = std::max(longest, trial.held_out.size());
    if (trial.held_out.size() == 0) continue;
    trial.fitted.end = trial.held_out.begin =
        std::min(trial.fitted.begin + lead_in, trial.held_out.end);
  }
  RollingPlan plan =
      plan_rolling(trials, {}, std::max(least_leads, std::min(longest / 3, most_leads)));
  for (std::size_t n = 0; n * stride < plan.origins.size(); ++n)
    plan.origins[n] = plan.origins[n * stride];
  plan.origins.resize((plan.origins.size() + stride - 1) / stride);
  return plan;
}

template <class Standings, class Values, class Archive>
void contest_fields(Standings& standings, Values& runners_up, Archive& archive) {
  archive.length(standings);
  for (auto& [scores, loss, held_out_loss, overdispersed, excess] : standings)
    archive(scores, loss, held_out_loss, overdispersed, excess);
  archive.length(runners_up);
  for (auto& values : runners_up) archive(values);
}

}  // namespace

Ladder::Ladder(const Dataset& data, Options given)
    : data_(&data),
      given_(std::move(given)),
      counts_(has_counts(given_, data) || looks_like_counts(given_, data)),
      contest_(contest_part(data, counts_)) {
  if (const Index rows = std::ssize(contest_.timeline().time); rows < least_rows_to_search) {
    refuse(
        "The data have {} row(s) to fit, and no model can be learned from fewer than {}. Give more "
        "rows, or a deck with the model's values.",
        rows, least_rows_to_search);
  }
  double leads = contest_leads;
  if (!counts_ || (!has_counts(given_, data) && std::ssize(data.channels()) <= few_channels)) {
    linear_.emplace(data, given_);
    warnings = linear_->warnings;
    scales_ = linear_->units.channels.linearized().scale;
    leads *= linear_->network_time / linear_->units.time;
  }
  if (counts_) {
    const Proposal proposal = propose_fit(data, options_of({Entrant::Kind::counts, 1}));
    warnings = proposal.warnings;
    scales_ = proposal.start.units.channels.scale;
  }
  if (!counts_ && may_lie_on_a_surface(linear_->with_law(given_)))
    surfaces_ = surface_dimensions(contest_, given_, linear_->units);
  forecasts_ = plan_rolling(contest_.timeline().trials, {}, std::llround(leads));
  if (!surfaces_.empty()) forecasts_ = plan_far_ahead(contest_.timeline().trials, forecasts_.leads);
}

bool Ladder::has_contest() const {
  return std::ssize(forecasts_.origins) >= least_origins;
}

std::vector<Ladder::Entrant> Ladder::entrants() const {
  if (!counts_) return measured_entrants();
  const int most = std::min(static_cast<int>(data_->channels().size()), few_channels);
  if (!has_contest()) return {{Entrant::Kind::counts, most}};
  std::vector<Entrant> entrants;
  for (int states = 1; entrants.empty() || entrants.back().states < std::max(most, 2); states *= 2)
    entrants.push_back({Entrant::Kind::counts, std::min(states, std::max(most, 2))});
  if (linear_) entrants.push_back({Entrant::Kind::linear});
  return entrants;
}

std::vector<Ladder::Entrant> Ladder::measured_entrants() const {
  using enum Entrant::Kind;
  const std::string& drift = given_.model.drift.kind;
  if (!linear_->finished()) return {{linear}};
  if (drift == "neural" || given_.model.diffusion.kind == "neural") return {{chain_network}};
  if (drift == "linear" || given_.posterior.kind == "exact" || !has_contest()) return {{linear}};

  const Index channels = std::ssize(data_->channels());
  const bool open = !is_structured(given_.model);
  const auto is_plain = [&](const Structure& structure) {
    return open && structure.memory <= 1 && linear_->states(structure) == channels;
  };
  std::vector<Entrant> entrants{{linear}};
  for (const int states : surfaces_) entrants.push_back({surface, states});
  if (!surfaces_.empty()) return entrants;
  if (open) entrants.push_back({channel_network});
  if (!is_plain(linear_->chain().structure)) entrants.push_back({chain_network});
  if (linear_->noise_follows_level && channels <= few_channels)
    entrants.push_back({open ? channel_network : chain_network, 0, true});
  return entrants;
}

Options Ladder::options_of(const Entrant& entrant) const {
  if (entrant.kind == Entrant::Kind::surface) return for_surface(given_, entrant.states);
  if (entrant.kind != Entrant::Kind::counts) {
    Options options = linear_->with_law(given_);
    if (entrant.varying_diffusion) options.model.diffusion.kind = "neural";
    return options;
  }
  Options options = given_;
  options.model.latent_dim = entrant.states;
  options.model.observation.kind = given_.model.observation.kind.value_or("negative_binomial");
  return options;
}

std::unique_ptr<Training> Ladder::start(const Entrant& entrant, const Dataset& data,
                                        const Options& options) const {
  if (entrant.kind == Entrant::Kind::linear) {
    Plan plan = linear_->plan(data, options);
    plan.recipe.given = given_;
    auto training = std::make_unique<Training>(data, std::move(plan));
    linear_->start(*training);
    return training;
  }
  const bool from_chain = entrant.kind == Entrant::Kind::chain_network;
  Proposal proposal =
      from_chain ? propose_network(data, options, linear_->chain().structure, linear_->units)
                 : propose_fit(data, options);
  proposal.plan.recipe.given = given_;
  auto training = start_training(data, proposal);
  if (from_chain) linear_->start_from_chain(training->problem);
  return training;
}

void Ladder::start_contestant() {
  const bool decided = standings_.size() == entrants().size();
  const std::size_t next = decided ? runners_up()[runner_up_values_.size()] : standings_.size();
  Options options = final_options(next);
  options.train.steps = std::min(options.train.steps.value_or(contest_steps), contest_steps);
  // A surface needs no posterior. Without noise, a linear fit would go on gaining digits for ever.
  if (!surfaces_.empty()) options.train.steps = 0;
  contestant = start(entrants()[next], decided ? *data_ : contest_, options);
}

bool Ladder::compete(Driver& driver, Standing& standing) {
  const std::vector<Entrant> all = entrants();
  if (!contestant) start_contestant();
  if (!contestant->run(driver, fmt::format("contest {}/{}", standings_.size() + 1, all.size())))
    return false;
  const Problem& problem = contestant->problem;
  const auto model = settled_model(problem);
  StepLog unkept;
  if (!driver.run(*make_scoring(*model, contest_, forecasts_, scales_, standing.scores), unkept))
    return false;
  const bool logged = data_->comm().is_root() && !contestant->history.empty();
  standing.loss = data_->comm().sum(logged ? contestant->history.back() : 0.0);
  if (std::ranges::any_of(all, &Entrant::refines))
    standing.held_out_loss = review_rows(*model, contest_).held_out_loss;
  if (problem.plan.model.has_law<CountSpec>(CountSpec::Law::negative_binomial))
    standing.overdispersed = is_overdispersed(problem);
  if (contestant->linear) standing.excess = linear_->late_excess(*problem.model);
  return true;
}

bool Ladder::run(Driver& driver) {
  const double began = MPI_Wtime() - seconds_;
  bool going = !linear_ || (counts_ && !has_contest()) || linear_->search(driver);
  if (going && !counts_ && surfaces_.empty() && entrants().size() > 1)
    going = linear_->deepen(driver);
  const std::size_t count = entrants().size();
  while (going && count > 1 && standings_.size() < count) {
    Standing standing;
    // An entrant that diverges, or is too large for the memory, has lost.
    const auto error = error_in([&] { going = compete(driver, standing); });
    if (error && error->failure() == Failure::io) throw Error(*error);
    if (error) standing = {Numbers(forecasts_.origins.size(), HUGE_VAL)};
    if (!going) break;
    standings_.push_back(std::move(standing));
    contestant.reset();
  }
  going = going && fit_runners_up(driver);
  seconds_ = MPI_Wtime() - began;
  return going;
}

double Ladder::lead(std::size_t entrant, std::size_t over) const {
  Index held_out = 0;
  for (const Trial& trial : contest_.timeline().trials) held_out += trial.held_out.size();
  return lead_of(standings_[entrant].scores, standings_[over].scores, held_out / forecasts_.leads);
}

std::size_t Ladder::best_entrant() const {
  constexpr double least_gain = 2;  // nats
  const std::vector<Entrant> all = entrants();
  if (standings_.size() < all.size()) return 0;
  std::size_t best = 0;
  for (std::size_t n = 1; n < all.size(); ++n) {
    const Standing& challenger = standings_[n];
    const Standing& holder = standings_[best];
    bool wins = false;
    if (all[n].refines()) {
      wins = challenger.held_out_loss < holder.held_out_loss - least_gain && !(lead(best, n) > 1);
    } else if (!surfaces_.empty()) {  // A surface has fewer states than a linear model needs.
      wins = lead(n, best) > (best == 0 ? 0 : 1);
    } else if (counts_ || best == 0) {  // The first entrant is much the simplest.
      wins = lead(n, best) > 2;
    } else {  // Between networks, more states must also earn a better bound on the likelihood.
      wins = lead(n, best) > 1 && challenger.loss < holder.loss;
    }
    if (wins) best = n;
  }
  return best;
}

Options Ladder::final_options(std::size_t entrant) const {
  Options options = options_of(entrants()[entrant]);
  if (entrant < standings_.size() && !standings_[entrant].overdispersed &&
      !given_.model.observation.kind)
    options.model.observation.kind = "poisson";
  return options;
}

Candidate Ladder::describe(const Entrant& entrant) const {
  if (entrant.kind == Entrant::Kind::counts) return {"network for counts", entrant.states};
  if (entrant.kind == Entrant::Kind::surface) return {"networks on a surface", entrant.states};
  const std::string network =
      entrant.varying_diffusion ? "networks for drift and diffusion" : "network";
  if (entrant.kind == Entrant::Kind::channel_network)
    return {network, std::ssize(data_->channels())};
  const bool is_linear = entrant.kind == Entrant::Kind::linear;
  const Structure structure = (is_linear ? linear_->compared()[0] : linear_->chain()).structure;
  return {(is_linear ? "" : network + " from ") + linear_->name(structure),
          linear_->states(structure)};
}

Choice Ladder::describe(const ModelOptions& model) const {
  Choice choice{"", {}, seconds_};
  const auto compared = linear_ ? linear_->compared() : std::vector<LinearCandidate>{};
  for (std::size_t n = 0; n < std::min(compared.size(), listed_structures); ++n) {
    const Structure& structure = compared[n].structure;
    choice.candidates.push_back(
        {linear_->name(structure), linear_->states(structure), compared[n].score()});
  }
  const std::vector<Entrant> all = entrants();
  const auto crps = [&](std::size_t n) { return as_vector(standings_[n].scores).mean(); };
  for (std::size_t n = 0; n < standings_.size(); ++n) {
    const Candidate entry = describe(all[n]);
    choice.candidates.push_back({entry.name, entry.states, crps(n), true});
  }

  const std::size_t best = best_entrant();
  const std::string laws = describe_laws(model);
  switch (all[best].kind) {
    case Entrant::Kind::counts:
      choice.model = fmt::format("a network in {} state{}{}", all[best].states,
                                 all[best].states > 1 ? "s" : "", laws);
      return choice;
    case Entrant::Kind::linear:
      choice.model = compared.empty() ? "none yet" : linear_->words(compared[0].structure) + laws;
      if (standings_.size() > 1) choice.model += "; a network did not help";
      return choice;
    case Entrant::Kind::surface:
      choice.model = fmt::format(
          "a network in {} states{}{}", all[best].states,
          all[best].states < std::ssize(data_->channels()) ? ", read out by another" : "", laws);
      break;
    case Entrant::Kind::channel_network:
      choice.model = "a network with a state for each channel" + laws;
      break;
    case Entrant::Kind::chain_network:
      choice.model = "a network, started from " + linear_->words(linear_->chain().structure) + laws;
  }
  if (best > 0 && !all[best].refines())
    choice.model += fmt::format(
        "; its held-out forecasts were {:.0f}% better than those of the best linear model",
        100 * (1 - crps(best) / crps(0)));
  return choice;
}

Course Ladder::winner() const {
  const std::size_t best = best_entrant();
  const Options options = final_options(best);
  std::unique_ptr<Training> training = start(entrants()[best], *data_, options);
  // The search's own rows hide the price of fitting, which held-out ones show.
  if (training->linear && best < standings_.size()) {
    double& unrest = training->linear->unrest;
    unrest = std::max(unrest, std::pow(standings_[best].excess, 2));
  }
  Choice choice = describe(options.model);
  choice.rivals =
      with_shares(training->linear ? linear_->rivals(*data_, options, training->linear->unrest)
                                   : fitted_runners_up());
  if (const std::size_t count = choice.rivals.size(); count > 0)
    choice.model +=
        fmt::format("; forecasts pool it with {} close rival{}", count, count > 1 ? "s" : "");
  return {std::move(training), std::move(choice)};
}

Numbers Ladder::save() const {
  NumberWriter saved;
  saved(linear_ ? linear_->save() : Numbers{}, seconds_, contestant != nullptr);
  contest_fields(standings_, runner_up_values_, saved);
  return std::move(saved.numbers);
}

void Ladder::restore(const Numbers& saved) {
  Numbers linear;
  bool has_contestant = false;
  NumberReader reader(saved);
  reader(linear, seconds_, has_contestant);
  contest_fields(standings_, runner_up_values_, reader);
  if (linear_) linear_->restore(linear);
  if (has_contestant) start_contestant();
}

}  // namespace hsde
