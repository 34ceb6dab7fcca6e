#pragma once

#include "hsde/fitted_model.hpp"
#include "inference/fitted.hpp"
#include "io/output_folder.hpp"

// Reading data for a fitted model.

namespace hsde {

[[nodiscard]] inline bool is_new(const NewData& data) {
  return !data.files.empty() || data.series.has_value();
}

/// How to read `data`, and to find their posterior.
[[nodiscard]] Options options_for(const Fitted& fitted, const NewData& data);

/// The files that `options` name.
[[nodiscard]] Paths files_of(const Options& options);
/// Those that a call reads, and the model's own.
[[nodiscard]] Paths files_of(const Fitted& fitted, const NewData& data);

/// The new rows, or else the model's own; with any later inputs. Collective.
[[nodiscard]] Dataset read_data(const Communicator& comm, const Fitted& fitted, const NewData& data,
                                const Notify& notify);

/// The noise-free values that `options` give, read like `data`. Collective.
[[nodiscard]] std::optional<Dataset> read_truth(const Communicator& comm, const Fitted& fitted,
                                                const NewData& data,
                                                const EvaluateOptions& options);

}  // namespace hsde
