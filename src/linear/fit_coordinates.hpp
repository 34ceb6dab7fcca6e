#pragma once

#include <functional>
#include <vector>

#include "linear/bfgs.hpp"
#include "linear/model_system.hpp"

namespace hsde {

/// How much the rows of a fit hold, roughly.
struct RowCount {
  double rows = 0, trials = 0;
  double duration = 0;  // in typical gaps
};

/// A linear Model's learned Parameters, as a point for the minimiser. Below the diagonal of a
/// triangular root, it takes the entries themselves. The Parameters have their ratios to the
/// diagonal, which run off to infinity as the covariance becomes singular.
class FitCoordinates {
 public:
  /// What is not learned stays as it is now in `model`.
  FitCoordinates(const Model& model, const RowCount& count);

  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] const SystemLayout& layout() const { return layout_; }

  /// `values` are laid out as the Parameters. Those below their floors are raised.
  [[nodiscard]] Vector point_of(std::span<const double> values) const;
  [[nodiscard]] Numbers values_at(const Vector& point) const;

  using SystemLoss = std::function<double(const LinearSystem&, LinearSystem* gradient)>;
  /// `weight` times `loss`, plus the penalties on the initial law and on free scales. Overwrites
  /// `gradient`.
  double evaluate(const SystemLoss& loss, double weight, const Vector& point,
                  Vector& gradient) const;

  /// A minimiser that knows the floors, and roughly how well the rows determine each coordinate.
  [[nodiscard]] Bfgs minimizer(const Vector& start) const;

  /// The parameters of the initial law, if all are learned; else 0.
  [[nodiscard]] Index initial_count() const;

  bool starts_stationary = false;  // if so, the drift and the diffusion set the initial law

 private:
  [[nodiscard]] Numbers own_values(const Vector& point) const;

  SystemLayout layout_;
  RowCount count_;
  Numbers values_, floors_;
  bool learns_mean_ = false, learns_covariance_ = false;  // of the initial law
  std::vector<Index> free_scales_;                        // states
  std::vector<Index> entries_;                            // of the Parameters, for each coordinate
  std::vector<std::pair<Index, Index>> ratios_;           // an entry, and that of its log diagonal
};

}  // namespace hsde
