#include "model/initial_law.hpp"

#include "base/fail.hpp"
#include "base/pack_math.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "model/part.hpp"

namespace hsde {

InitialLaw::InitialLaw(const ModelSpec& model, Parameters& parameters)
    : mean(parameters.add("initial.mean", model.dim, 1, model.learned.initial_mean)),
      precision_factor(parameters.add("initial.precision_factor", triangle_size(mean.rows), 1,
                                      model.learned.initial_covariance)),
      broad_mean(parameters.add("initial.broad_mean", mean.rows, 1, false)) {}

void InitialLaw::start(Parameters& parameters, const InitialOptions& given,
                       const StartingPoint& start) const {
  const Index dim = mean.rows;
  const AffineMap standardize = to_internal(start.units.states);
  as_matrix(parameters[broad_mean]) = as_vector(start.center);
  as_matrix(parameters[mean]) = as_vector(start.center);
  if (!given.mean.empty()) {
    as_matrix(parameters[mean]) =
        standardize.matrix.lazyProduct(given_vector(given.mean, dim, "model.initial.mean")) +
        standardize.offset;
  }
  if (!given.covariance.empty()) {
    constexpr const char* key = "model.initial.covariance";
    const auto lower = cholesky(given_matrix(given.covariance, dim, dim, key));
    if (!lower) refuse("{} is not a covariance. Make it symmetric and positive definite.", key);
    as_matrix(parameters[precision_factor]) =
        to_packed_factor(lower_inverse(standardize.matrix.lazyProduct(*lower)));
  }
}

void InitialLaw::describe(const Parameters& parameters, const Units& units,
                          std::vector<NamedArray>& arrays) const {
  const AffineMap draw =
      to_user(units.states)
          .after({lower_inverse(from_packed_factor(parameters[precision_factor], mean.rows)),
                  as_matrix(parameters[mean])});
  arrays.push_back(named_vector("initial.mean", draw.offset));
  arrays.push_back(
      named_matrix("initial.covariance", product(draw.matrix, draw.matrix.transpose())));
}

template <class T>
InitialLawKernel<T>::InitialLawKernel(const InitialLaw& law, WorkingParameters<T>& parameters,
                                      Blocks blocks)
    : law_(&law),
      parameters_(&parameters),
      learned_(parameters.learned(law.mean) || parameters.learned(law.precision_factor)),
      eigensolver_(blocks),
      packed_(law.precision_factor.rows),
      factor_(law.mean.rows, law.mean.rows),
      offset_(law.mean.rows),
      white_(law.mean.rows),
      moment_(law.mean.rows, law.mean.rows),
      work_(law.mean.rows, law.mean.rows),
      broad_(blocks),
      broad_bar_(blocks) {
  refresh();
}

template <class T>
void InitialLawKernel<T>::refresh() {
  broadcast(packed_, (*parameters_)[law_->precision_factor]);
  unpack_factor(factor_, packed_);
}

// KL = (tr(R S R^T) + |R (m - mean)|^2 - K - log det S) / 2 - log det R
template <class T>
Pack<T> InitialLawKernel<T>::divergence(const Marginal<T>& q, Pack<T> weight, Marginal<T>* q_bar) {
  const Index dim = offset_.rows;
  const Shared<T> mean = (*parameters_)[law_->mean];
  const Shared<T> packed = (*parameters_)[law_->precision_factor];
  for (Index i = 0; i < dim; ++i) offset_(i) = q.mean(i) - mean(i);
  multiply(white_, factor_, offset_);
  q.blocks.multiply_right(moment_, factor_, q.covariance);
  multiply(moment_, white_, offset_.transposed(), Store::add);
  q.blocks.for_each_entry([&](Index i, Index j) { work_(i, j) = q.covariance(i, j); });
  eigensolver_.decompose(work_);
  const ConstLanes<T> values = eigensolver_.values();

  Pack<T> kl = T{0.5} * dot<T>(factor_, moment_);
  for (Index i = 0; i < dim; ++i) kl -= T{0.5} * (1 + log(values(i))) + packed(packed_diagonal(i));
  if (q_bar == nullptr) return weight * kl;

  multiply(q_bar->mean, factor_.transposed(), white_);
  assign(q_bar->mean, q_bar->mean, weight);
  const ConstLanes<T> vectors = eigensolver_.vectors();
  const Lanes<T> covariance_bar = q_bar->covariance;  // (R^T R - S^-1) / 2
  q.blocks.for_each_entry([&](Index i, Index j) { work_(i, j) = -vectors(i, j) / values(i); });
  q.blocks.multiply_all_symmetric(covariance_bar, vectors.transposed(), work_);
  q.blocks.multiply_result(covariance_bar, factor_.transposed(), factor_, Store::add);
  q.blocks.for_each_entry([&](Index i, Index j) { covariance_bar(i, j) *= T{0.5} * weight; });

  if (learned_) {
    add(parameters_->bar(law_->mean), q_bar->mean, -1);
    unpack_factor_adjoint(packed_, factor_, moment_);
    for (Index i = 0; i < dim; ++i) packed_(packed_diagonal(i)) -= 1;
    add(parameters_->bar(law_->precision_factor), packed_, weight);
  }
  return weight * kl;
}

template <class T>
double InitialLawKernel<T>::penalty() {
  if (!learned_) return 0;
  broadcast(broad_.mean, (*parameters_)[law_->broad_mean]);
  set_identity(broad_.covariance);
  return sum(divergence(broad_, T{1} / lanes<T>, &broad_bar_));
}

template <class T>
void InitialLawKernel<T>::draw(Lanes<T> z) const {
  for (Index i = 0; i < z.rows; ++i) {
    for (Index j = 0; j < i; ++j) z(i) -= factor_(i, j) * z(j);
    z(i) = z(i) / factor_(i, i);
  }
  const Shared<T> mean = (*parameters_)[law_->mean];
  for (Index i = 0; i < z.rows; ++i) z(i) += mean(i);
}

template class InitialLawKernel<double>;
template class InitialLawKernel<float>;

}  // namespace hsde
