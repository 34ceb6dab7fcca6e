#pragma once

#include "inference/likelihood/filter_loss.hpp"

namespace hsde {

/// Climbs the likelihood by the particle filter's noisy gradient: steps of Fisher's scoring while
/// they stand out of the noise, and then their running mean (docs/method.md, "The likelihood
/// finishes"). It starts at the Gaussian filter's optimum, and leaves that if they agree.
struct ParticleAscent {
  enum class Status { running, agreed, converged, unsettled };

  /// One pass of the filters over all rows. Collective.
  void step(FilterLoss& filters);

  /// For linear/saved_numbers.hpp.
  template <class Self, class Archive>
  static void fields(Self& self, Archive& archive) {
    archive(self.point, self.loss, self.status, self.information, self.last_move,
            self.loss_variance, self.particles, self.passes, self.averaged);
  }

  Vector point;
  double loss = 0;  // at the last good point; at first the Gaussian filter's
  Status status = Status::running;
  Matrix information{};
  Vector last_move{};
  double loss_variance = 0;
  Index particles = 128, passes = 0, averaged = 0;
};

}  // namespace hsde
