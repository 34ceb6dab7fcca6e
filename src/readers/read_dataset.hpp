#pragma once

#include "data/dataset.hpp"

// From users' files, or their arrays, to a Dataset. All is collective, and notifies on the root.

namespace hsde {

/// Each rank reads its part of arrays, or of one large wide table. The root reads any other text.
[[nodiscard]] Dataset read_dataset(const Communicator& comm, const DataOptions& options,
                                   const Notify& notify);
/// From the root's `series`.
[[nodiscard]] Dataset read_dataset(const Communicator& comm, const Series& series,
                                   const DataOptions& options, const Notify& notify);

/// `data`, with later values of its known inputs: those in the files `paths`, and in the root's
/// `series` unless that is null.
[[nodiscard]] Dataset continue_inputs(const Dataset& data,
                                      const std::vector<std::filesystem::path>& paths,
                                      const Series* series, const DataOptions& options,
                                      const Notify& notify);

/// Those of the first file, if it is a text table. Collective.
[[nodiscard]] std::vector<std::string> read_column_names(const Communicator& comm,
                                                         DataOptions options);

}  // namespace hsde
