#pragma once

#include <memory>

#include "model/drift/drift.hpp"
#include "nn/network.hpp"

namespace hsde {

/// A faster kernel for a drift with one hidden layer and few states, up to first derivatives; null
/// for any other. It visits each unit once, with the whole jet in registers, where NetworkKernel
/// passes several arrays that outgrow the first-level cache.
template <class T>
[[nodiscard]] std::unique_ptr<DriftKernel<T>> make_shallow_kernel(const Network& network,
                                                                  WorkingParameters<T>& parameters,
                                                                  const JetShape& shape);

}  // namespace hsde
