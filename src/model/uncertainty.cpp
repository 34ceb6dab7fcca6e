#include "model/uncertainty.hpp"

#include "base/random.hpp"
#include "model/model.hpp"

namespace hsde {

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
  Matrix values = fitted.replicate(2 * Uncertainty::pairs, 1);
  for (Index pair = 0; pair < Uncertainty::pairs; ++pair) {
    if (uncertainty.of == Uncertainty::Of::weights) {
      for (const WeightPrior& prior : drift->priors)
        prior.draw({0, first_report_step + pair}, row_of(values, 2 * pair));
    } else {
      values.row(2 * pair) += uncertainty.offsets.row(pair);
    }
    values.row(2 * pair + 1) = 2 * fitted - values.row(2 * pair);
  }
  return values;
}

}  // namespace hsde
