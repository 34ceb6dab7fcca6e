#pragma once

#include <optional>
#include <span>
#include <vector>

#include "linear/structure_fit.hpp"

namespace hsde {

/// The filter's work grows as D^3, so more channels than this are searched by their components.
inline constexpr Index most_direct_channels = 64;

/// Fewer series, of unit variance, that the channels are linear in.
class Components {
 public:
  /// The leading `count` principal components.
  [[nodiscard]] static Components leading(std::span<const TrialRows> trials, const SampleSize& size,
                                          Index count);
  /// The channels that are neither constant nor linear in earlier ones. None if all are, or none.
  [[nodiscard]] static std::optional<Components> independent(std::span<const TrialRows> trials,
                                                             const SampleSize& size);

  /// The fitted rows, with the components as their channels.
  [[nodiscard]] std::span<const TrialRows> trials() const { return trials_; }

  /// Whether they are some of the channels. If not, a model has no trend or correlated noise.
  [[nodiscard]] bool are_channels() const { return !kept_.empty(); }

  /// A model of the components as one of the channels. What the components leave out joins the
  /// noise. The loss and the cost stay as they are.
  [[nodiscard]] LinearCandidate lift(LinearCandidate candidate) const;

 private:
  void add_trial(const TrialRows& trial, Matrix values);
  [[nodiscard]] Matrix lifted_factor(const Matrix& lower) const;

  SampleSize channel_size_;
  std::vector<Index> kept_;
  std::vector<TrialRows> trials_;
  Matrix loadings_;   // [D, count]
  Vector left_over_;  // each channel's variance outside the components
};

}  // namespace hsde
