#include "rom/field_file.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "io/atomic_file.hpp"
#include "io/hdf5_reader.hpp"

namespace hsde {
namespace {

/// Selects the entries `cells` of a field, in row-major order, at every index of the axes before
/// `field_axis`. Such a run is a few boxes, at most two for each axis. Negative on failure.
herr_t select_cells(hid_t space, const std::vector<hsize_t>& extent, std::size_t field_axis,
                    Range cells) {
  herr_t status = H5Sselect_none(space);
  const auto end = static_cast<hsize_t>(cells.end);
  for (auto next = static_cast<hsize_t>(cells.begin); next < end && status >= 0;) {
    // The largest box that starts at `next`: whole inner axes, and a stretch of the one outside.
    std::vector<hsize_t> start(extent.size());
    std::vector<hsize_t> count = extent;
    hsize_t taken = 1;
    hsize_t stride = 1;
    for (std::size_t axis = extent.size(); axis-- > field_axis; stride *= extent[axis]) {
      start[axis] = next / stride % extent[axis];
      const hsize_t room = taken == stride ? (end - next) / stride : 1;
      count[axis] = std::min(extent[axis] - start[axis], room);
      taken *= count[axis];
    }
    status =
        H5Sselect_hyperslab(space, H5S_SELECT_OR, start.data(), nullptr, count.data(), nullptr);
    next += taken;
  }
  return status;
}

}  // namespace

std::vector<std::string> field_axes(std::vector<std::string> leading, const Shape& field) {
  for (std::size_t n = 1; n <= field.size(); ++n) leading.push_back(fmt::format("axis_{}", n));
  return leading;
}

FieldFile::FieldFile(const std::filesystem::path& path, std::string layout)
    : path_(path), layout_(std::move(layout)) {
  if (!file_exists(path)) fail("there is no such file");
  if (!Hdf5Reader::is_hdf5(path)) fail("it is not an HDF5 file");
  file_.emplace(check(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_without_locks())));
}

void FieldFile::fail(const std::string& cause) const {
  refuse("Cannot use {}: {}. {}", path_, cause, layout_);
}

hid_t FieldFile::check(hid_t result) const {
  if (result < 0) fail(hdf5_cause());
  return result;
}

bool FieldFile::has(const std::string& name) const {
  return check(H5Lexists(*file_, name.c_str(), H5P_DEFAULT)) > 0;
}

Hdf5Handle FieldFile::open(const std::string& name) const {
  if (!has(name)) fail("it has no /" + name);
  Hdf5Handle dataset(check(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT)));
  const H5T_class_t kind = H5Tget_class(Hdf5Handle(check(H5Dget_type(dataset))));
  if (kind != H5T_FLOAT && kind != H5T_INTEGER) fail("/" + name + " does not hold real numbers");
  return dataset;
}

Shape FieldFile::shape(const std::string& name) const {
  const Hdf5Handle space(check(H5Dget_space(open(name))));
  std::vector<hsize_t> extent(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
  return {extent.begin(), extent.end()};
}

Matrix FieldFile::read(const std::string& name, std::size_t field_axis, Range cells) const {
  const Shape whole = shape(name);
  Matrix values(field_axis == 0 ? 1 : whole[0], cells.size());
  if (values.size() == 0) return values;
  const Hdf5Handle dataset = open(name);
  const Hdf5Handle space(check(H5Dget_space(dataset)));
  check(select_cells(space, {whole.begin(), whole.end()}, field_axis, cells));
  const auto size = static_cast<hsize_t>(values.size());
  const Hdf5Handle memory(check(H5Screate_simple(1, &size, nullptr)));
  check(H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, values.data()));
  for (Index n = 0; n < values.size(); ++n) {
    if (std::isfinite(values.data()[n])) continue;
    fail(fmt::format("/{} has {} at entry {}{}, counted from 0", name, values.data()[n],
                     cells.begin + n % cells.size(),
                     field_axis == 0 ? "" : fmt::format(" of field {}", n / cells.size())));
  }
  return values;
}

}  // namespace hsde
