#include "linear/structure_search.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

constexpr double step_effort = 0.25;  // nominal seconds
constexpr double polishing_share = 0.15;
/// Fewer evaluations than this would not tell what a structure is worth.
constexpr Index least_evaluations = 25;
constexpr std::size_t beam_width = 2;
constexpr Index most_finalists = 14;
constexpr double late_weight = 40;  // nats, for a loss e times the leader's

SampleSize checked_size(std::span<const TrialRows> trials, Index inputs,
                        const StructureConstraints& given) {
  const SampleSize size = sample_size(trials, inputs);
  if (size.rows < least_rows_to_search || size.values < least_rows_to_search) {
    refuse("A model cannot be learned from {} values in {} rows. Give at least {} of each.",
           size.values, size.rows, least_rows_to_search);
  }
  if (given.memory.value_or(0) < 0 || given.width.value_or(1) < 1) {
    refuse("The memory must not be negative, and each of its levels needs a state.");
  }
  for (const double period : given.periods.value_or(Numbers{})) {
    if (!(period > 0) || !std::isfinite(period)) refuse("Each period must be a positive number.");
  }
  if (given.harmonics) {
    const std::size_t count = given.harmonics->size();
    if ((count != 1 && (!given.periods || count != given.periods->size())) ||
        std::ranges::any_of(*given.harmonics, [](Index harmonics) { return harmonics < 1; })) {
      refuse("Give one positive number of harmonics, or one for each period.");
    }
  }
  return size;
}

std::optional<Components> components_to_search(std::span<const TrialRows> trials,
                                               const SampleSize& size,
                                               const StructureConstraints& given) {
  constexpr Index usual_count = 24;
  const Index count = std::max(std::min(usual_count, size.rows / 3), given.width.value_or(1));
  const bool by_channel =
      given.trend.value_or(Trend::none) != Trend::none || given.correlated_noise.value_or(false);
  if (size.channels > most_direct_channels) {
    if (count >= size.channels || by_channel) return {};
    return Components::leading(trials, size, count);
  }
  if (given.width.value_or(0) >= size.channels) return {};
  // A constant or a copy has a likelihood without bound, which would drown the other channels'.
  return Components::independent(trials, size);
}

StructureConstraints without_channel_blocks(StructureConstraints constraints) {
  constraints.trend = Trend::none;
  constraints.correlated_noise = false;
  return constraints;
}

}  // namespace

StructureSearch::StructureSearch(const Communicator& comm, std::span<const TrialRows> trials,
                                 Index inputs, const StructureConstraints& constraints)
    : StructureSearch(trials, inputs, constraints) {
  comm_ = &comm;
}

StructureSearch::StructureSearch(std::span<const TrialRows> trials, Index inputs,
                                 const StructureConstraints& constraints)
    : channel_size_(checked_size(trials, inputs, constraints)),
      components_(components_to_search(trials, channel_size_, constraints)),
      trials_(components_ ? components_->trials() : trials),
      size_(sample_size(trials_, inputs)),
      likelihood_(trials_, inputs),
      late_forecasts_(trials_, inputs),
      effort_(trials_, size_),
      moves_(trials_, size_,
             components_ && !components_->are_channels() ? without_channel_blocks(constraints)
                                                         : constraints) {}

void StructureSearch::advance(Attempt& attempt) {
  const bool polishing = stage_ == Stage::polishing;
  StructureFit fit(
      attempt.candidate, size_,
      [&](const LinearSystem& system, LinearSystem* gradient) {
        return likelihood_.evaluate(system, gradient);
      },
      polishing ? 1e-4 : 0.01, attempt.most_evaluations);
  if (!attempt.state.empty()) fit.restore(attempt.state);
  const double cost = effort_.evaluation(attempt.candidate.structure);
  const bool racing =
      !polishing && !entries_.empty() && !moves_.too_shallow(attempt.candidate.structure);
  const Index review_gap = std::min<Index>(8 + attempt.candidate.parameters.size() / 4, 20);
  bool hopeless = false;
  while (!fit.finished() && !hopeless &&
         static_cast<double>(fit.evaluations() - attempt.evaluations) * cost < step_effort) {
    const double loss = fit.step();
    if (!racing || fit.evaluations() < attempt.reviewed_at + review_gap) continue;
    // A fit that would not near the best at its recent pace, in a few more spells, is given up.
    const double lag = fit.candidate().score() - entries_.front().candidate.score();
    hopeless = lag > 2 + 4 * (attempt.reviewed_loss - loss);
    attempt.reviewed_at = fit.evaluations();
    attempt.reviewed_loss = loss;
  }
  attempt.evaluations = fit.evaluations();
  attempt.done = hopeless || fit.finished();
  attempt.state = attempt.done ? Numbers() : fit.save();
  if (attempt.done) attempt.candidate = fit.candidate();
}

void StructureSearch::step() {
  if (finished()) return;
  if (round_.empty()) {
    return comm_ == nullptr ? open_round() : comm_->together([&] { open_round(); });
  }
  if (comm_ == nullptr) {
    advance(*std::ranges::find(round_, false, &Attempt::done));
  } else {
    advance_together();
  }
  if (std::ranges::all_of(round_, &Attempt::done)) close_round();
}

// Each rank advances one of the first unfinished fits, and tells the others.
void StructureSearch::advance_together() {
  std::vector<Attempt*> active;
  for (Attempt& attempt : round_) {
    if (!attempt.done && std::ssize(active) < comm_->size()) active.push_back(&attempt);
  }
  NumberWriter mine;
  comm_->together([&] {
    if (comm_->rank() >= std::ssize(active)) return;
    advance(*active[comm_->rank()]);
    attempt_fields(*active[comm_->rank()], mine);
  });
  const Numbers all = comm_->concatenate(mine.numbers);
  NumberReader reader(all);
  for (Attempt* attempt : active) attempt_fields(*attempt, reader);
}

void StructureSearch::record(const LinearCandidate& fitted) {
  if (!std::isfinite(fitted.score())) return;
  if (stage_ == Stage::polishing) {
    entries_.front().candidate = fitted;
    return;
  }
  if (!moves_.cycles_repeat(fitted)) return;
  if (moves_.too_shallow(fitted.structure)) return shallow_.push_back(fitted);
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return same_structure(entry.candidate.structure, fitted.structure, size_.span);
  });
  if (same == entries_.end()) {
    entries_.push_back({fitted});
  } else if (fitted.score() < same->candidate.score()) {
    *same = {fitted, same->expanded && fitted.score() > same->candidate.score() - 1};
  }
  rank_entries();
}

void StructureSearch::rank_entries() {
  std::ranges::stable_sort(entries_, {},
                           [](const Entry& entry) { return entry.candidate.score(); });
}

// A needless parameter of a variance gains (kurtosis - 1) / 2 times what it would from normal
// errors (Takeuchi's criterion), and one of a mean no more. The square root lies between.
void StructureSearch::measure_dispersion() {
  const LinearCandidate& leader = entries_.front().candidate;
  const ModelFamily family(leader.structure, size_);
  double squares = 0, fourths = 0;
  for (const Matrix& errors :
       likelihood_.innovations(family.system(family.unpack(leader.parameters)))) {
    for (const double error : errors.reshaped<Eigen::RowMajor>()) {
      if (!std::isfinite(error)) continue;
      squares += error * error;
      fourths += std::pow(error, 4);
    }
  }
  const double kurtosis = fourths * static_cast<double>(size_.values) / (squares * squares);
  dispersion_ = kurtosis > 3 ? std::sqrt((kurtosis - 1) / 2) : 1;
  for (Entry& entry : entries_) {
    entry.candidate.cost = dispersion_ * structure_cost(entry.candidate.structure, size_);
  }
  rank_entries();
}

void StructureSearch::close_round() {
  spent_ = work_done();
  for (const Attempt& attempt : round_) record(attempt.candidate);
  round_.clear();
  if (stage_ != Stage::polishing) return;
  stage_ = Stage::finished;
  // An excess may pass or last, so the spreads grow by only its square root.
  LinearCandidate& winner = entries_.front().candidate;
  const double excess = late_forecasts_.score(predictive_system(winner, size_)).excess;
  if (excess > 1) winner.unrest = excess;
}

bool StructureSearch::was_tried(const Structure& structure) const {
  return std::ranges::any_of(
      tried_, [&](const Structure& other) { return same_structure(structure, other, size_.span); });
}

// The fits may together spend `share` of what is left before polishing.
void StructureSearch::admit(std::vector<LinearCandidate> starts, double share) {
  const double allowance = share * ((1 - polishing_share) * effort_.budget() - spent_);
  double cost = 0;
  for (LinearCandidate& start : starts) {
    const double own = effort_.evaluation(start.structure);
    const bool needed = entries_.empty() && round_.empty();
    if (!needed && (cost + own) * least_evaluations > allowance) continue;
    cost += own;
    tried_.push_back(start.structure);
    start.cost = dispersion_ * structure_cost(start.structure, size_);
    round_.push_back({std::move(start)});
  }
  for (Attempt& attempt : round_) {
    attempt.most_evaluations =
        static_cast<Index>(std::clamp<double>(allowance / cost, least_evaluations, 300));
  }
}

void StructureSearch::open_round() {
  if (!shallow_.empty()) {
    std::vector<LinearCandidate> starts;
    std::ranges::stable_sort(shallow_, {}, &LinearCandidate::score);
    for (const LinearCandidate& parent : shallow_) starts.push_back(moves_.deeper(parent));
    shallow_.clear();
    admit(std::move(starts), 0.3);
  } else if (stage_ == Stage::new_search) {
    stage_ = Stage::plain_seeds;
    admit(moves_.plain_seeds(), 0.3);
  } else if (stage_ == Stage::plain_seeds) {
    stage_ = Stage::cyclic_seeds;
    admit(moves_.cyclic_seeds(), 0.4);
  } else if (entries_.empty()) {
    if (moves_.plain_seeds().empty())
      refuse("With no memory, no trend and no cycle, the model has no states. Raise model.memory.");
    fail(Failure::numerical,
         "No linear model has a finite likelihood. Check the data's times and values.");
  } else if (stage_ == Stage::cyclic_seeds) {
    stage_ = Stage::climbing;
    measure_dispersion();
  } else if (stage_ == Stage::climbing) {
    climb();
  } else {
    stage_ = Stage::polishing;
    const LinearCandidate& winner = entries_.front().candidate;
    const double affordable = work_left() / effort_.evaluation(winner.structure);
    round_.push_back({winner, static_cast<Index>(std::clamp(affordable, 1.0, 1000.0))});
  }
}

// Cycles can stand in for a deeper chain and lead the climb away from it, so the best chain without
// them gains levels for as long as that pays.
void StructureSearch::deepen_plain_chain() {
  const auto plain = std::ranges::find_if(entries_, [](const Entry& entry) {
    const Structure& structure = entry.candidate.structure;
    return structure.cycles.empty() && structure.trend == Trend::none;
  });
  if (plain == entries_.end()) return;
  const LinearCandidate deeper = moves_.deeper(plain->candidate);
  if (was_tried(deeper.structure)) return;
  std::vector<LinearCandidate> starts = moves_.afresh(deeper.structure);
  starts.insert(starts.begin(), deeper);
  admit(std::move(starts), 0.4);
}

void StructureSearch::climb() {
  const auto leaders = std::span(entries_).first(std::min(entries_.size(), beam_width));
  const auto parent = std::ranges::find(leaders, false, &Entry::expanded);
  if (parent == leaders.end()) deepen_plain_chain();
  if (!round_.empty()) return;
  if (parent == leaders.end() || work_left() < (polishing_share + 0.03) * effort_.budget()) {
    stage_ = Stage::restarting;
    weigh_late_forecasts();
    admit(moves_.restarts(entries_.front().candidate), 0.6);
    for (Attempt& attempt : round_) attempt.candidate.cost = entries_.front().candidate.cost;
    return;
  }
  parent->expanded = true;
  std::vector<LinearCandidate> starts;
  for (LinearCandidate& move : moves_.neighbours(parent->candidate, likelihood_)) {
    const auto repeats = [&](const LinearCandidate& other) {
      return same_structure(other.structure, move.structure, size_.span);
    };
    if (was_tried(move.structure) || std::ranges::any_of(starts, repeats)) continue;
    starts.push_back(std::move(move));
  }
  // What it inherited may have led it to a poor optimum.
  std::ranges::move(moves_.afresh(parent->candidate.structure), std::back_inserter(starts));
  admit(std::move(starts), 0.6);
}

// Among scores that are close, the likelihood hardly tells which structure extrapolates well.
void StructureSearch::weigh_late_forecasts() {
  const double weight =
      std::min(late_weight, static_cast<double>(size_.rows) / 2) * std::sqrt(size_.channels);
  const auto pinball = [&](const LinearCandidate& candidate) {
    const ModelFamily family(candidate.structure, size_);
    return late_forecasts_.score(family.system(family.unpack(candidate.parameters))).pinball;
  };
  const double leader = pinball(entries_.front().candidate);
  const double bar = entries_.front().candidate.score() + weight / 2;
  for (Index i = 1; i < std::min(std::ssize(entries_), most_finalists); ++i) {
    LinearCandidate& finalist = entries_[i].candidate;
    if (finalist.score() > bar) break;
    const double change = weight * std::log(pinball(finalist) / leader);
    if (std::isfinite(change)) finalist.cost += change;
  }
  rank_entries();
}

LinearCandidate StructureSearch::of_channels(const LinearCandidate& candidate) const {
  return components_ ? components_->lift(candidate) : candidate;
}

double StructureSearch::work_done() const {
  double done = spent_;
  for (const Attempt& attempt : round_) {
    done +=
        static_cast<double>(attempt.evaluations) * effort_.evaluation(attempt.candidate.structure);
  }
  return done;
}

double StructureSearch::work_left() const {
  return finished() ? 0 : std::max(effort_.budget() - work_done(), 0.0);
}

std::vector<LinearCandidate> StructureSearch::compared() const {
  std::vector<LinearCandidate> candidates;
  for (const Entry& entry : entries_) candidates.push_back(of_channels(entry.candidate));
  return candidates;
}

template <class SomeAttempt, class Archive>
void StructureSearch::attempt_fields(SomeAttempt& attempt, Archive& archive) {
  candidate_fields(attempt.candidate, archive);
  archive(attempt.most_evaluations, attempt.evaluations, attempt.state, attempt.reviewed_at,
          attempt.reviewed_loss, attempt.done);
}

template <class Self, class Archive>
void StructureSearch::fields(Self& self, Archive& archive) {
  archive(self.stage_, self.spent_, self.dispersion_);
  archive.length(self.round_);
  for (auto& attempt : self.round_) attempt_fields(attempt, archive);
  archive.length(self.entries_);
  for (auto& entry : self.entries_) {
    candidate_fields(entry.candidate, archive);
    archive(entry.expanded);
  }
  archive.length(self.shallow_);
  for (auto& candidate : self.shallow_) candidate_fields(candidate, archive);
  archive.length(self.tried_);
  for (auto& structure : self.tried_) structure_fields(structure, archive);
}

Numbers StructureSearch::save() const {
  NumberWriter writer;
  fields(*this, writer);
  return std::move(writer.numbers);
}

void StructureSearch::restore(const Numbers& saved) {
  NumberReader reader(saved);
  fields(*this, reader);
}

}  // namespace hsde
