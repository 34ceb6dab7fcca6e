#pragma once

#include <H5Ipublic.h>

#include <map>
#include <string>
#include <vector>

#include "base/index.hpp"

// HDF5 dimension scales, laid out as netCDF-4 has them, since that is what xarray reads.

namespace hsde {

struct Axis {
  std::string name;
  Index size = 0;
};

/// What a file says of its datasets, which are named by their paths.
struct Labels {
  /// The scale of an axis is the dataset of its name in the same group. If there is none, the axis
  /// has a name and no values.
  std::map<std::string, std::vector<Axis>> axes;
  /// Attributes of text, by dataset and key.
  std::map<std::string, std::map<std::string, std::string>> notes;
};

/// Adds `labels` to an open file, which has their datasets. Fails as `check_hdf5` does.
void attach_labels(hid_t file, const Labels& labels);

}  // namespace hsde
