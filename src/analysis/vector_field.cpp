#include "analysis/vector_field.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "model/mechanism/equation_system.hpp"

namespace hsde {
namespace {

constexpr double star_reach = 1e-5;

}  // namespace

VectorField::VectorField(const Model& model, const Vector& inputs, bool confined)
    : kernels_(model),
      drift_(kernels_.drift(JetShape::values(1))),
      inputs_(inputs.size()),
      state_(model.dim()),
      out_(std::max(model.dim(), model.channels())) {
  for (Index u = 0; u < inputs.size(); ++u) inputs_(u) = inputs(u);
  Parameters values = model.parameters;
  if (!confined)
    model.drift->confine(values, {Numbers(model.dim(), -1e100), Numbers(model.dim(), 1e100)});
  kernels_.load(values.values());
}

void VectorField::evaluate(const Tape& tape, Lanes<double> out) {
  MechanismKernel& kernel = *kernels_.mechanism;
  for (Index u = 0; u < inputs_.rows; ++u) kernel[kernel.mechanism->inputs[u]] = inputs_(u);
  kernel.place(state_);
  kernel.evaluate(tape, out);
}

template <class Apply>
Matrix VectorField::in_lanes(const Matrix& states, Index width, Apply apply) {
  Matrix images(states.rows(), width);
  const Lanes<double> out = out_.middle_rows(0, width);
  for (Index first = 0; first < states.rows(); first += lanes<double>) {
    const auto some =
        view_of(states).middle_rows(first, std::min(lanes<double>, states.rows() - first));
    for_each_entry(some, [&](Index lane, Index k) { state_(k).set(lane, some(lane, k)); });
    fill(out, 0);
    apply(out);
    for (Index lane = 0; lane < some.rows; ++lane) {
      for (Index i = 0; i < width; ++i) images(first + lane, i) = out(i)[lane];
    }
  }
  return images;
}

Matrix VectorField::at(const Matrix& states) {
  return in_lanes(states, states.cols(), [&](Lanes<double> out) {
    if (kernels_.mechanism) return evaluate(kernels_.model->mechanism->drift, out);
    drift_->forward({state_, 0, inputs_}, out);
  });
}

Matrix VectorField::signal(const Matrix& states, const Transform& transform) {
  const Standardization& units = kernels_.model->units.channels;
  Matrix values = in_lanes(states, units.size(), [&](Lanes<double> out) {
    if (kernels_.mechanism) return evaluate(kernels_.model->mechanism->signals, out);
    kernels_.likelihood->signal(state_, out);
  });
  for_each_entry(view_of(values), [&](Index n, Index d) {
    values(n, d) = transform.undo(units.to_user(d, values(n, d)));
  });
  return values;
}

Matrix VectorField::star(const Vector& state) {
  const Index dim = state.size();
  Matrix states = state.transpose().replicate(2 * dim + 1, 1);
  states.middleRows(1, dim).diagonal().array() += star_reach;
  states.bottomRows(dim).diagonal().array() -= star_reach;
  return states;
}

Matrix VectorField::slopes_of(const Matrix& images) {
  const Index dim = images.cols();
  return (images.middleRows(1, dim) - images.bottomRows(dim)).transpose() / (2 * star_reach);
}

Matrix VectorField::jacobian(const Vector& state) {
  return slopes_of(at(star(state)));
}

void VectorField::advance(Matrix& states, double h) {
  const Matrix first = at(states);
  const Matrix second = at(states + h / 2 * first);
  const Matrix third = at(states + h / 2 * second);
  states += h / 6 * (first + 2 * (second + third) + at(states + h * third));
}

void require_autonomous(const ModelSpec& model) {
  const auto& system = model.equations;
  if (system && std::ranges::any_of(system->states, [&](const StateLine& state) {
        return system->graph.depends({state.drift}, {system->time});
      })) {
    refuse(
        "The drift depends on t, so it has no fixed points, and no one field to draw. Give the "
        "forcing as a known input, and vary that.");
  }
}

DriftValues drift_values(const Model& model, const Matrix& positions, const Vector& inputs) {
  const Standardization& units = model.units.states;
  Matrix states = positions;
  Matrix speeds = positions;
  for_each_entry(view_of(positions), [&](Index n, Index k) {
    states(n, k) = units.to_internal(k, positions(n, k));
    speeds(n, k) = std::exp(units.log_slope(k, states(n, k))) / model.units.time;
  });
  const auto to_user = [&](const Matrix& values) {
    return to_numbers(values.cwiseProduct(speeds).reshaped<Eigen::RowMajor>());
  };
  VectorField field(model, inputs, true);
  const Matrix mean = field.at(states);
  const Matrix draws = model.parameter_draws();
  if (draws.rows() == 0) return {to_user(mean), {}};
  Matrix squares = Matrix::Zero(mean.rows(), mean.cols());
  for (Index n = 0; n < draws.rows(); ++n) {
    field.load(row_of(draws, n));
    squares += (field.at(states) - mean).cwiseAbs2();
  }
  return {to_user(mean), to_user((squares / static_cast<double>(draws.rows())).cwiseSqrt())};
}

}  // namespace hsde
