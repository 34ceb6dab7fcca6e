#include "inference/equations/information.hpp"

#include "filter/gaussian_filter.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

/// Follows the derivative of the filter's mean with respect to the coefficients.
class Sensitivity {
 public:
  Sensitivity(const Polynomial& polynomial, Index inputs)
      : monomials_(&polynomial.monomials),
        inputs_(inputs),
        slope_(Matrix::Zero(polynomial.dim, polynomial.dim * monomials_->size())) {}

  /// Over a piece, in whose middle the state has the given mean.
  void advance(const Piece& piece, const Vector& middle) {
    const Index dim = middle.size();
    piece.forcing.load(piece.middle(), inputs_);
    slope_ = product(piece.half.mean.matrix, slope_);
    for (Index m = 0; m < monomials_->size(); ++m) {
      double push = piece.length;
      for (const Index k : monomials_->factors(m))
        push *= k < dim ? middle(k) : inputs_(k - dim)[0];
      for (Index i = 0; i < dim; ++i) slope_(i, i * monomials_->size() + m) += push;
    }
    slope_ = product(piece.half.mean.matrix, slope_);
  }

  /// At a row whose likelihood is `site`, and that has left the state at `after`.
  void observe(const Potential& site, const Gaussian& after, Information& sums) {
    const Matrix corrected = slope_ - product(product(after.covariance, site.precision), slope_);
    sums.matrix += product(slope_.transpose(), product(site.precision, corrected));
    const Vector surprise = site.shift - site.precision.lazyProduct(after.mean);
    sums.score += slope_.transpose().lazyProduct(surprise);
    slope_ = corrected;
  }

 private:
  const Monomials* monomials_;
  Batch<double> inputs_;
  Matrix slope_;  // [K, coefficients]
};

}  // namespace

Information measure_information(const Model& model, const Polynomial& polynomial,
                                const Dataset& data) {
  const Communicator& comm = data.comm();
  const Index count = polynomial.dim * polynomial.monomials.size();
  Information sums{Matrix::Zero(count, count), Vector::Zero(count)};
  const auto trials =
      fetch_trials(data, model.units, comm.local_range(std::ssize(data.timeline().trials)));
  comm.together([&] {
    ModelKernels<double> kernels(model);
    GaussianFilter filter(kernels);
    for (const TrialRows& trial : trials) {
      Gaussian state = filter.initial();
      Sensitivity sensitivity(polynomial, model.units.inputs.size());
      for (Index row = 0; row < trial.fitted; ++row) {
        Vector before = state.mean;
        filter.advance(state, trial, row, [&](const Piece& piece) {
          sensitivity.advance(piece, (before + state.mean) / 2);
          before = state.mean;
        });
        const Potential site = filter.update(state, trial, row).site;
        sensitivity.observe(site, state, sums);
      }
    }
  });
  comm.reduce(entries_of(sums.matrix));
  comm.reduce(entries_of(sums.score));
  return sums;
}

}  // namespace hsde
