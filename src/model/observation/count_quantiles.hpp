#pragma once

// The counts that lie as far out as a standard normal z: exactly, or where they are large by the
// law's first three moments.

namespace hsde {

/// With an infinite `size`, of a Poisson count.
[[nodiscard]] double negative_binomial_at(double mean, double size, double z);

[[nodiscard]] double binomial_at(double trials, double chance, double z);

}  // namespace hsde
