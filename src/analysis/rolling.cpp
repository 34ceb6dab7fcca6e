#include "analysis/rolling.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "analysis/scoring_rules.hpp"
#include "linalg/dense.hpp"
#include "parallel/memory.hpp"
#include "simulate/pooled_paths.hpp"

namespace hsde {
namespace {

constexpr Index default_leads = 10;
constexpr Index default_origins = 128;

/// FIRST, LAST and EVERY.
std::array<Index, 3> parse_origins(const std::string& word) {
  std::vector<Index> numbers;
  bool sound = true;
  for (std::size_t begin = 0; begin <= word.size();) {
    const std::size_t end = std::min(word.find(':', begin), word.size());
    const auto result = std::from_chars(&word[begin], &word[end], numbers.emplace_back());
    sound = sound && result.ec == std::errc{} && result.ptr == &word[end];
    begin = end + 1;
  }
  if (numbers.size() == 1) numbers.push_back(numbers[0]);
  if (numbers.size() == 2) numbers.push_back(1);
  if (!sound || numbers.size() > 3 || numbers[0] < 0 || numbers[1] < numbers[0] || numbers[2] < 1) {
    refuse(R"(--origins has "{}". Give rows counted from 0, as 10,20,30 or FIRST:LAST:EVERY.)",
           word);
  }
  return {numbers[0], numbers[1], numbers[2]};
}

/// One method's sums [leads, D]. Channels are averaged apart, so a missing cell biases nothing.
class Tally {
 public:
  Tally(Index leads, Index channels) { sums_.fill(Matrix::Zero(leads, channels)); }

  /// `scale` takes the standardised values to the user's units.
  void add(Index lead, Index d, const Prediction& prediction, double y, double target,
           double scale) {
    if (!std::isnan(target)) {
      sums_[targets](lead, d) += 1;
      sums_[squared_error](lead, d) += std::pow(scale * (prediction.mean - target), 2);
    }
    if (std::isnan(y)) return;
    sums_[observed](lead, d) += 1;
    sums_[crps](lead, d) += scale * prediction.crps;
    sums_[covered](lead, d) += prediction.covers ? 1 : 0;
  }

  /// Collective.
  [[nodiscard]] MethodScores scores(const Communicator& comm, const std::string& name) {
    for (Matrix& sum : sums_) comm.reduce(entries_of(sum));
    return {name, sum_of_means(sums_[squared_error], sums_[targets]),
            sum_of_means(sums_[crps], sums_[observed]),
            sum_of_means(sums_[covered].rowwise().sum(), sums_[observed].rowwise().sum())};
  }

 private:
  enum Sum { targets, squared_error, observed, crps, covered };

  /// Over the columns that have any value; NaN if none has.
  static ByLead sum_of_means(const Matrix& sums, const Matrix& counts) {
    const auto total = [](const Vector& sum, const Vector& count) {
      return count.sum() > 0 ? (sum.array() / count.array().max(1)).sum() : NAN;
    };
    ByLead score{total(sums.colwise().sum(), counts.colwise().sum()), {}};
    for (Index lead = 0; lead < sums.rows(); ++lead) {
      score.by_lead.push_back(total(sums.row(lead), counts.row(lead)));
    }
    return score;
  }

  std::array<Matrix, 5> sums_;
};

/// Each channel's last value up to `row`; NaN if it has had none.
Vector last_values(const TrialRows& trial, Index row) {
  Vector last = trial.values.row(row);
  for (Index d = 0; d < last.size(); ++d) {
    for (Index n = row; n >= 0 && std::isnan(last(d)); --n) last(d) = trial.values(n, d);
  }
  return last;
}

/// Makes one rank's forecasts, and sums their scores.
class Scorer {
 public:
  Scorer(const Fitted& fitted, std::vector<Baseline> baselines, Index leads, Index paths,
         const EvaluateOptions& options)
      : units_(fitted.model().units.channels),
        scale_(units_.linearized().scale),
        paths_(fitted, paths, {0, paths}, options.seed, options.fixed_parameters),
        baselines_(std::move(baselines)),
        tallies_(1 + baselines_.size(), Tally(leads, std::ssize(scale_))),
        counts_(leads),
        lead_times_(leads) {}

  /// From the row `origin`. `targets` [rows, D] are what the means should meet.
  void forecast(const TrialRows& trial, Index origin, const Matrix& targets) {
    paths_.start(paths_.states_after(trial, origin + 1), trial.time[origin], trial.number, origin,
                 trial.forcing);
    for (Baseline& baseline : baselines_)
      baseline.start(linearized(last_values(trial, origin).transpose(), units_).row(0));
    Matrix draws;
    for (Index lead = 0; lead < std::min(std::ssize(counts_), trial.size() - origin - 1); ++lead) {
      const Index row = origin + 1 + lead;
      const double ahead = trial.time[row] - trial.time[origin];
      counts_[lead] += 1;
      lead_times_[lead] += ahead;
      paths_.advance_to(trial.time[row], trial.exposure[row]);
      const Matrix seen = linearized(paths_.observations(), units_);
      draws = finite_rows(seen);
      const Matrix expected = finite_rows(linearized(paths_.expectations(), units_));
      for (Baseline& baseline : baselines_) baseline.advance_to(ahead);
      for (Index d = 0; d < draws.cols(); ++d) {
        const double y = units_.to_linearized(d, trial.values(row, d));
        const double target = units_.to_linearized(d, targets(row, d));
        const auto tally = [&](std::size_t method, const Prediction& prediction) {
          tallies_[method].add(lead, d, prediction, y, target, scale_[d]);
        };
        Prediction ours = judge_paths(seen, draws, d, y);
        ours.mean = expected.col(d).sum() / static_cast<double>(expected.rows());
        tally(0, ours);
        for (std::size_t n = 0; n < baselines_.size(); ++n) {
          tally(n + 1, judge_gaussian(baselines_[n].mean(d), baselines_[n].sd(d), y));
        }
      }
    }
    diverged_ += paths_.observations().rows() - draws.rows();
  }

  /// Collective.
  [[nodiscard]] RollingScores scores(const Communicator& comm, double typical_gap) {
    comm.reduce(counts_);
    comm.reduce(lead_times_);
    for (std::size_t n = 0; n < counts_.size(); ++n) lead_times_[n] *= typical_gap / counts_[n];
    RollingScores result{counts_, lead_times_, comm.sum(diverged_), {}};
    for (std::size_t n = 0; n < tallies_.size(); ++n) {
      result.methods.push_back(
          tallies_[n].scores(comm, n == 0 ? "model" : baselines_[n - 1].name()));
    }
    return result;
  }

 private:
  Standardization units_;
  Numbers scale_;
  PooledPaths paths_;
  std::vector<Baseline> baselines_;
  std::vector<Tally> tallies_;
  Numbers counts_, lead_times_;
  Index diverged_ = 0;
};

}  // namespace

RollingPlan plan_rolling(const std::vector<Trial>& trials, const std::vector<std::string>& origins,
                         std::optional<Index> leads) {
  if (leads && *leads < 1) refuse("--leads is {}. Give a number of rows, at least 1.", *leads);
  std::vector<std::array<Index, 3>> runs(origins.size());
  std::transform(origins.begin(), origins.end(), runs.begin(), parse_origins);

  RollingPlan plan;
  for (Index n = 0; n < std::ssize(trials); ++n) {
    const Index rows = all_rows(trials[n]).size();
    for (Index row = std::max<Index>(trials[n].fitted.size() - 1, 0); row + 1 < rows; ++row) {
      const auto has_row = [row](const std::array<Index, 3>& run) {
        return run[0] <= row && row <= run[1] && (row - run[0]) % run[2] == 0;
      };
      if (!runs.empty() && std::none_of(runs.begin(), runs.end(), has_row)) continue;
      plan.origins.push_back({n, row});
    }
  }
  if (plan.origins.empty() && !runs.empty()) {
    refuse("No row of --origins is followed by a held-out row. In trial {}, those are {} to {}.",
           trials[0].id, trials[0].fitted.size(), all_rows(trials[0]).size() - 1);
  }
  if (const Index count = std::ssize(plan.origins); runs.empty() && count > default_origins) {
    // One of each run, at a place that moves on irrationally, so as not to beat with the trials.
    for (Index n = 0; n < default_origins; ++n) {
      const Range run = even_part(count, n, default_origins);
      const double place = std::fmod(static_cast<double>(n) * std::numbers::phi, 1);
      plan.origins[n] =
          plan.origins[run.begin + static_cast<Index>(place * static_cast<double>(run.size()))];
    }
    plan.origins.resize(default_origins);
  }
  for (const auto& [trial, row] : plan.origins) {
    plan.leads = std::max(plan.leads, all_rows(trials[trial]).size() - row - 1);
  }
  plan.leads = std::min(plan.leads, leads.value_or(default_leads));
  return plan;
}

RollingScores score_rolling(const Fitted& fitted, const Dataset& data, const RollingPlan& plan,
                            const Truth* truth, std::vector<Baseline> baselines, Index paths,
                            const EvaluateOptions& options) {
  const Communicator& comm = data.comm();
  const Model& model = fitted.model();
  check_memory(comm,
               8 * static_cast<double>(paths * (model.dim() + 4 * model.channels()) +
                                       20 * plan.leads * model.channels()),
               "Scoring the forecasts", "Lower --paths or --leads.");
  const Range local = comm.local_range(std::ssize(plan.origins));
  const auto mine = std::span(plan.origins).subspan(local.begin, local.size());
  const Range wanted = mine.empty() ? Range{} : Range{mine[0].trial, mine.back().trial + 1};
  const auto trials = fetch_trials(data, model.units, wanted);
  const auto truths = truth != nullptr ? truth->fetch(trials, model.units) : std::vector<Matrix>{};

  Scorer scorer(fitted, std::move(baselines), plan.leads, paths, options);
  comm.together([&] {
    for (const auto& [number, row] : mine) {
      const Index n = number - wanted.begin;
      scorer.forecast(trials[n], row, truth != nullptr ? truths[n] : trials[n].values);
    }
  });
  return scorer.scores(comm, model.units.time);
}

}  // namespace hsde
