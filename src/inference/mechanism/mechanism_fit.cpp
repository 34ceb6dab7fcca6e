#include "inference/mechanism/mechanism_fit.hpp"

#include <numeric>

#include "data/parts.hpp"
#include "inference/likelihood/laplace.hpp"
#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

constexpr std::array slacks{0.3, 0.03, 0.0};
constexpr Index plain_round = std::ssize(slacks) - 1;
constexpr Index searched_rows = 600;
constexpr double difference = 1e-6;

/// One ahead along each axis, the `point` itself, and perhaps one behind along each.
Matrix points_about(const Vector& point, bool both_sides) {
  Matrix points = point.transpose().replicate((both_sides ? 2 : 1) * point.size() + 1, 1);
  points.diagonal().array() += difference;
  if (both_sides) points.bottomRows(point.size()).diagonal().array() -= difference;
  return points;
}

std::vector<TrialRows> all_trials(const Dataset& data, const Units& units) {
  return fetch_trials(data, units, {0, std::ssize(data.timeline().trials)});
}

}  // namespace

MechanismFit::MechanismFit(Model& model, const Dataset& data, std::int64_t seed)
    : model_(&model),
      comm_(&data.comm()),
      seed_(seed),
      entries_(model.free_entries()),
      trials_(all_trials(data, model.units)),
      some_trials_(all_trials(part_of(data, searched_rows), model.units)) {
  // The part's inputs have gone with it.
  for (TrialRows& trial : some_trials_)
    trial.forcing = std::ranges::find(trials_, trial.id, &TrialRows::id)->forcing;
}

const Unknown* MechanismFit::unknown_at(Index i) const {
  const std::vector<Unknown>& unknowns = model_->mechanism->system->unknowns;
  const Index place = entries_[i] - model_->mechanism->slot.offset;
  return place < std::ssize(unknowns) ? &unknowns[place] : nullptr;
}

Vector MechanismFit::losses(const Matrix& points) const {
  const Matrix rows = is_last() ? mechanism_losses(*comm_, *model_, trials_, entries_, points)
                                : mechanism_losses(*comm_, *model_, some_trials_, entries_, points,
                                                   {slacks.at(round_), true});
  return rows.rowwise().sum() + FilterLoss::prior_precision / 2 * points.rowwise().squaredNorm() +
         model_->mechanism->weight_penalties(entries_, points);
}

// The deck's values come twice: as they are, and with slack. Then the best of many about them.
void MechanismFit::choose_starts() {
  constexpr Index tried = 128, kept = 4;
  Matrix points = Matrix::Zero(tried, std::ssize(entries_));
  for_each_entry(view_of(points), [&](Index n, Index i) {
    if (const Unknown* unknown = unknown_at(i); unknown != nullptr && !unknown->is_noise)
      points(n, i) = (unknown->has_start ? 3 : 8) * (uniform(seed_, Purpose::weights, n, i) - 0.5);
  });
  const Vector found = losses(points);
  std::vector<Index> order(tried);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, found);
  starts_ = Matrix::Zero(2 + kept, points.cols());
  for (Index n = 0; n < kept; ++n) starts_.row(2 + n) = points.row(order[n]);
  round_ = plain_round;
  begin_round(starts_.row(0));
}

Matrix MechanismFit::information_at(const Vector& point) const {
  const Matrix rows =
      mechanism_losses(*comm_, *model_, trials_, entries_, points_about(point, false));
  const Matrix slopes =
      (rows.topRows(point.size()).rowwise() - rows.row(point.size())) / difference;
  return product(slopes, slopes.transpose()) + Matrix::Identity(point.size(), point.size());
}

void MechanismFit::begin_round(const Vector& point) {
  const double tolerance = is_last() ? 1e-4 : round_ == plain_round ? 1e-3 : 0.02;
  bfgs_ = Bfgs(point, {.tolerance = tolerance, .longest_step = 1});
  if (!is_last()) return;
  const Matrix information = information_at(point);
  if (!information.allFinite()) return;
  const Matrix moves = principal_moves(information);
  bfgs_.assume(product(moves.transpose(), moves));
}

// It stays if it raises the evidence, which by Laplace's approximation pays for each weight.
void MechanismFit::try_network() {
  constexpr double least_gain = 2;  // nats
  double& gate = model_->parameters[model_->mechanism->gate](0);
  const Vector point = bfgs_.point();
  const double loss =
      bfgs_.loss() + covariance_root(information_at(point)).diagonal().array().log().sum();
  if (round_++ == 0) std::tie(best_, best_loss_) = std::pair(point, loss);
  gate = round_ == 1 || loss < best_loss_ - least_gain ? 1 : 0;
  begin_round(gate > 0 ? point : best_);
}

void MechanismFit::next_round() {
  if (is_last()) return try_network();
  constexpr double least_gain =
      0.1;  // so that of equal optima, that nearest the deck's values stays
  Vector point = bfgs_.point();
  if (round_++ < plain_round) {
    // The slack stood in for the noise, which could not come back from near zero.
    for (Index i = 0; i < point.size(); ++i) {
      if (unknown_at(i) != nullptr && unknown_at(i)->is_noise)
        point(i) = std::clamp(point(i), -0.5, 0.5);
    }
    return begin_round(point);
  }
  if (bfgs_.loss() < best_loss_ - least_gain)
    std::tie(best_, best_loss_) = std::pair(point, bfgs_.loss());
  round_ = 0;
  if (++start_ < starts_.rows()) return begin_round(starts_.row(start_));
  if (!std::isfinite(best_loss_)) {
    fail(Failure::numerical,
         "The equations give the data no finite likelihood from any start. Check "
         "their first values, and that no law takes the logarithm of zero; or give "
         "model.parameters nearer starts.");
  }
  begin_round(best_);
}

double MechanismFit::step() {
  constexpr Index most_iterations = 100;  // of a round of the search
  if (starts_.rows() == 0) choose_starts();
  do {
    while (has_more_rounds() && (bfgs_.finished() || bfgs_.iterations() >= most_iterations))
      next_round();
    bfgs_.iterate([&](const Vector& point, Vector& gradient) {
      const Index count = point.size();
      const Vector found = losses(points_about(point, is_last()));
      gradient = (found.head(count).array() - found(count)) / difference;
      if (is_last()) gradient = (found.head(count) - found.tail(count)) / (2 * difference);
      return found(count);
    });
  } while (!is_last() && !std::isfinite(bfgs_.loss()));
  const Vector& shown = is_last() || best_.size() == 0 ? bfgs_.point() : best_;
  for (Index i = 0; i < shown.size(); ++i) model_->parameters.values()[entries_[i]] = shown(i);
  return bfgs_.loss();
}

Numbers MechanismFit::save() const {
  NumberWriter saved;
  saved(starts_, start_, round_, bfgs_.save(), best_, best_loss_);
  return std::move(saved.numbers);
}

void MechanismFit::restore(const Numbers& saved) {
  Numbers bfgs;
  NumberReader{saved}(starts_, start_, round_, bfgs, best_, best_loss_);
  bfgs_.restore(bfgs);
}

}  // namespace hsde
