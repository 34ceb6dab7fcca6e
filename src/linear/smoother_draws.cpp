#include <algorithm>
#include <numeric>

#include "base/random.hpp"
#include "linalg/product.hpp"
#include "linear/backward_filter.hpp"
#include "linear/model_system.hpp"
#include "linear/row_share.hpp"
#include "linear/smoother.hpp"

namespace hsde {
namespace {

/// Some paths, a batch of lanes in each column.
class DrawnPaths {
 public:
  DrawnPaths(Index states, Range paths, std::int64_t seed)
      : paths_(paths),
        draws_{seed},
        states_(states, (paths.size() + lanes<double> - 1) / lanes<double>),
        noise_(states),
        next_(states) {}

  /// A law starts them.
  void move(const Conditional& step) {
    const Purpose purpose = step.matrix.cols() == 0 ? Purpose::initial_state : Purpose::increment;
    const Lanes<double> noise = noise_.middle_rows(0, step.root.cols());
    for (Index batch = 0; batch < states_.cols; ++batch) {
      std::iota(draws_.unit.begin(), draws_.unit.end(),
                static_cast<std::uint32_t>(first_path(batch)));
      draws_.normal(purpose, 0, noise);
      broadcast(next_, view_of(step.offsets));
      if (noise.rows > 0) multiply(next_, view_of(step.root), noise, Store::add);
      if (step.matrix.cols() > 0) {
        multiply(next_, view_of(step.matrix), states_.column(batch), Store::add);
      }
      assign(states_.column(batch), next_);
    }
    ++draws_.step;
  }

  void show(Index record, const TakeStates& take) const {
    for (Index batch = 0; batch < states_.cols; ++batch) {
      take(first_path(batch), record, states_.column(batch));
    }
  }

 private:
  [[nodiscard]] Index first_path(Index batch) const { return paths_.begin + batch * lanes<double>; }

  Range paths_;
  Draws<double> draws_;
  Batch<double> states_, noise_, next_;
};

/// Some rows of a trial, with a row at each of the wanted times among them.
struct DrawChunk {
  Schedule schedule;
  Index first_record = 0;
  std::vector<Index> rows;  // of each record from that on
};

}  // namespace

void draw_posterior(const LinearSystem& system, const Units& units, const Dataset& data,
                    Index trial, Range paths, std::span<const double> times, std::int64_t seed,
                    const TakeStates& take) {
  const RowCuts cuts(data);
  const Range rows = cuts.trials()[trial]->fitted;
  const Index states = system.drift.rows();
  const Index length = BackwardFilter::chunk_length(rows.size(), states, units.channels.size());
  const auto load = [&](Index first) {
    const RowCuts::Part part{trial, {first, std::min(first + length, rows.end)}};
    std::vector<HeldStretch> held = fetch_stretches(data, units, cuts, std::span(&part, 1));
    HeldStretch& stretch = held.front();
    const auto from = [&](double time) {
      return std::lower_bound(times.begin(), times.end(), time);
    };
    const auto begin = stretch.opens ? times.begin() : from(stretch.time.front());
    const auto end = stretch.view().continues() ? from(stretch.time.back()) : times.end();
    std::vector<Index> places = insert_times(stretch, {begin, end});
    return DrawChunk{schedule_of(held, units.inputs.size()), begin - times.begin(),
                     std::move(places)};
  };
  const auto run_back = [&](const DrawChunk& chunk, Evidence& evidence,
                            const BackwardFilter::Visit& visit) {
    const Cohort& cohort = chunk.schedule.cohorts.front();
    BackwardFilter(system, chunk.schedule)
        .run(cohort, {0, std::ssize(cohort.steps)}, evidence, visit);
  };

  std::vector<Evidence> checkpoints{Evidence::none(states, 1)};  // after each chunk, backward
  for (Index n = (rows.size() - 1) / length; n > 0; --n) {
    checkpoints.push_back(checkpoints.back());
    run_back(load(rows.begin + n * length), checkpoints.back(), {});
  }
  DrawnPaths drawn(states, paths, seed);
  Index shown = 0;
  for (Index first = rows.begin; first < rows.end && shown < std::ssize(times); first += length) {
    const DrawChunk chunk = load(first);
    std::vector<Conditional> transitions(chunk.schedule.cohorts.front().steps.size());
    Evidence evidence = std::move(checkpoints.back());
    checkpoints.pop_back();
    run_back(chunk, evidence,
             [&](Index step, Conditional&& next) { transitions[step] = std::move(next); });
    if (first == rows.begin) {
      const Gaussian initial{system.initial_mean, system.initial_covariance};
      drawn.move(given_evidence(Conditional::law(initial, 1), evidence));
    }
    const Index end = chunk.first_record + std::ssize(chunk.rows);
    for (Index step = 0; step < std::ssize(transitions) && shown < std::ssize(times); ++step) {
      while (shown < end && chunk.rows[shown - chunk.first_record] == step)
        drawn.show(shown++, take);
      drawn.move(transitions[step]);
    }
  }
}

void draw_posterior(const Model& model, const Dataset& data, Index trial, Range paths,
                    std::span<const double> times, std::int64_t seed, const TakeStates& take) {
  draw_posterior(system_of(model), model.units, data, trial, paths, times, seed, take);
}

}  // namespace hsde
