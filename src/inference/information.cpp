#include "inference/information.hpp"

#include "filter/gaussian_filter.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

/// Follows the derivative of the filter's mean with respect to the coefficients.
class Sensitivity {
 public:
  Sensitivity(const Features& features, Index dim, Index inputs)
      : features_(&features), inputs_(inputs), slope_(Matrix::Zero(dim, dim * features.count)) {}

  /// Over a piece, in whose middle the state has the given mean.
  void advance(const Piece& piece, const Vector& middle) {
    const Index dim = middle.size();
    piece.forcing.load(piece.middle(), inputs_);
    slope_ = product(piece.half.mean.matrix, slope_);
    const Vector push =
        piece.length * features_->at(Vector::NullaryExpr(dim + inputs_.rows, [&](Index k) {
          return k < dim ? middle(k) : inputs_(k - dim)[0];
        }));
    for (Index i = 0; i < dim; ++i) slope_.row(i).segment(i * push.size(), push.size()) += push;
    slope_ = product(piece.half.mean.matrix, slope_);
  }

  /// At a row whose likelihood is `site`, and that has left the state at `after`.
  void observe(const Potential& site, const Gaussian& after, Information& sums) {
    const Matrix corrected = slope_ - product(product(after.covariance, site.precision), slope_);
    const Matrix pulled = product(site.precision, corrected);
    for (Index k = 0; k < slope_.rows(); ++k)
      sums.matrix.noalias() += slope_.row(k).transpose() * pulled.row(k);
    const Vector surprise = site.shift - site.precision.lazyProduct(after.mean);
    sums.score += slope_.transpose().lazyProduct(surprise);
    slope_ = corrected;
  }

 private:
  const Features* features_;
  Batch<double> inputs_;
  Matrix slope_;  // [K, coefficients]
};

class InformationPass final : public Stage {
 public:
  InformationPass(const Model& model, Features features, const Dataset& data, Information& sums)
      : comm_(&data.comm()),
        features_(std::move(features)),
        sums_(&sums),
        trials_(fetch_trials(data, model.units,
                             comm_->local_range(std::ssize(data.timeline().trials)))),
        kernels_(model),
        filter_(kernels_) {
    const Index count = model.dim() * features_.count;
    sums = {Matrix::Zero(count, count), Vector::Zero(count)};
    std::erase_if(trials_, [](const TrialRows& trial) { return trial.fitted == 0; });
  }

  [[nodiscard]] bool finished() const override { return finished_; }
  [[nodiscard]] std::int64_t last_step() const override { return 0; }

  std::optional<double> step() override {
    constexpr double seconds = 0.05;
    comm_->together([&, end = MPI_Wtime() + seconds] {
      while (trial_ < trials_.size() && MPI_Wtime() < end) add_row();
    });
    finished_ = !comm_->any(trial_ < trials_.size());
    if (finished_) {
      comm_->reduce(entries_of(sums_->matrix));
      comm_->reduce(entries_of(sums_->score));
    }
    return {};
  }

 private:
  void add_row() {
    const TrialRows& trial = trials_[trial_];
    if (row_ == 0) {
      state_ = filter_.initial();
      sensitivity_.emplace(features_, kernels_.model->dim(), kernels_.model->inputs());
    }
    Vector before = state_.mean;
    filter_.advance(state_, trial, row_, [&](const Piece& piece) {
      sensitivity_->advance(piece, (before + state_.mean) / 2);
      before = state_.mean;
    });
    const Potential site = filter_.update(state_, trial, row_).site;
    sensitivity_->observe(site, state_, *sums_);
    row_ = (row_ + 1) % trial.fitted;
    if (row_ == 0) ++trial_;
  }

  const Communicator* comm_;
  Features features_;
  Information* sums_;
  std::vector<TrialRows> trials_;
  ModelKernels<double> kernels_;
  GaussianFilter filter_;
  Gaussian state_;
  std::optional<Sensitivity> sensitivity_;
  std::size_t trial_ = 0;
  Index row_ = 0;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<Stage> make_information_pass(const Model& model, Features features,
                                             const Dataset& data, Information& sums) {
  return std::make_unique<InformationPass>(model, std::move(features), data, sums);
}

}  // namespace hsde
