#include "helmholtz/coefficients.hpp"

#include "helmholtz/hermite.hpp"
#include "linalg/product.hpp"

namespace hsde {

template <class T>
Coefficients<T>::Coefficients(ModelKernels<T>& model, const PathSettings& settings)
    : diffusion_(&model.diffusion),
      states_(model, settings.coefficients, Purpose::coefficients,
              std::min(settings.stein_order, settings.degree)) {
  const Index dim = model.model->dim();
  for (int d = 1; d <= settings.degree; ++d) {
    const int k = std::min(settings.stein_order, d);
    if (derivatives_.empty() || derivatives_.back().order != k) {
      const Index entries = power(dim, k);
      derivatives_.push_back(
          {k, Batch<T>(dim, entries), Batch<T>(dim, entries), Batch<T>(dim, entries)});
    }
    degrees_.push_back({d - k, std::ssize(derivatives_) - 1, Symmetry(dim, d),
                        Batch<T>(dim, power(dim, d)), Batch<T>(dim, power(dim, d)),
                        Batch<T>(power(dim, d - k)), Batch<T>(power(dim, d - k))});
  }
  if (has_hermite_factors()) {
    if (settings.stein_order < 2) reference_.emplace(settings.gauge, dim);
    score_ = Batch<T>(dim);
    score_bar_ = Batch<T>(dim);
    precision_bar_ = Batch<T>(dim, dim);
  }
  work_ = Batch<T>(std::max(derivatives_.back().bar.size(), degrees_.back().symmetry.orbits()));
  spare_ = Batch<T>(derivatives_.back().bar.size());
}

// T_d = E[grad^k r (outer) He_(d - k)(v)]
template <class T>
void Coefficients<T>::estimate(const Site<T>& site, const Eigenframe<T>& frame) {
  if (reference_) reference_->solve(frame);
  for (Degree& degree : degrees_) {
    fill(degree.tensor, 0);
    fill(degree.tensor_bar, 0);
  }
  for (Index point = 0; point < states_.rule().size(); ++point) {
    visit_point(point, site, frame);
    const auto weight = static_cast<T>(states_.rule().weight(point));
    for (Degree& degree : degrees_) {
      const Lanes<T> residual = derivatives_[degree.derivative].of_residual;
      const Lanes<T> out = degree.tensor.reshaped(residual.size(), degree.hermite.rows);
      for (Index j = 0; j < out.cols; ++j) {
        add(out.column(j), residual.reshaped(out.rows, 1), weight * degree.hermite(j));
      }
    }
  }
  if (reference_) add(tensor(1), reference_->matrix);
  for (Degree& degree : degrees_) symmetrize_derivative_indices(degree, degree.tensor);
}

template <class T>
void Coefficients<T>::pull_back(const Site<T>& site, Eigenframe<T>& frame) {
  for (Degree& degree : degrees_) symmetrize_derivative_indices(degree, degree.tensor_bar);
  if (reference_) add(reference_->matrix_bar, tensor_bar(1));
  fill(precision_bar_, 0);

  // The last point is still in place. The others are computed again, which keeps memory flat.
  const Index last = states_.rule().size() - 1;
  for (Index point = last; point >= 0; --point) {
    if (point != last) visit_point(point, site, frame);
    pull_back_point(static_cast<T>(states_.rule().weight(point)), frame);
  }
  for_each_entry(precision_bar_, [&](Index i, Index j) {
    frame.covariance_bar(i, j) -= frame.precisions(i) * precision_bar_(i, j) * frame.precisions(j);
  });
  if (reference_) reference_->pull_back(frame);
}

template <class T>
void Coefficients<T>::visit_point(Index point, const Site<T>& site, const Eigenframe<T>& frame) {
  states_.evaluate(point, site, frame);
  for (auto& [order, of_drift, of_residual, bar] : derivatives_) {
    for_each_entry(of_drift, [&, out = Lanes<T>(of_drift), k = order](Index i, Index entry) {
      out(i, entry) = states_.jet(i, states_.shape().column(k, entry));
    });
    change_frame(frame.blocks, order, of_residual, of_drift, frame.inverse, frame.basis);
    if (order == 0) {
      add(of_residual, frame.mean_rate, -1);
      multiply(of_residual, reference_->matrix, states_.deviation, Store::subtract);
    } else if (order == 1 && reference_) {
      add(of_residual, reference_->matrix, -1);
    }
  }
  scale_rows(score_, frame.precisions, states_.deviation);
  for (Degree& degree : degrees_) {
    hermite(degree.hermite_degree, degree.hermite, score_, frame.precisions);
  }
}

template <class T>
void Coefficients<T>::pull_back_point(T weight, Eigenframe<T>& frame) {
  for (Derivative& derivative : derivatives_) fill(derivative.bar, 0);
  fill(score_bar_, 0);
  for (Degree& degree : degrees_) {
    Derivative& derivative = derivatives_[degree.derivative];
    const Index size = derivative.bar.size();
    const Lanes<T> out_bar = degree.tensor_bar.reshaped(size, degree.hermite.rows);
    for (Index j = 0; j < out_bar.cols; ++j) {
      add(derivative.bar.reshaped(size, 1), out_bar.column(j), weight * degree.hermite(j));
    }
    if (degree.hermite_degree == 0) continue;
    multiply(degree.hermite_bar, out_bar.transposed(), derivative.of_residual.reshaped(size, 1));
    assign(degree.hermite_bar, degree.hermite_bar, weight);
    hermite_adjoint<T>(degree.hermite_degree, degree.hermite_bar, score_, frame.precisions,
                       score_bar_, precision_bar_);
  }

  fill(states_.deviation_bar, 0);
  if (has_hermite_factors()) {
    scale_rows(states_.deviation_bar, frame.precisions, score_bar_);
    multiply(precision_bar_, score_bar_, states_.deviation.transposed(), Store::add);
  }
  fill(states_.jet_bar, 0);
  for (Derivative& derivative : derivatives_) pull_back_derivative(derivative, frame);
  states_.pull_back(frame);
  diffusion_->add_gradient(1, states_.state_bar, states_.offset);
}

template <class T>
void Coefficients<T>::pull_back_derivative(Derivative& derivative, Eigenframe<T>& frame) {
  auto& [order, of_drift, of_residual, bar] = derivative;
  if (order == 0) {
    add(frame.mean_rate_bar, bar, -1);
    multiply(reference_->matrix_bar, bar, states_.deviation.transposed(), Store::subtract);
    multiply(states_.deviation_bar, reference_->matrix.transposed(), bar, Store::subtract);
  } else if (order == 1 && reference_) {
    add(reference_->matrix_bar, bar, -1);
  }

  const Lanes<T> drift_bar = of_residual;  // no longer needed
  change_frame(frame.blocks, order, drift_bar, bar, frame.inverse.transposed(),
               frame.basis.transposed());
  for_each_entry(drift_bar, [&](Index i, Index entry) {
    states_.jet_bar(i, states_.shape().column(derivative.order, entry)) += drift_bar(i, entry);
  });
  // G acts on the output index as G^-1, and on each derivative index as G.
  diffusion_->add_gradient(-1, drift_bar, of_drift);
  if (order > 0) {
    const Index rest = of_drift.cols;
    diffusion_->add_gradient(static_cast<T>(order),
                             of_drift.reshaped(rest, of_drift.rows).transposed(),
                             drift_bar.reshaped(rest, of_drift.rows).transposed());
  }
}

// `on_output` acts from the left, and `on_derivatives` from the right on each other index.
template <class T>
void Coefficients<T>::change_frame(Blocks blocks, int order, Lanes<T> out, ConstLanes<T> in,
                                   ConstLanes<T> on_output, ConstLanes<T> on_derivatives) {
  const Index dim = in.rows;
  for (int index = 0; index <= order; ++index) {
    const Index inner = power(dim, order - index);
    const Index outer = power(dim, index);
    const Lanes<T> next = index == order ? out : index % 2 == 0 ? work_ : spare_;
    if (index > 0 && inner == 1) {
      blocks.multiply_right(next.reshaped(outer, dim), in.reshaped(outer, dim), on_derivatives);
      return;
    }
    for (Index first = 0; first < outer * dim; first += dim) {
      blocks.multiply_left(next.reshaped(outer * dim, inner).middle_rows(first, dim),
                           index == 0 ? on_output : on_derivatives.transposed(),
                           in.reshaped(outer * dim, inner).middle_rows(first, dim));
    }
    in = next;
  }
}

template <class T>
void Coefficients<T>::symmetrize_derivative_indices(const Degree& degree, Lanes<T> tensor) {
  if (&degree == &degrees_.front()) return;
  degree.symmetry.template symmetrize<T>(tensor, work_.middle_rows(0, degree.symmetry.orbits()));
}

template class Coefficients<double>;
template class Coefficients<float>;

}  // namespace hsde
