#include "model/observation/readout.hpp"

#include "linalg/product.hpp"

namespace hsde {
namespace {

template <class T>
bool is_diagonal(View<const T> matrix) {
  if (matrix.rows != matrix.cols) return false;
  Index others = matrix.size() - std::count(matrix.data, matrix.data + matrix.size(), T{0});
  for (Index d = 0; d < matrix.rows; ++d) others -= matrix(d, d) != 0 ? 1 : 0;
  return others == 0;
}

}  // namespace

Readout::Readout(const ModelSpec& model, Index channels, Parameters& parameters)
    : matrix(parameters.add("observation.matrix", channels, model.dim, model.learned.readout)),
      offset(parameters.add("observation.offset", channels, 1, model.learned.readout_offset)) {
  if (model.readout_units == 0) return;
  network.emplace(parameters, "observation", std::vector{model.dim, model.readout_units, channels},
                  Activation::tanh, model.learned.readout_network);
}

Vector Readout::left_out(const Parameters& parameters) const {
  Vector squares = Vector::Zero(matrix.rows);
  for (Index n = 0; network && n < 2 * matrix.cols; ++n) {
    const auto [inner, outer] = std::pair(network->layers[0], network->layers[1]);
    const Vector hidden = (as_matrix(parameters[inner.weight]).col(n / 2) * (n % 2 == 0 ? 1 : -1) +
                           as_matrix(parameters[inner.bias]).col(0))
                              .array()
                              .tanh();
    squares += (as_matrix(parameters[outer.weight]).lazyProduct(hidden) +
                as_matrix(parameters[outer.bias]))
                   .cwiseAbs2();
  }
  return squares / (2 * matrix.cols);
}

double Readout::penalty(const Parameters& parameters, std::span<double> gradient) const {
  return network ? network->penalty(parameters, gradient) : 0;
}

AffineMap Readout::map(const Parameters& parameters) const {
  return {as_matrix(parameters[matrix]), as_matrix(parameters[offset])};
}

void Readout::start(Parameters& parameters, const StartingPoint& start) const {
  std::copy(start.readout.begin(), start.readout.end(), parameters[matrix].data);
  as_matrix(parameters[offset]) = as_vector(start.readout_offset);
  if (network && parameters.learned(network->layers[0].weight))
    network->randomize(parameters, 0.05, start.seed);
}

void Readout::describe(const Parameters& parameters, const Units& units, const AffineMap& to_user,
                       std::vector<NamedArray>& arrays) const {
  const AffineMap user = to_user.after(map(parameters)).after(to_internal(units.states));
  arrays.push_back(named_matrix("observation.matrix", user.matrix));
  arrays.push_back(named_vector("observation.offset", user.offset));
  if (!network) return;
  describe_network("observation", *network, parameters, units,
                   {to_user.matrix, Vector::Zero(offset.rows)}, arrays);
}

void suggest_states_linearly(const AffineMap& mean, const Vector& precision, double prior_precision,
                             StartingPoint& start) {
  const Matrix weighted = mean.matrix.transpose() * precision.asDiagonal();
  Matrix information = weighted.lazyProduct(mean.matrix);
  information.diagonal().array() += prior_precision;
  const Matrix covariance = pseudo_inverse(information);
  const Matrix projection = covariance.lazyProduct(weighted);
  start.projection.assign(projection.data(), projection.data() + projection.size());
  start.projection_offset = to_numbers(-projection.lazyProduct(mean.offset));
  start.state_sd = to_numbers(covariance.diagonal().cwiseSqrt().cwiseMin(0.3));
  start.seen_states = mean.matrix.cols();
}

template <class T>
ReadoutKernel<T>::ReadoutKernel(const Readout& readout, WorkingParameters<T>& parameters)
    : matrix_(parameters[readout.matrix]),
      offset_(parameters[readout.offset]),
      matrix_bar_(parameters.bar(readout.matrix)),
      offset_bar_(parameters.bar(readout.offset)),
      matrix_is_learned_(parameters.learned(readout.matrix)),
      cross_(matrix_.rows, matrix_.cols),
      weighted_(matrix_.rows, matrix_.cols) {
  if (!readout.network) return;
  with_slopes_.emplace(*readout.network, parameters, JetShape::derivatives(matrix_.cols, 1));
  at_point_.emplace(*readout.network, parameters, JetShape::values(1));
  for (auto* jet : {&jet_, &jet_bar_}) *jet = Batch<T>(matrix_.rows, 1 + matrix_.cols);
  state_ = Batch<T>(matrix_.cols);
  value_ = Batch<T>(matrix_.rows);
  tangent_.resize(jet_.size());
}

template <class T>
void ReadoutKernel<T>::apply(ConstLanes<T> states, Lanes<T> out) {
  multiply(out, matrix_, states);
  for_each_entry(out, [&](Index d, Index j) { out(d, j) += offset_(d); });
  for (Index j = 0; at_point_ && j < states.cols; ++j) {
    assign(state_, states.column(j));  // a kernel takes a dense column
    fill(value_, 0);
    at_point_->forward(state_, value_);
    add(out.column(j), value_);
  }
}

template <class T>
void ReadoutKernel<T>::take_jet(const Marginal<T>& q) {
  multiply(jet_.column(0), matrix_, q.mean);
  for (Index d = 0; d < offset_.rows; ++d) jet_(d, 0) += offset_(d);
  broadcast(jet_.columns(1, matrix_.cols), matrix_);
  with_slopes_->forward(q.mean, jet_);
}

template <class T>
template <class Slopes>
void ReadoutKernel<T>::spread(const Marginal<T>& q, Slopes slopes, Lanes<T> variance) {
  q.blocks.for_each([&](Range block) {
    multiply(cross_.columns(block), slopes.columns(block), q.covariance.block(block));
  });
  fill(variance, 0);
  for_each_entry(matrix_, [&](Index d, Index k) { variance(d) += slopes(d, k) * cross_(d, k); });
}

template <class T>
void ReadoutKernel<T>::moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) {
  only_scales_ = !with_slopes_ && !matrix_is_learned_ && is_diagonal(matrix_);
  if (only_scales_) {
    for (Index d = 0; d < mean.rows; ++d) {
      mean(d) = matrix_(d, d) * q.mean(d) + offset_(d);
      variance(d) = matrix_(d, d) * matrix_(d, d) * q.covariance(d, d);
    }
    return;
  }
  if (!with_slopes_) {
    apply(q.mean, mean);
    return spread(q, matrix_, variance);
  }
  take_jet(q);
  assign(mean, jet_.column(0));
  spread(q, slopes(), variance);
}

template <class T>
std::pair<Shared<T>, Shared<T>> ReadoutKernel<T>::tangent(const Marginal<T>& q) {
  if (!with_slopes_) return {matrix_, offset_};
  take_jet(q);
  const auto matrix = View<T>::dense(tangent_.data(), matrix_.rows, matrix_.cols);
  const auto offset = View<T>::dense(&tangent_[matrix.size()], matrix.rows, 1);
  for (Index d = 0; d < matrix.rows; ++d) offset(d) = jet_(d, 0)[0];
  for_each_entry(matrix, [&](Index d, Index k) {
    matrix(d, k) = slopes()(d, k)[0];
    offset(d) -= matrix(d, k) * q.mean(k)[0];
  });
  return {matrix, offset};
}

template <class T>
void ReadoutKernel<T>::covariance(const Marginal<T>& q, Lanes<T> out) const {
  if (only_scales_) {
    fill(out, 0);
    return q.blocks.for_each_entry(
        [&](Index i, Index j) { out(i, j) = matrix_(i, i) * matrix_(j, j) * q.covariance(i, j); });
  }
  if (with_slopes_) return multiply(out, slopes(), cross_.transposed());
  multiply(out, matrix_, cross_.transposed());
}

template <class T>
template <class Slopes>
void ReadoutKernel<T>::spread_adjoint(const Marginal<T>& q, Slopes slopes, ConstLanes<T> curvature,
                                      Marginal<T>& q_bar) {
  if (curvature.cols == 1) {
    for_each_entry(
        matrix_, [&](Index d, Index k) { weighted_(d, k) = T{0.5} * slopes(d, k) * curvature(d); });
  } else {
    multiply(weighted_.transposed(), slopes.transposed(), curvature);
    assign(weighted_, weighted_, T{0.5});
  }
  q.blocks.for_each([&](Range block) {
    multiply(q_bar.covariance.block(block), slopes.columns(block).transposed(),
             weighted_.columns(block));
  });
}

template <class T>
void ReadoutKernel<T>::pull_back(const Marginal<T>& q, ConstLanes<T> mean_bar,
                                 ConstLanes<T> curvature, Marginal<T>& q_bar) {
  add(offset_bar_, mean_bar);
  if (only_scales_) {
    for (Index d = 0; d < mean_bar.rows; ++d) q_bar.mean(d) = matrix_(d, d) * mean_bar(d);
    return q.blocks.for_each_entry([&](Index i, Index j) {
      const Pack<T> entry = curvature.cols > 1 ? curvature(i, j) : i == j ? curvature(i) : 0;
      q_bar.covariance(i, j) = T{0.5} * matrix_(i, i) * matrix_(j, j) * entry;
    });
  }
  multiply(q_bar.mean, matrix_.transposed(), mean_bar);
  if (with_slopes_) {
    spread_adjoint(q, slopes(), curvature, q_bar);
  } else {
    spread_adjoint(q, matrix_, curvature, q_bar);
    if (!matrix_is_learned_) return;
  }
  if (curvature.cols == 1) {  // `weighted_` becomes the gradient of the slopes
    scale_rows(weighted_, curvature, cross_);
  } else {
    multiply(weighted_, curvature, cross_);
  }
  for_each_entry(matrix_, [&](Index d, Index k) {
    matrix_bar_(d, k) += mean_bar(d) * q.mean(k) + weighted_(d, k);
  });
  if (!with_slopes_) return;
  assign(jet_bar_.column(0), mean_bar);
  assign(jet_bar_.columns(1, matrix_.cols), weighted_);
  with_slopes_->backward(jet_bar_, q_bar.mean);
}

template class ReadoutKernel<double>;
template class ReadoutKernel<float>;

}  // namespace hsde
