#include "filter/row_review.hpp"

namespace hsde {

void RowReview::share(const Communicator& comm) {
  fitted_loss = comm.sum(fitted_loss);
  held_out_loss = comm.sum(held_out_loss);
  outliers = comm.concatenate(outliers);
  stand_ins = comm.concatenate(stand_ins);
}

RowReviewer::RowReviewer(const Model& model)
    : kernels_(model),
      filter_(kernels_),
      noise_(as_vector(model.likelihood->noise(model.parameters, model.units))),
      q_(model.dim()),
      mean_(model.channels()),
      variance_(model.channels()) {
  for (Index d = 0; d < noise_.size(); ++d) noise_(d) /= model.units.channels.scale[d];
}

Matrix RowReviewer::signal_of(const Gaussian& state) {
  for (Index k = 0; k < q_.mean.rows; ++k) q_.mean(k) = state.mean(k);
  broadcast(q_.covariance, view_of(state.covariance));
  kernels_.likelihood->signal_moments(q_, mean_, variance_);
  Matrix moments(2, mean_.rows);
  for (Index d = 0; d < mean_.rows; ++d) moments.col(d) << mean_(d)[0], variance_(d)[0];
  return moments;
}

void RowReviewer::run(Gaussian& state, const Dataset& data, const TrialRows& trial, Range rows,
                      RowReview& review) {
  // In standard deviations of the prediction.
  constexpr double least_outlier = 4;
  constexpr double least_absurdity = 10;
  const Model& model = *kernels_.model;
  const Index first = data.timeline().trials[trial.number].fitted.begin;
  for (Index row = rows.begin; row < rows.end; ++row) {
    filter_.advance(state, trial, row);
    const Matrix before = signal_of(state);
    (row < trial.fitted ? review.fitted_loss : review.held_out_loss) +=
        filter_.update(state, trial, row).loss;
    const Matrix after = signal_of(state);
    for (Index d = 0; d < noise_.size(); ++d) {
      const double y = trial.values(row, d);
      const double sd = std::sqrt(before(1, d) + noise_(d) * noise_(d));
      if (const std::optional<Limit> limit = limit_of(y)) {
        const double likeliest =
            limit->side * std::max(limit->side * after(0, d), limit->side * limit->value);
        review.stand_ins.push_back({first + row, d, model.units.channels.to_user(d, likeliest)});
      } else if (model.likelihood->has_heavy_tails()
                     ? std::abs(y - after(0, d)) > least_outlier * sd
                     : std::abs(y - before(0, d)) > least_absurdity * sd) {
        review.outliers.push_back({first + row, d, NAN});
      }
    }
  }
}

RowReview review_rows(const Model& model, const Dataset& data) {
  const Communicator& comm = data.comm();
  const auto trials =
      fetch_trials(data, model.units, comm.local_range(std::ssize(data.timeline().trials)));
  RowReview review;
  comm.together([&] {
    RowReviewer reviewer(model);
    for (const TrialRows& trial : trials) {
      Gaussian state = reviewer.initial();
      reviewer.run(state, data, trial, {0, trial.size()}, review);
    }
  });
  review.share(comm);
  return review;
}

bool needs_stand_ins(const Model& model, const Dataset& data) {
  return model.likelihood->has_heavy_tails() || data.has_censored_cells();
}

Dataset rows_to_smooth(const Model& model, const Dataset& data) {
  RowReview review = review_rows(model, data);
  if (model.likelihood->has_heavy_tails())
    review.stand_ins.insert(review.stand_ins.end(), review.outliers.begin(), review.outliers.end());
  return data.with_cells(review.stand_ins);
}

void mention_outliers(const RowReview& review, const Model& model, const Dataset& data,
                      const Notify& notify) {
  if (review.outliers.empty()) return;
  const std::string cells = data.describe_cells(review.outliers);
  notify(
      model.likelihood->has_heavy_tails()
          ? fmt::format("The model takes {} value(s) for outliers, and all but ignores them: {}.",
                        review.outliers.size(), cells)
          : fmt::format(
                "These values are absurdly far from their prediction, and the model follows "
                R"(them: {}. If they are errors, write NaN there, or fit with )"
                R"(model.observation.kind = "student_t".)",
                cells));
}

}  // namespace hsde
