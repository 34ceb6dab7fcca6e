#include "linear/root_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {
namespace {

constexpr double widest_variance_ratio = 1e8;

}  // namespace

Matrix noise_whitener(const Matrix& noise, const std::vector<std::uint8_t>& seen) {
  Matrix choice = Matrix::Zero(std::count(seen.begin(), seen.end(), 1), noise.rows());
  for (Index d = 0, row = 0; d < noise.rows(); ++d) {
    if (seen[d] != 0) choice(row++, d) = 1;
  }
  if (choice.rows() == 0) return choice;
  const Matrix present = product(product(choice, noise), choice.transpose());
  return product(lower_inverse(covariance_root(present)), choice);
}

bool RootFilter::is_needed(const ConstTile& covariance, const ConstTile& readout,
                           const ConstTile& noise) {
  bool needed = false;
  for (Index d = 0; d < readout.rows; ++d) {
    if (!(noise(d, d) > 0)) return false;  // roots need the noise's inverse
    double signal = 0;
    for (Index k = 0; k < readout.cols; ++k) {
      signal += readout(d, k) * readout(d, k) * covariance(k, k);
    }
    needed |= signal > widest_variance_ratio * noise(d, d);
  }
  return needed;
}

RootFilter::RootFilter(const ConstTile& covariance, const ConstTile& readout,
                       const ConstTile& noise)
    : readout_(matrix_of(readout)),
      noise_(matrix_of(noise)),
      root_(semidefinite_root(matrix_of(covariance))) {}

// Conditions D trials, each with a unit innovation in one channel. Their means are the gain, and
// their residuals the whitener.
void RootFilter::update(const std::vector<std::uint8_t>& seen, KalmanGain& gain) {
  const Index channels = readout_.rows(), states = readout_.cols();
  const Matrix signal = product(readout_, root_), whitener = noise_whitener(noise_, seen);
  Evidence evidence{states, Matrix(whitener.rows(), states + channels)};
  evidence.rows.leftCols(states) = product(whitener, readout_);
  evidence.rows.rightCols(channels) = -whitener;
  gain.constant = 0;
  for (Index d = 0, row = 0; d < channels; ++d) {
    gain.variance[d] = signal.row(d).squaredNorm() + noise_(d, d);
    if (seen[d] == 0) continue;
    gain.constant += std::log(std::sqrt(2 * std::numbers::pi) / whitener(row++, d));
  }
  Conditional law = given_evidence({Matrix(states, 0), Matrix::Zero(states, channels), root_},
                                   evidence, &gain.constant);
  root_ = std::move(law.root);
  copy_entries(gain.gain, view_of(law.offsets).transposed());
  set_zero(gain.whitener);
  copy_entries(gain.whitener, view_of(evidence.rows));
  copy_entries(gain.filtered, view_of(product(root_, root_.transpose())));
}

bool RootFilter::predict(const GapMap& map, const Tile& covariance) {
  const Index states = root_.rows();
  const Matrix none(states, 0);
  root_ = chain({none, none, root_},
                {matrix_of(map.matrix), none, semidefinite_root(matrix_of(map.noise))})
              .root;
  const Matrix predicted = product(root_, root_.transpose());
  copy_entries(covariance, view_of(predicted));
  // After K rows, whatever the rows show has shrunk.
  if (++steps_ > states) return true;
  const Vector scale = predicted.diagonal().cwiseSqrt().cwiseInverse();
  Matrix correlation = scale.asDiagonal() * predicted * scale.asDiagonal();
  correlation.diagonal().array() -= 1e-4;
  return correlation.allFinite() && cholesky(correlation).has_value();
}

}  // namespace hsde
