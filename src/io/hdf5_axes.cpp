#include "io/hdf5_axes.hpp"

#include <fmt/format.h>
#include <hdf5_hl.h>

#include "io/hdf5_handle.hpp"

namespace hsde {
namespace {

Hdf5Handle open_dataset(hid_t file, const std::string& name) {
  return Hdf5Handle(check_hdf5(H5Dopen2(file, name.c_str(), H5P_DEFAULT)));
}

/// It takes no room. netCDF knows it by these very words.
Hdf5Handle create_empty_scale(hid_t file, const std::string& name, Index size) {
  const auto extent = static_cast<hsize_t>(size);
  const Hdf5Handle space(check_hdf5(H5Screate_simple(1, &extent, nullptr)));
  const Hdf5Handle creation(check_hdf5(H5Pcreate(H5P_DATASET_CREATE)));
  check_hdf5(H5Pset_obj_track_times(creation, false));
  Hdf5Handle scale(check_hdf5(
      H5Dcreate2(file, name.c_str(), H5T_IEEE_F32BE, space, H5P_DEFAULT, creation, H5P_DEFAULT)));
  const std::string mark =
      fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", size);
  check_hdf5(H5DSset_scale(scale, mark.c_str()));
  return scale;
}

Hdf5Handle open_scale(hid_t file, const std::string& group, const Axis& axis) {
  const std::string name = group + axis.name;
  if (check_hdf5(H5Lexists(file, name.c_str(), H5P_DEFAULT)) == 0) {
    return create_empty_scale(file, name, axis.size);
  }
  Hdf5Handle scale = open_dataset(file, name);
  if (check_hdf5(H5DSis_scale(scale)) == 0) check_hdf5(H5DSset_scale(scale, axis.name.c_str()));
  return scale;
}

void attach_axes(hid_t file, const std::string& name, const std::vector<Axis>& axes) {
  const std::string group = name.substr(0, name.rfind('/') + 1);
  const Hdf5Handle dataset = open_dataset(file, name);
  for (unsigned n = 0; n < axes.size(); ++n) {
    const Hdf5Handle scale = open_scale(file, group, axes[n]);
    check_hdf5(H5DSset_label(dataset, n, axes[n].name.c_str()));
    if (group + axes[n].name != name) check_hdf5(H5DSattach_scale(dataset, scale, n));
  }
}

}  // namespace

void attach_labels(hid_t file, const Labels& labels) {
  for (const auto& [name, axes] : labels.axes) attach_axes(file, name, axes);
  for (const auto& [name, notes] : labels.notes) {
    for (const auto& [key, text] : notes) {
      check_hdf5(H5LTset_attribute_string(file, name.c_str(), key.c_str(), text.c_str()));
    }
  }
}

}  // namespace hsde
