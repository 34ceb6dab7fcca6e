#include "simulate/prior_paths.hpp"

#include <cmath>

#include <tuple>
#include "linear/model_system.hpp"
#include "model/heun.hpp"

namespace hsde {
namespace {

constexpr double longest_step = 0.25;  // in typical gaps
constexpr double largest_turn = 0.1;   // step times the fastest rate
constexpr double nudge = 1e-5;
constexpr double escaped = 1e9;           // standard deviations from the data
constexpr double most_steps_a_gap = 1e4;  // a path that needs more is on its way to infinity

/// Runge and Kutta's classical step of x, where the drift is `slope`. `stages` is [K, 3]. A
/// diffusion that depends on the state may all but vanish, and Heun's error would then show.
template <class Drift>
void kutta_step(Lanes<double> x, ConstLanes<double> slope, Pack<double> h, Lanes<double> stages,
                Drift drift) {
  const auto [at, latest, total] = std::tuple(stages.column(0), stages.column(1), stages.column(2));
  assign(latest, slope);
  assign(total, slope);
  for (const auto& [along, weight] : {std::pair{0.5, 2.0}, {0.5, 2}, {1, 1}}) {
    for (Index k = 0; k < x.rows; ++k) at(k) = x(k) + along * h * latest(k);
    drift(at, along, latest);
    add(total, latest, weight);
  }
  add(x, total, h / 6);
}

}  // namespace

PriorPaths::PriorPaths(ModelKernels<double>& model, Matrix draws)
    : model_(&model),
      pair_(model.drift(JetShape::values(2))),
      single_(model.drift(JetShape::values(1))),
      states_(model.model->dim(), 2),
      slopes_(model.model->dim(), 2),
      stages_(model.model->dim(), 3),
      inputs_(model.model->inputs()),
      draws_(std::move(draws)) {
  for (auto* column : {&direction_, &noise_, &shock_, &guess_, &value_}) {
    *column = Batch<double>(model.model->dim());
  }
  for (Index n = 0; n < draws_.rows(); ++n)
    model.model->drift->to_kernel(model.model->parameters, row_of(draws_, n));
  if (model.model->is_exact) exact_ = &exact_paths_.try_emplace(-1, *model.model).first->second;
}

void PriorPaths::take_draw(Index n) {
  if (draws_.rows() == 0 || n % draws_.rows() == taken_) return;
  taken_ = n % draws_.rows();
  model_->load_as_read(row_of(draws_, taken_));
  if (exact_ == nullptr) return;
  if (!exact_paths_.contains(taken_))
    exact_paths_.emplace(taken_, SystemLayout(*model_->model).read(row_of(draws_, taken_)));
  exact_ = &exact_paths_.at(taken_);
}

void PriorPaths::start(ConstLanes<double> states, const Forcing& forcing) {
  if (exact_ != nullptr) return exact_->start(states, forcing);
  forcing_ = forcing;
  assign(states_.column(0), states);
  if (model_->mechanism) return;
  for (Index k = 0; k < direction_.rows; ++k) direction_(k) = std::cos(static_cast<double>(k * k));
  rate_ = 0;
  for (int iteration = 0; iteration < 4; ++iteration) probe(0, 1);
}

void PriorPaths::probe(Pack<double> time, Pack<double> moving) {
  assign(states_.column(1), states_.column(0));
  add(states_.column(1), direction_, nudge);
  fill(slopes_, 0);
  forcing_.load(time + Forcing::inset, inputs_);
  pair_->forward({states_, time, inputs_}, slopes_);
  const Lanes<double> change = slopes_.column(1);
  add(change, slopes_.column(0), -1);
  const Pack<double> size = sqrt(dot<double>(change, change));
  for (Index k = 0; k < change.rows; ++k) {
    direction_(k) = if_less(1e-12, moving * size, change(k) / size, direction_(k));
  }
  // Under a rotation the quotient swings, so it is forgotten only slowly.
  rate_ = if_less(0, moving, max(size / nudge, 0.9 * rate_), rate_);
}

void PriorPaths::advance(Pack<double> time, Pack<double> interval, Draws<double> draws,
                         Pack<double> sign) {
  if (exact_ != nullptr) return exact_->advance(time, interval, draws, sign);
  const Lanes<double> x = states_.column(0);
  if (model_->mechanism) {
    model_->mechanism->go_to(time[0], forcing_);
    return model_->mechanism->simulate(time[0] + interval[0], draws, sign, x);
  }
  const Pack<double> most_steps = most_steps_a_gap * (1 + interval);
  Pack<double> left = interval;
  for (std::uint32_t step = 0;; ++step) {
    const Pack<double> sound =
        if_less(dot<double>(x, x), escaped * escaped,
                if_less(step * left, most_steps * left + 1e-300, 1, NAN), NAN);
    assign(x, x, sound);
    left = if_less(0, sound, left, 0);
    if (!any_less(Pack<double>(0), left)) return;

    probe(time, if_less(0, left, 1, 0));
    const Pack<double> longest = min(largest_turn / rate_, longest_step);
    Pack<double> h = if_less(longest, left, min(longest, left / 2), left);
    for (Index lane = 0; inputs_.rows > 0 && lane < lanes<double>; ++lane) {
      const double knot = forcing_.until_knot(time[lane]);
      if (knot < h[lane] * (1 - Forcing::inset)) h.set(lane, knot);
    }
    draws.sample.fill(step);
    draws.normal(Purpose::increment, 0, noise_);
    model_->diffusion.apply(shock_, x, noise_);

    const auto drift_at = [&](Pack<double> when) {
      forcing_.load(when - Forcing::inset * h, inputs_);
      return [&, when](ConstLanes<double> at, Lanes<double> slope) {
        assign(guess_, at);  // a kernel takes a dense column
        fill(value_, 0);
        single_->forward({guess_, when, inputs_}, value_);
        assign(slope, value_);
      };
    };
    if (model_->diffusion.varies()) {
      kutta_step(x, slopes_.column(0), h, stages_,
                 [&](ConstLanes<double> at, double along, Lanes<double> slope) {
                   drift_at(time + along * h)(at, slope);
                 });
      add(x, shock_, sign * sqrt(h));
    } else {
      heun_step<Pack<double>>(x, slopes_.column(0), h, shock_, sign * sqrt(h), drift_at(time + h));
    }
    time += h;
    left -= h;
  }
}

}  // namespace hsde
