#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "hsde/options.hpp"

// What the values of the options mean.

namespace hsde {

/// Whether the posterior is a network that reads whole trials.
[[nodiscard]] bool has_encoder(const PosteriorOptions& posterior);

/// Whether `model.observation.kind` is a law of counts.
[[nodiscard]] inline bool counts_by(const std::optional<std::string>& kind) {
  return kind == "poisson" || kind == "negative_binomial" || kind == "binomial";
}

/// Whether the options say that the values are counts.
[[nodiscard]] bool expects_counts(const Options& options);

/// Whether `name`, such as "drift.matrix", or its table is in `model.fixed`.
[[nodiscard]] inline bool is_fixed(const ModelOptions& options, std::string_view name) {
  return std::any_of(options.fixed.begin(), options.fixed.end(), [&](const std::string& fixed) {
    return name == fixed || name.starts_with(fixed + ".");
  });
}

[[nodiscard]] inline bool pins_terms(const DriftOptions& drift) {
  return !drift.fixed_terms.empty() || !drift.excluded_terms.empty();
}

/// Whether the model is a sum of a memory chain, cycles and a trend, by any key that says so.
[[nodiscard]] inline bool is_structured(const ModelOptions& model) {
  return model.memory || model.trend || model.periods || !model.harmonics.empty() || model.regime ||
         model.shared_start;
}

/// The first key that names a model's states, drift or values, and so leaves no structure to be
/// found; empty if there is none. The keys that also apply to a structured model count only if
/// it is not one.
[[nodiscard]] std::string key_that_names_model(const Options& options);

}  // namespace hsde
