#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "linalg/parameters.hpp"

namespace hsde {

/// Names the one draw of the uncertain weights that all ranks share in a step.
struct WeightDraw {
  std::int64_t seed = 0;
  std::int64_t step = 0;
};

/// A Gaussian prior of mean zero on a block of weights (docs/method.md, "Regularisation").
///
/// If its precision is not given, the data choose it. Each weight then has a Gaussian posterior,
/// whose mean is the parameter, and the precision is the one that fits those best.
class WeightPrior {
 public:
  /// Which weights have the same precision, when the data choose.
  enum class Tied { all, column, none };

  /// `precision` is over the number of columns. Without it, adds the block `name`.log_sd, and
  /// the divergence counts `temperature` times.
  WeightPrior(Parameters& parameters, const std::string& name, Slot weights,
              std::optional<double> precision, Tied tied, double temperature = 1);

  void start(Parameters& parameters) const;

  /// Replaces the means in `values` by a draw.
  void draw(const WeightDraw& key, std::span<double> values) const;
  /// Adds the gradient of the standard deviations, from that of the `drawn` values.
  void draw_adjoint(const Parameters& parameters, std::span<const double> drawn,
                    std::span<double> gradient) const;

  /// Minus the log prior, or the divergence from it. Adds its gradient.
  double penalty(const Parameters& parameters, std::span<double> gradient) const;

  /// Adds the prior's precision to that of each weight.
  void add_precision(const Parameters& parameters, std::span<double> precisions) const;
  /// Sets the standard deviations to their optimum, given the `curvatures` of the loss. Returns
  /// what draws would then add to the loss.
  double settle_sd(Parameters& parameters, std::span<const double> curvatures) const;

  /// Empty unless the weights are uncertain.
  [[nodiscard]] Slot log_sd() const { return log_sd_; }

 private:
  /// Of each group, at its optimum: the mean of mu^2 + sigma^2.
  [[nodiscard]] double prior_variance(const Parameters& parameters, Index group) const;

  Slot weights_, log_sd_;
  double precision_, temperature_;
  Index groups_;  // weight i has the precision of group i modulo this
};

}  // namespace hsde
