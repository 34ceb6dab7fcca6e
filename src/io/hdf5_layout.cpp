#include "io/hdf5_layout.hpp"

#include "base/fail.hpp"
#include "io/hdf5_handle.hpp"

namespace hsde {
namespace {

Hdf5Handle create_file(const std::filesystem::path& path) {
  const Hdf5Handle access = access_without_locks();
  // From this format on, HDF5 checksums its own metadata.
  check_hdf5(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  return Hdf5Handle(check_hdf5(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access)));
}

void write_attribute(hid_t object, const char* name, hid_t type, const void* value) {
  const Hdf5Handle scalar(check_hdf5(H5Screate(H5S_SCALAR)));
  const Hdf5Handle attribute(
      check_hdf5(H5Acreate2(object, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT)));
  check_hdf5(H5Awrite(attribute, type, value));
}

Hdf5Handle type_of(const Hdf5Layout::Dataset& dataset) {
  using Type = Hdf5Layout::Type;
  Hdf5Handle type(check_hdf5(H5Tcopy(dataset.type == Type::real      ? H5T_NATIVE_DOUBLE
                                     : dataset.type == Type::integer ? H5T_NATIVE_INT64
                                                                     : H5T_C_S1)));
  if (dataset.type == Type::text) {  // Strings of variable length would have no fixed place.
    check_hdf5(H5Tset_size(type, dataset.item_bytes));
    check_hdf5(H5Tset_strpad(type, H5T_STR_NULLPAD));
    check_hdf5(H5Tset_cset(type, H5T_CSET_UTF8));
  }
  return type;
}

/// Returns the first byte of the values, or 0 if there are none.
Index create_dataset(hid_t file, const Hdf5Layout::Dataset& dataset) {
  const Hdf5Handle links(check_hdf5(H5Pcreate(H5P_LINK_CREATE)));
  check_hdf5(H5Pset_create_intermediate_group(links, 1));
  const Hdf5Handle creation(check_hdf5(H5Pcreate(H5P_DATASET_CREATE)));
  check_hdf5(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
  check_hdf5(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
  check_hdf5(H5Pset_obj_track_times(creation, false));
  const std::vector<hsize_t> extent(dataset.shape.begin(), dataset.shape.end());
  const Hdf5Handle space(
      check_hdf5(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr)));

  const Hdf5Handle created(check_hdf5(H5Dcreate2(file, dataset.name.c_str(), type_of(dataset),
                                                 space, links, creation, H5P_DEFAULT)));
  write_attribute(created, checksum_attribute, H5T_NATIVE_UINT64, &dataset.checksum);
  if (dataset.bytes() == 0) return 0;
  return check_hdf5(static_cast<hid_t>(H5Dget_offset(created)));  // HADDR_UNDEF becomes -1
}

}  // namespace

Index count_entries(std::span<const Index> shape) {
  Index count = 1;
  for (const Index extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) return -1;
  }
  return count;
}

Index Hdf5Layout::room() const {
  constexpr Index metadata_bytes = 2048;
  Index bytes = (4 + std::ssize(labels.axes)) * metadata_bytes;
  for (const Dataset& dataset : datasets) bytes += metadata_bytes + dataset.bytes();
  return bytes;
}

std::vector<Index> Hdf5Layout::create(const std::filesystem::path& path,
                                      const std::string& shown_as) const {
  const QuietHdf5 quiet;
  try {
    Hdf5Handle file = create_file(path);
    for (const auto& [name, value] : attributes) {
      write_attribute(file, name.c_str(), H5T_NATIVE_INT64, &value);
    }
    std::vector<Index> starts;
    starts.reserve(datasets.size());
    for (const Dataset& dataset : datasets) starts.push_back(create_dataset(file, dataset));
    attach_labels(file, labels);
    check_hdf5(H5Fclose(file.release()));
    return starts;
  } catch (const RankError& error) {
    throw RankError(Failure::io, fmt::format("Cannot write {}: {}. Check the disk and its quota.",
                                             shown_as, error.what()));
  }
}

}  // namespace hsde
