#pragma once

#include <string>

#include "inference/training.hpp"

namespace hsde {

/// The model in plain words.
[[nodiscard]] std::string describe_model(const Plan& plan);
/// The end of that: what is not Gaussian with a constant diffusion. Empty, or from a comma on.
[[nodiscard]] std::string describe_laws(const ModelOptions& model);

/// What was understood, for the user to read: the data and the sizes.
/// A `provisional` model stands in for one that is still to be chosen.
[[nodiscard]] std::string describe_plan(const Training& training, bool provisional);
/// The same for the deck. Refuses one that could not be stored.
[[nodiscard]] std::string describe_deck(const Training& training, bool provisional);

/// Remarks on how the work falls on the ranks.
void review_plan(const Problem& problem, const Notify& notify);

/// Remarks on the parameters that have fallen to their floors, or hold rates down. Collective.
void review_fit(const Model& model, const Dataset& data, const Notify& notify);

}  // namespace hsde
