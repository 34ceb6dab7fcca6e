#pragma once

#include <optional>
#include <vector>

#include "hsde/options.hpp"
#include "linalg/blocks.hpp"
#include "linalg/dense.hpp"
#include "linalg/working_parameters.hpp"
#include "model/spec.hpp"
#include "model/starting_point.hpp"
#include "nn/network.hpp"

namespace hsde {

/// The G of dx = f dt + G dW. It is constant, and diagonal or lower triangular; or it is diagonal,
/// and a network of the state adds to the logarithm of each entry.
class Diffusion {
 public:
  Diffusion(const ModelSpec& model, Parameters& parameters);

  void start(Parameters& parameters, const DiffusionOptions& given,
             const StartingPoint& start) const;
  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const;

  /// Minus the log prior of the network. Adds its gradient.
  double penalty(const Parameters& parameters, std::span<double> gradient) const;

  // These are of the constant factor.

  /// G, in internal units.
  [[nodiscard]] Matrix factor(const Parameters& parameters) const;
  /// The inverse of G G^T.
  [[nodiscard]] Matrix precision(const Parameters& parameters) const;
  /// Adds the gradient whose `moment` is G_bar G^T.
  void add_gradient(const Parameters& parameters, const Matrix& moment,
                    std::span<double> gradient) const;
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
  [[nodiscard]] bool varies() const { return network.has_value(); }
  [[nodiscard]] Slot slot() const { return slot_; }
  /// Where in the slot the logarithm of G_ii is.
  [[nodiscard]] Index diagonal_entry(Index i) const;

  std::optional<Network> network;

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

  [[nodiscard]] bool varies() const { return at_center_.has_value(); }

  /// out = G(state) noise, for one column. `out` is neither of the others.
  void apply(Lanes<T> out, ConstLanes<T> state, ConstLanes<T> noise);
  /// The logarithms [K] of a G that varies, at one `state`. They last until the next call.
  [[nodiscard]] ConstLanes<T> log_scales(ConstLanes<T> state);

  /// Makes G, in all that follows, the one at `mean`, which must stay until `pull_back_center`.
  void center_at(ConstLanes<T> mean);
  /// From what was added since then, and from `center_bar`: adds to `mean_bar`, and to the
  /// parameters' gradient.
  void pull_back_center(Lanes<T> mean_bar);

  /// The coordinates in which G = I.
  [[nodiscard]] const Coordinates<T>& whitened() const { return whitened_; }

  /// G_bar G^T += factor * left right^T.
  void add_gradient(T factor, ConstLanes<T> left, ConstLanes<T> right);
  /// The same, for block-diagonal factors.
  void add_gradient(Blocks blocks, T factor, ConstLanes<T> left, ConstLanes<T> right);
  /// Moves what was added to the parameters' gradient.
  void flush_gradient();

  Batch<T> center, center_bar;  // the network's output at that mean

 private:
  const Diffusion* diffusion_;
  WorkingParameters<T>* parameters_;
  bool needs_gradient_;
  Coordinates<T> whitened_;
  Batch<T> moment_, work_, packed_;  // G_bar G^T; for a full G only
  Lanes<T> log_bar_;                 // of a diagonal G: the parameters', or that at the centre
  std::optional<NetworkKernel<T>> at_center_, at_state_;
  Batch<T> center_log_bar_, state_, log_scales_;
};

}  // namespace hsde
