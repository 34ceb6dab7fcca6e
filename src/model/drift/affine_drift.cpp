#include "linalg/product.hpp"
#include "model/drift/drift.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

template <class T>
class AffineKernel;

/// f = A x + B u + b.
class AffineDrift : public DriftWith<AffineDrift, AffineKernel> {
 public:
  AffineDrift(const ModelSpec& model, Index leading, bool shrunk, Parameters& parameters,
              Index inputs)
      : matrix(parameters.add("drift.matrix", model.dim, model.dim, model.learned.drift_matrix)),
        offset(parameters.add("drift.offset", model.dim, 1, model.learned.drift_offset)) {
    const Index dim = model.dim;
    if (inputs > 0) {
      input_matrix = parameters.add("drift.input_matrix", dim, inputs, model.learned.input_matrix);
    }
    // A follower drives no state, and relaxes within a typical gap.
    for (Index k = leading; k < dim; ++k) {
      for (Index i = 0; i < dim; ++i) parameters.pin(matrix.offset + i * dim + k, i == k ? -1 : 0);
    }
    if (!shrunk) return;
    priors.emplace_back(parameters, "drift.matrix", matrix, std::nullopt, WeightPrior::Tied::none);
  }

  [[nodiscard]] bool is_affine() const override { return true; }

  void start(Parameters& parameters, const DriftOptions& given,
             const StartingPoint& start) const override {
    const Index dim = matrix.rows;
    AffineMap f{Matrix::Zero(dim, dim), Vector::Zero(dim)};
    if (!given.matrix.empty())
      f.matrix = given_matrix(given.matrix, dim, dim, "model.drift.matrix");
    if (!given.offset.empty()) f.offset = given_vector(given.offset, dim, "model.drift.offset");
    const AffineMap velocity = to_internal(velocity_units(start.units));
    if (!given.input_matrix.empty()) {
      const AffineMap forced = AffineMap{given_input_matrix(given, start.units), f.offset}.after(
          to_user(start.units.inputs));
      as_matrix(parameters[input_matrix]) = velocity.after(forced).matrix;
      f.offset = forced.offset;
    }
    f = velocity.after(f).after(to_user(start.units.states));
    as_matrix(parameters[matrix]) = f.matrix;
    as_matrix(parameters[offset]) = f.offset;
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    AffineMap f{as_matrix(parameters[matrix]), as_matrix(parameters[offset])};
    f = to_user(velocity_units(units)).after(f).after(to_internal(units.states));
    if (input_matrix.size() > 0) {
      const Matrix scaled =
          as_vector(velocity_units(units).scale).asDiagonal() * as_matrix(parameters[input_matrix]);
      const AffineMap forced = AffineMap{scaled, f.offset}.after(to_internal(units.inputs));
      arrays.push_back(named_matrix("drift.input_matrix", forced.matrix));
      f.offset = forced.offset;
    }
    arrays.push_back(named_matrix("drift.matrix", f.matrix));
    arrays.push_back(named_vector("drift.offset", f.offset));
  }

  Slot matrix, offset;
  Slot input_matrix;  // empty without inputs
};

template <class T>
class AffineKernel final : public DriftKernel<T> {
 public:
  AffineKernel(const AffineDrift& drift, WorkingParameters<T>& parameters, const JetShape& shape)
      : parameters_(&parameters),
        matrix_slot_(drift.matrix),
        matrix_(parameters[drift.matrix]),
        offset_(parameters[drift.offset]),
        input_matrix_(parameters[drift.input_matrix]),
        matrix_bar_(parameters.bar(drift.matrix)),
        offset_bar_(parameters.bar(drift.offset)),
        input_matrix_bar_(parameters.bar(drift.input_matrix)),
        has_jacobian_(shape.order() > 0) {
    parameters.expect_products(drift.matrix);
  }

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    state_ = at.state;
    inputs_ = at.inputs;
    const Lanes<T> values = jet.columns(0, state_.cols);
    multiply(values, matrix_, state_, Store::add);
    for_each_entry(values, [&](Index i, Index j) { values(i, j) += offset_(i); });
    for_each_entry(input_matrix_, [&](Index i, Index u) {
      for (Index j = 0; j < values.cols; ++j) values(i, j) += input_matrix_(i, u) * inputs_(u);
    });
    if (has_jacobian_) {
      for_each_entry(matrix_, [&](Index i, Index j) { jet(i, 1 + j) += matrix_(i, j); });
    }
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    const ConstLanes<T> values_bar = jet_bar.columns(0, state_.cols);
    multiply(state_bar, matrix_.transposed(), values_bar, Store::add);
    parameters_->add_product(matrix_slot_, values_bar, state_);
    add_columns(offset_bar_, values_bar);
    for (Index u = 0; u < input_matrix_.cols; ++u) {
      add_columns(input_matrix_bar_.column(u), values_bar, inputs_(u));
    }
    if (has_jacobian_) add(matrix_bar_, jet_bar.columns(1, matrix_.cols));
  }

 private:
  WorkingParameters<T>* parameters_;
  Slot matrix_slot_;
  Shared<T> matrix_, offset_, input_matrix_;
  Lanes<T> matrix_bar_, offset_bar_, input_matrix_bar_;
  bool has_jacobian_;
  ConstLanes<T> state_, inputs_;
};

}  // namespace

std::unique_ptr<Drift> make_affine_term(const ModelSpec& model, Index leading, bool shrunk,
                                        Parameters& parameters, const Units& units) {
  return std::make_unique<AffineDrift>(model, leading, shrunk, parameters, units.inputs.size());
}

}  // namespace hsde
