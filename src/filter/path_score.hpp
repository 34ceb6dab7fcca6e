#pragma once

#include <span>

#include "filter/guide.hpp"

namespace hsde {

/// The gradient of -log p(path, row) over one leg of the particle filter, for each particle. Its
/// mean under the posterior is that of -log p(y), by Fisher's identity (docs/method.md, "The
/// likelihood finishes").
class PathScore {
 public:
  /// For the parameters' `entries`, which must outlive it.
  PathScore(ModelKernels<double>& model, std::span<const Index> entries);

  [[nodiscard]] Index size() const { return std::ssize(entries_); }

  /// Adds to `scores` [entries, columns]. `trail` has the particles [K, columns] at the leg's
  /// start, and after each half of each piece.
  void add_leg(const Leg& leg, const TrialRows& trial, std::span<const Batch<double>> trail,
               Lanes<double> scores);

 private:
  /// The kick's remainder f - (affine drift), at one state.
  struct Remainder {
    std::unique_ptr<DriftKernel<double>> kernel;
    Batch<double> state, value;
  };

  void add_piece(const Piece& piece, const Matrix& precision,
                 const std::array<ConstLanes<double>, 3>& states);
  void add_move(const AffineMap& mean, const Matrix& precision, ConstLanes<double> from,
                ConstLanes<double> to, Lanes<double> from_bar, Lanes<double> to_bar);
  void forward(Remainder& remainder, const Piece& piece);
  /// Adds the gradient in the state to `state_bar`.
  void backward(Remainder& remainder, const Piece& piece, Lanes<double> state_bar);

  ModelKernels<double>* model_;
  std::span<const Index> entries_;
  std::array<Remainder, 2> remainders_;  // at the kick's start, and at its middle
  Batch<double> inputs_, gradient_, identity_;
  Batch<double> states_bar_;  // [K, 3]: at the piece's start, middle and end
  Batch<double> kicked_, kicked_bar_, middle_bar_, error_, pull_;
  Marginal<double> point_, point_bar_;
  Observed<double> y_;
};

}  // namespace hsde
