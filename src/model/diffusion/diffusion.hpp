#pragma once

#include <vector>

#include "hsde/options.hpp"
#include "linalg/blocks.hpp"
#include "linalg/working_parameters.hpp"
#include "model/spec.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// The constant G of dx = f dt + G dW: diagonal, or lower triangular.
class Diffusion {
 public:
  Diffusion(const ModelSpec& model, Parameters& parameters);

  void start(Parameters& parameters, const DiffusionOptions& given,
             const StartingPoint& start) const;
  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const;

  /// The root of each diagonal entry of G G^T, in the user's units.
  [[nodiscard]] Numbers sd(const Parameters& parameters, const Units& units) const;
  /// G_kk, in internal units.
  [[nodiscard]] double scale(const Parameters& parameters, Index k) const {
    return std::exp(parameters[slot_](diagonal_entry(k)));
  }
  /// The states whose diffusion has fallen to its floor.
  [[nodiscard]] std::vector<Index> at_floor(const Parameters& parameters) const;

  [[nodiscard]] Index dim() const { return dim_; }
  [[nodiscard]] bool is_diagonal() const { return diagonal_; }
  [[nodiscard]] Slot slot() const { return slot_; }
  /// Where in the slot the logarithm of G_ii is.
  [[nodiscard]] Index diagonal_entry(Index i) const;

 private:
  Index dim_;
  bool diagonal_;
  Slot slot_;
};

/// A change of coordinates x = basis x~, whose products are cheap when it is diagonal.
template <class T>
struct Coordinates {
  Coordinates(Index dim, bool is_diagonal)
      : basis(dim, dim), inverse(dim, dim), diagonal(is_diagonal) {}

  /// out = matrix in, where `matrix` is `basis`, `inverse` or the transpose of one.
  void apply(Lanes<T> out, ConstLanes<T> matrix, ConstLanes<T> in) const;
  /// The same, within the blocks of `in`.
  void apply(Blocks blocks, Lanes<T> out, ConstLanes<T> matrix, ConstLanes<T> in) const;

  Batch<T> basis, inverse;
  bool diagonal;
};

/// G in each lane, and its gradient, which path costs give as a sum of products for G_bar G^T.
template <class T>
class DiffusionKernel {
 public:
  DiffusionKernel(const Diffusion& diffusion, WorkingParameters<T>& parameters);

  /// Takes up the present values of the working parameters.
  void refresh();

  /// The coordinates in which G = I.
  [[nodiscard]] const Coordinates<T>& whitened() const { return whitened_; }

  /// G_bar G^T += factor * left right^T.
  void add_gradient(T factor, ConstLanes<T> left, ConstLanes<T> right);
  /// The same, for block-diagonal factors.
  void add_gradient(Blocks blocks, T factor, ConstLanes<T> left, ConstLanes<T> right);
  /// Moves what was added to the parameters' gradient.
  void flush_gradient();

 private:
  const Diffusion* diffusion_;
  WorkingParameters<T>* parameters_;
  bool learned_;
  Coordinates<T> whitened_;
  Batch<T> moment_, work_, packed_;  // G_bar G^T; for a full G only
};

}  // namespace hsde
