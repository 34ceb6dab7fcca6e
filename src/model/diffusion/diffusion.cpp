#include "model/diffusion/diffusion.hpp"

#include "base/fail.hpp"
#include "base/pack_math.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

/// The given G in the user's units; a full one as the triangle with the same G G^T.
Matrix given_scale(const DiffusionOptions& given, Index dim, bool diagonal) {
  constexpr const char* key = "model.diffusion.scale";
  if (const auto* numbers = std::get_if<Numbers>(&given.scale)) {
    return given_vector(*numbers, dim, key, true).asDiagonal();
  }
  const Matrix scale = given_matrix(std::get<NumberRows>(given.scale), dim, dim, key);
  const auto lower = cholesky(scale.lazyProduct(scale.transpose()));
  if (!lower) refuse("{} is singular. Give an invertible matrix.", key);
  if (diagonal && !lower->isDiagonal()) {
    refuse(R"({} is not diagonal. Set model.diffusion.kind = "full".)", key);
  }
  return *lower;
}

Matrix in_user_units(const Diffusion& diffusion, const Parameters& parameters, const Units& units) {
  return as_vector(units.states.scale).asDiagonal() * diffusion.factor(parameters) /
         std::sqrt(units.time);
}

}  // namespace

Diffusion::Diffusion(const ModelSpec& model, Parameters& parameters)
    : dim_(model.dim),
      diagonal_(model.diffusion != DiffusionKind::full),
      slot_(parameters.add("diffusion.factor", diagonal_ ? dim_ : triangle_size(dim_), 1,
                           model.learned.diffusion)) {
  if (model.diffusion != DiffusionKind::neural) return;
  network.emplace(parameters, "diffusion", std::vector{dim_, model.diffusion_units, dim_},
                  Activation::tanh, model.learned.diffusion);
}

Index Diffusion::diagonal_entry(Index i) const {
  return diagonal_ ? i : packed_diagonal(i);
}

void Diffusion::start(Parameters& parameters, const DiffusionOptions& given,
                      const StartingPoint& start) const {
  Matrix scale = as_vector(start.diffusion).asDiagonal();
  if (is_given(given)) {
    scale = as_vector(start.units.states.scale).cwiseInverse().asDiagonal() *
            given_scale(given, dim_, diagonal_) * std::sqrt(start.units.time);
  }
  as_matrix(parameters[slot_]) =
      diagonal_ ? Vector(scale.diagonal().array().log()) : to_packed_factor(scale);
  for (Index i = 0; i < dim_; ++i) set_floor(parameters, slot_.offset + diagonal_entry(i));
  if (network && parameters.learned(slot_)) network->randomize(parameters, 0.05, start.seed);
}

double Diffusion::penalty(const Parameters& parameters, std::span<double> gradient) const {
  return network ? network->penalty(parameters, gradient) : 0;
}

void Diffusion::describe(const Parameters& parameters, const Units& units,
                         std::vector<NamedArray>& arrays) const {
  arrays.push_back(named_matrix("diffusion.scale", in_user_units(*this, parameters, units)));
  if (!network) return;
  describe_network("diffusion", *network, parameters, units,
                   {Matrix::Identity(dim_, dim_), Vector::Zero(dim_)}, arrays);
}

Matrix Diffusion::factor(const Parameters& parameters) const {
  const auto values = parameters[slot_];
  if (diagonal_) return Vector(as_matrix(values).array().exp()).asDiagonal();
  return from_packed_factor(values, dim_);
}

Matrix Diffusion::precision(const Parameters& parameters) const {
  const Matrix inverse = lower_inverse(factor(parameters));
  return product(inverse.transpose(), inverse);
}

void Diffusion::add_gradient(const Parameters& parameters, const Matrix& moment,
                             std::span<double> gradient) const {
  const Matrix g = factor(parameters);
  const Matrix g_bar = product(moment, lower_inverse(g).transpose());
  for (Index i = 0; i < dim_; ++i) {
    const Index diagonal = slot_.offset + diagonal_entry(i);
    gradient[diagonal] += moment(i, i);
    for (Index j = 0; j < i && !diagonal_; ++j) gradient[diagonal - i + j] += g_bar(i, j) * g(i, i);
  }
}

Numbers Diffusion::sd(const Parameters& parameters, const Units& units) const {
  return to_numbers(in_user_units(*this, parameters, units).rowwise().norm());
}

std::vector<Index> Diffusion::at_floor(const Parameters& parameters) const {
  std::vector<Index> states;
  for (Index i = 0; i < dim_ && parameters.learned(slot_); ++i) {
    if (is_at_floor(parameters, slot_.offset + diagonal_entry(i))) states.push_back(i);
  }
  return states;
}

template <class T>
void Coordinates<T>::apply(Lanes<T> out, ConstLanes<T> matrix, ConstLanes<T> in) const {
  if (diagonal) {
    scale_rows(out, matrix.diagonal(), in);
  } else {
    multiply(out, matrix, in);
  }
}

template <class T>
void Coordinates<T>::apply(Blocks blocks, Lanes<T> out, ConstLanes<T> matrix,
                           ConstLanes<T> in) const {
  if (!diagonal) return multiply(out, matrix, in);
  blocks.for_each_entry([=](Index i, Index j) { out(i, j) = matrix(i, i) * in(i, j); });
}

template <class T>
DiffusionKernel<T>::DiffusionKernel(const Diffusion& diffusion, WorkingParameters<T>& parameters)
    : diffusion_(&diffusion),
      parameters_(&parameters),
      needs_gradient_(parameters.learned(diffusion.slot()) || diffusion.varies()),
      whitened_(diffusion.dim(), diffusion.is_diagonal()),
      log_bar_(parameters.bar(diffusion.slot())) {
  if (diffusion.network) {
    for (auto* kernel : {&at_center_, &at_state_})
      kernel->emplace(*diffusion.network, parameters, JetShape::values(1));
    for (auto* column : {&center, &center_bar, &center_log_bar_, &state_, &log_scales_})
      *column = Batch<T>(diffusion.dim());
    log_bar_ = center_log_bar_;
  }
  if (!diffusion.is_diagonal()) {
    moment_ = Batch<T>(diffusion.dim(), diffusion.dim());
    work_ = Batch<T>(diffusion.dim(), diffusion.dim());
    packed_ = Batch<T>(diffusion.slot().size());
  }
  refresh();
}

template <class T>
void DiffusionKernel<T>::refresh() {
  const Shared<T> values = (*parameters_)[diffusion_->slot()];
  if (whitened_.diagonal) {
    for (Index i = 0; i < values.rows; ++i) {
      whitened_.basis(i, i) = std::exp(values(i));
      whitened_.inverse(i, i) = std::exp(-values(i));
    }
  } else {
    broadcast(packed_, values);
    unpack_factor(whitened_.basis, packed_);
    invert_lower(whitened_.inverse, whitened_.basis);
  }
}

template <class T>
ConstLanes<T> DiffusionKernel<T>::log_scales(ConstLanes<T> state) {
  assign(state_, state);  // a kernel takes a dense column
  broadcast(log_scales_, (*parameters_)[diffusion_->slot()]);
  at_state_->forward(state_, log_scales_);
  return log_scales_;
}

template <class T>
void DiffusionKernel<T>::apply(Lanes<T> out, ConstLanes<T> state, ConstLanes<T> noise) {
  if (!varies()) return whitened_.apply(out, whitened_.basis, noise);
  const ConstLanes<T> logs = log_scales(state);
  for (Index k = 0; k < out.rows; ++k) out(k) = exp(logs(k)) * noise(k);
}

template <class T>
void DiffusionKernel<T>::center_at(ConstLanes<T> mean) {
  if (!varies()) return;
  for (auto* column : {&center, &center_bar, &center_log_bar_}) fill(*column, 0);
  at_center_->forward(mean, center);
  for (Index k = 0; k < center.rows; ++k) {
    whitened_.basis(k, k) = exp(center(k) + (*parameters_)[diffusion_->slot()](k));
    whitened_.inverse(k, k) = 1 / whitened_.basis(k, k);
  }
}

template <class T>
void DiffusionKernel<T>::pull_back_center(Lanes<T> mean_bar) {
  if (!varies()) return;
  add(parameters_->bar(diffusion_->slot()), center_log_bar_);
  add(center_bar, center_log_bar_);
  at_center_->backward(center_bar, mean_bar);
}

template <class T>
void DiffusionKernel<T>::add_gradient(T factor, ConstLanes<T> left, ConstLanes<T> right) {
  if (!needs_gradient_) return;
  if (whitened_.diagonal) {  // The diagonal of G_bar G^T is the gradient of log G.
    const Lanes<T> bar = log_bar_;
    if (left.col_stride != 1) {  // in the order of the memory
      return for_each_entry(left.transposed(),
                            [=](Index j, Index i) { bar(i) += factor * left(i, j) * right(i, j); });
    }
    for (Index i = 0; i < bar.rows; ++i) {
      bar(i) += factor * dot<T>(left.middle_rows(i, 1), right.middle_rows(i, 1));
    }
  } else {
    multiply(work_, left, right.transposed());
    add(moment_, work_, factor);
  }
}

template <class T>
void DiffusionKernel<T>::add_gradient(Blocks blocks, T factor, ConstLanes<T> left,
                                      ConstLanes<T> right) {
  if (!needs_gradient_ || !whitened_.diagonal) return add_gradient(factor, left, right);
  const Lanes<T> bar = log_bar_;
  blocks.for_each_entry([=](Index i, Index j) { bar(i) += factor * left(i, j) * right(i, j); });
}

template <class T>
void DiffusionKernel<T>::flush_gradient() {
  if (!needs_gradient_ || whitened_.diagonal) return;
  multiply_lower(work_, moment_, whitened_.inverse.transposed());
  unpack_factor_adjoint(packed_, whitened_.basis, work_);
  add(parameters_->bar(diffusion_->slot()), packed_);
  fill(moment_, 0);
}

template struct Coordinates<double>;
template struct Coordinates<float>;
template class DiffusionKernel<double>;
template class DiffusionKernel<float>;

}  // namespace hsde
