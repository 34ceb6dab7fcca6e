#include "model/uncertainty.hpp"

#include "base/random.hpp"
#include "model/model.hpp"

namespace hsde {

Matrix in_pairs(const Matrix& half) {
  Matrix both(2 * half.rows(), half.cols());
  for (Index n = 0; n < both.rows(); ++n) both.row(n) = (n % 2 == 0 ? 1 : -1) * half.row(n / 2);
  return both;
}

Matrix balanced_normals(Index count) {
  constexpr Index pairs = Uncertainty::pairs;
  Matrix half(pairs, count);
  const Batch<double> z(count);
  for (Index pair = 0; pair < pairs; ++pair) {
    Draws<double>{0, first_report_step + pair}.normal(Purpose::weight_noise, 0, z);
    for (Index i = 0; i < count; ++i) half(pair, i) = z(i)[0];
  }
  if (count >= pairs) return half;
  const Matrix root = covariance_root(product(half.transpose(), half) / pairs);
  return product(half, lower_inverse(root).transpose());
}

Matrix Model::parameter_draws() const {
  if (uncertainty.of == Uncertainty::Of::nothing) return {};
  const Eigen::Map<const Eigen::RowVectorXd> fitted(parameters.values().data(), parameters.size());
  Matrix values = fitted.replicate(Uncertainty::draws, 1);
  if (uncertainty.of != Uncertainty::Of::weights) return values + uncertainty.offsets;
  for (Index pair = 0; pair < Uncertainty::pairs; ++pair) {
    drift->draw(parameters, pair, row_of(values, 2 * pair));
    values.row(2 * pair + 1) = 2 * fitted - values.row(2 * pair);
  }
  return values;
}

}  // namespace hsde
