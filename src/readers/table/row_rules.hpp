#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/index.hpp"
#include "data/transform.hpp"
#include "hsde/options.hpp"

namespace hsde {

/// What is wrong with a row.
struct Flaw {
  std::optional<Index> channel;  // none if it is the exposure
  std::string objection;         // the end of an error message
};

/// Makes a row as it was read into the row that is modelled.
class RowRules {
 public:
  explicit RowRules(const DataOptions& options)
      : options_(&options), transform_(options.transform) {}

  /// Applies data.missing and data.transform in place, and blanks zero counts of zero exposure. A
  /// flaw outside every window does not matter, and only leaves a gap.
  [[nodiscard]] std::optional<Flaw> apply(std::span<double> values, double time,
                                          std::optional<double> exposure) const;

 private:
  const DataOptions* options_;
  Transform transform_;
};

}  // namespace hsde
