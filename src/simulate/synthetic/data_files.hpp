#pragma once

#include <filesystem>

#include "parallel/communicator.hpp"
#include "simulate/synthetic/synthetic.hpp"

namespace hsde {

/// Writes data.csv or data.h5, and truth.h5, in `folder`. Each rank draws its share of the trials.
/// Returns the data file's path. Collective.
std::filesystem::path write_data_files(const Communicator& comm, const SyntheticData& data,
                                       const std::filesystem::path& folder, bool as_hdf5);

}  // namespace hsde
