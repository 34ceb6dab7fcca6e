#include "ladder/linear_rung.hpp"

#include <algorithm>
#include <cmath>

#include "data/parts.hpp"
#include "deck/meaning.hpp"
#include "ladder/network_start.hpp"
#include "ladder/rivals.hpp"
#include "linear/model_system.hpp"
#include "linear/saved_numbers.hpp"
#include "plan/observation_law.hpp"
#include "plan/structure.hpp"

namespace hsde {
namespace {

constexpr Index least_chain_states = 3;  // in fewer, no flow is chaotic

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

LinearSystem white_noise(const Units& units) {
  LinearSystem system = LinearSystem::zero(1, units.channels.size(), units.inputs.size());
  system.drift(0, 0) = -0.5;
  system.diffusion(0, 0) = system.initial_covariance(0, 0) = 1;
  system.noise.setIdentity();
  return system;
}

}  // namespace

LinearRung::LinearRung(const Dataset& data, const Options& given) : dated_(data.timeline().dated) {
  std::optional<Numbers> log_scale = given_log_scale(given.model.observation, data);
  if (!log_scale && given.data.transform != "none") log_scale.emplace();
  const Screening screening(data, log_scale);
  law_ = with_noise_law(given, screening, data).model.observation;
  law_.kind = law_.kind.value_or("gaussian");
  const bool heavy_tails = law_.kind == "student_t";
  const bool irregular = heavy_tails || data.has_censored_cells();
  if (irregular) law_.covariance = law_.covariance.value_or("diagonal");
  noise_follows_level = screening.noise_follows_level();

  // The default network's proposal knows the scales of the data, and what is odd about them.
  Options plain = with_law({given.data, {}, {}, {}, {}, {}});
  plain.model.drift.kind = "neural";
  const Proposal proposal = propose_fit(data, plain);
  warnings = proposal.warnings;
  units = proposal.start.units;
  network_time = std::exchange(units.time, typical_gap(data.timeline()));
  round_off(units.channels);

  const Index channels = units.channels.size();
  searched_ =
      part_of(irregular ? screening.regular_rows(heavy_tails) : data, affordable_rows(channels));
  sample_ = fetch_trials(*searched_, units, {0, std::ssize(searched_->timeline().trials)});
  const ModelOptions model = with_law(given).model;
  search_.emplace(data.comm(), sample_, units.inputs.size(), constraints_of(model, units, dated_));
  if (channels < least_chain_states && !is_structured(model)) {
    StructureConstraints chain = constraints_of(model, units, false);
    chain.memory = (least_chain_states + channels - 1) / channels;
    chain.width = channels;
    chain.trend = Trend::none;
    chain.periods.emplace();
    deep_search_.emplace(data.comm(), sample_, units.inputs.size(), chain);
  }
}

bool LinearRung::search(Driver& driver) {
  Search stage(*search_);
  StepLog unkept;
  return driver.run(stage, unkept, "search");
}

bool LinearRung::deepen(Driver& driver) {
  if (!deep_search_) return true;
  Search stage(*deep_search_);
  StepLog unkept;
  return driver.run(stage, unkept, "chain");
}

LinearCandidate LinearRung::chain() const {
  const auto extras = [](const LinearCandidate& candidate) {
    const Structure& structure = candidate.structure;
    return std::ssize(structure.cycles) + (structure.trend != Trend::none ? 1 : 0);
  };
  LinearCandidate plain = std::ranges::min(compared(), {}, extras);
  const bool shallow = states(plain.structure) < least_chain_states;
  return shallow && deep_search_ && deep_search_->finished() ? deep_search_->best() : plain;
}

Options LinearRung::with_law(Options options) const {
  options.model.observation = law_;
  return options;
}

Plan LinearRung::plan(const Dataset& data, const Options& options) const {
  return plan_linear(data, options, compared().empty() ? Structure{} : search_->best().structure,
                     units);
}

void LinearRung::start(Training& training) const {
  Model& model = *training.problem.model;
  if (!compared().empty()) training.linear = search_->best();
  set_system(model, training.linear ? search_->system() : white_noise(units));
  model.likelihood->start_shape(model.parameters, law_);
}

std::vector<Rival> LinearRung::rivals(const Dataset& data, const Options& options,
                                      double unrest) const {
  constexpr std::size_t most_structures = 16;
  std::vector<Rival> rivals;
  if (fitted_rows(*searched_) < fitted_rows(data)) return rivals;
  std::vector<LinearCandidate> all = compared();
  const auto grows = [](const LinearCandidate& one) {
    return one.structure.regime == Regime::growing;
  };
  for (std::size_t n = 1; n < std::min(all.size(), most_structures); ++n) {
    const double weight = weight_by_score(all[n].score() - all[0].score());
    if (weight < least_rival_weight) break;
    if (grows(all[n]) && !grows(all[0])) continue;  // Far ahead, it would swamp the mean.
    all[n].unrest = unrest;
    const Plan plan = plan_linear(data, options, all[n].structure, units);
    const std::shared_ptr<Model> model = plan.make_model();
    set_system(*model, predictive_system(all[n], search_->size()));
    model->likelihood->start_shape(model->parameters, law_);
    rivals.push_back({plan.recipe, model, weight});
  }
  return rivals;
}

double LinearRung::late_excess(const Model& model) const {
  const auto scores = LateForecasts(sample_, units.inputs.size()).score(system_of(model));
  if (!(scores.excess > 1)) return 1;
  // James and Stein's shrinkage takes out what chance explains.
  const double chance = scores.excess_error / std::log(scores.excess);
  return std::pow(scores.excess, std::max(1 - chance * chance, 0.0));
}

void LinearRung::start_from_chain(Problem& problem) const {
  start_from_linear(problem, predictive_system(chain(), search_->size()), units.time);
}

Index LinearRung::states(const Structure& structure) const {
  return StateLayout(structure, units.channels.size()).states;
}

std::string LinearRung::name(const Structure& structure) const {
  return short_name(structure, units.channels.size(), units.time);
}

std::string LinearRung::words(const Structure& structure) const {
  return plain_words(structure, units.channels.size(), units.time, dated_ ? "days" : "");
}

Numbers LinearRung::save() const {
  NumberWriter saved;
  saved(search_->save(), deep_search_ ? deep_search_->save() : Numbers{});
  return std::move(saved.numbers);
}

void LinearRung::restore(const Numbers& saved) {
  Numbers search, deep_search;
  NumberReader{saved}(search, deep_search);
  search_->restore(search);
  if (deep_search_) deep_search_->restore(deep_search);
}

}  // namespace hsde
