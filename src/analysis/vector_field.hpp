#pragma once

#include "data/transform.hpp"
#include "hsde/dynamics.hpp"
#include "model/model.hpp"

namespace hsde {

/// The drift without noise, under constant inputs. States are the rows of a Matrix, in internal
/// units.
class VectorField {
 public:
  /// `inputs` are standardised. Unless `confined`, the confining term is left out.
  VectorField(const Model& model, const Vector& inputs, bool confined);

  /// Takes up other `values`, laid out as the Parameters.
  void load(std::span<const double> values) { kernels_.load(values); }

  [[nodiscard]] Matrix at(const Matrix& states);
  [[nodiscard]] Matrix jacobian(const Vector& state);
  /// Runge and Kutta's classical step.
  void advance(Matrix& states, double h);
  /// The noise-free channels, in the user's units.
  [[nodiscard]] Matrix signal(const Matrix& states, const Transform& transform);

  /// `state`, and a pair about it along each axis; and the slopes from what became of those.
  [[nodiscard]] static Matrix star(const Vector& state);
  [[nodiscard]] static Matrix slopes_of(const Matrix& images);

 private:
  /// Of a Mechanism, at the time 0.
  void evaluate(const Tape& tape, Lanes<double> out);
  /// `apply`(states, out) on a column of lanes at a time.
  template <class Apply>
  Matrix in_lanes(const Matrix& states, Index width, Apply apply);

  ModelKernels<double> kernels_;
  std::unique_ptr<DriftKernel<double>> drift_;
  Batch<double> inputs_, state_, out_;
};

/// Refuses equations whose drift depends on the time.
void require_autonomous(const ModelSpec& model);

/// At `positions` [N, K] in the user's units, and in those. `inputs` are standardised.
[[nodiscard]] DriftValues drift_values(const Model& model, const Matrix& positions,
                                       const Vector& inputs);

}  // namespace hsde
