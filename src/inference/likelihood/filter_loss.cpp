#include "inference/likelihood/filter_loss.hpp"

#include "base/recover.hpp"
#include "filter/particle_filter.hpp"
#include "inference/mechanism/mechanism_loss.hpp"

namespace hsde {

FilterLoss::FilterLoss(Model& model, const Dataset& data, bool keeps_weight_prior)
    : entries(model.free_entries()),
      center(point_of(model.parameters.values())),
      floors(point_of(model.parameters.floors())),
      model_(&model),
      data_(&data),
      keeps_weight_prior_(keeps_weight_prior),
      kernels_(model),
      trials_(fetch_trials(data, model.units, {0, std::ssize(data.timeline().trials)})),
      first_rows_{0} {
  for (const TrialRows& trial : trials_) first_rows_.push_back(first_rows_.back() + trial.fitted);
}

Vector FilterLoss::point_of(std::span<const double> values) const {
  Vector point(size());
  for (Index i = 0; i < size(); ++i) point(i) = values[entries[i]];
  return point;
}

void FilterLoss::move_to(const Vector& point) {
  for (Index i = 0; i < size(); ++i) model_->parameters.values()[entries[i]] = point(i);
  kernels_.refresh();
}

double FilterLoss::prior(const Vector& point, Numbers& gradient) {
  for (Index i = 0; i < size(); ++i) gradient[entries[i]] += prior_precision * (point - center)(i);
  return prior_precision * (point - center).squaredNorm() / 2 + kernels_.initial.penalty() +
         model_->likelihood->penalty(model_->parameters, gradient) +
         (keeps_weight_prior_ ? model_->drift->penalty(model_->parameters, gradient) : 0);
}

Matrix FilterLoss::row_losses(const Matrix& points) {
  const Communicator& comm = data_->comm();
  const Index trials = std::ssize(trials_);
  const Range mine = comm.local_range(points.rows() * trials);
  Matrix losses = Matrix::Zero(points.rows(), first_rows_.back() + 1);
  if (model_->mechanism) {
    losses << mechanism_losses(comm, *model_, trials_, entries, points),
        prior_precision / 2 * (points.rowwise() - center.transpose()).rowwise().squaredNorm() +
            model_->mechanism->weight_penalties(entries, points);
    return losses;
  }
  Numbers unused(model_->parameters.size());
  comm.together([&] {
    for (Index n = trials_of(mine, trials).begin; n < trials_of(mine, trials).end; ++n) {
      move_to(points.row(n));
      if (mine.contains(n * trials)) losses(n, losses.cols() - 1) = prior(points.row(n), unused);
      GaussianFilter filter(kernels_, GaussianFilter::Pieces::short_last);
      const auto failure = error_in([&] {
        for (const TrialRows& trial : trials_) {
          if (!mine.contains(n * trials + trial.number)) continue;
          Gaussian state = filter.initial();
          for (Index row = 0; row < trial.fitted; ++row)
            losses(n, first_rows_[trial.number] + row) = filter.run(state, trial, {row, row + 1});
        }
      });
      if (failure || !losses.row(n).allFinite()) losses.row(n).setConstant(HUGE_VAL);
    }
  });
  comm.reduce(entries_of(losses));
  return losses;
}

FilterLoss::Slope FilterLoss::slope(const Vector& point, const Vector& steps) {
  Matrix points = point.transpose().replicate(size() + 1, 1);
  points.diagonal() += steps;
  const Matrix losses = row_losses(points);
  const Matrix scores =
      steps.cwiseInverse().asDiagonal() * (losses.topRows(size()).rowwise() - losses.row(size()));
  return {losses.row(size()).sum(), scores.rowwise().sum(), product(scores, scores.transpose())};
}

// The noise of each filter drops out of the products of the one's gradients with the other's.
FilterLoss::NoisySlope FilterLoss::particle_slope(const Vector& point, Index particles,
                                                  std::int64_t seed) {
  constexpr Index longest_run = 128;
  const Communicator& comm = data_->comm();
  const auto runs = cut_rows(data_->timeline().trials, &Trial::fitted, longest_run);
  const Range mine = comm.local_range(std::ssize(runs));
  std::array<Matrix, 2> scores;
  scores.fill(Matrix::Zero(first_rows_.back(), 1 + size()));
  move_to(point);
  const auto failure = error_in([&] {
    comm.together([&] {
      ParticleFilter filter(kernels_, particles, seed, GaussianFilter::Pieces::coarse);
      PathScore paths(kernels_, entries);
      TrialWalk walk(kernels_);
      for (Index run = mine.begin; run < mine.end; ++run) {
        const auto [number, rows] = runs[run];
        const TrialRows& trial = trials_[number];
        const Index first = std::max<Index>(rows.begin - ParticleFilter::lead_in, 0);
        const auto found = filter.score(walk.after(trial, first), trial, {first, rows.end},
                                        {2 * run, 2 * run + 2}, paths);
        for (const int n : {0, 1}) {
          scores[n].middleRows(first_rows_[number] + rows.begin, rows.size()) =
              found[n].bottomRows(rows.size());
        }
      }
    });
  });
  for (Matrix& own : scores) comm.reduce(entries_of(own));

  const Matrix mean = (scores[0] + scores[1]) / 2;
  const Matrix error = (scores[0] - scores[1]) / 2;
  const Matrix squares = product(mean.transpose(), mean);
  const Matrix noise = product(error.transpose(), error);
  Numbers prior_gradient(model_->parameters.size());
  const double loss = mean.col(0).sum() + prior(point, prior_gradient);
  return {{failure || !squares.allFinite() ? HUGE_VAL : loss,
           mean.rightCols(size()).colwise().sum().transpose() + point_of(prior_gradient),
           (squares - noise).bottomRightCorner(size(), size())},
          noise(0, 0),
          noise.bottomRightCorner(size(), size())};
}

}  // namespace hsde
