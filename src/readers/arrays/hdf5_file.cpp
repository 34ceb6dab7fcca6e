// HDF5 files, and NumPy's .npy, whose bytes HDF5 takes as the external storage of a dataset.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <regex>
#include <sstream>
#include <utility>

#include "base/fail.hpp"
#include "base/spelling.hpp"
#include "io/hdf5_handle.hpp"
#include "io/hdf5_reader.hpp"
#include "readers/arrays/array_file.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

class Hdf5Arrays : public ArrayFile {
 public:
  using ArrayFile::ArrayFile;

 protected:
  hid_t check(hid_t result) const {  // NOLINT(modernize-use-nodiscard)
    if (result < 0) fail(hdf5_cause());
    return result;
  }

  void read_slab(hid_t dataset, const Shape& start, const Shape& count,
                 std::span<double> out) const {
    const Hdf5Handle space(check(H5Dget_space(dataset)));
    const std::vector<hsize_t> first(start.begin(), start.end());
    const std::vector<hsize_t> size(count.begin(), count.end());
    if (!size.empty()) {
      check(
          H5Sselect_hyperslab(space, H5S_SELECT_SET, first.data(), nullptr, size.data(), nullptr));
    }
    const Hdf5Handle memory(
        check(H5Screate_simple(static_cast<int>(size.size()), size.data(), nullptr)));
    check(H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, out.data()));
  }

 private:
  QuietHdf5 quiet_;
};

class Hdf5File final : public Hdf5Arrays {
 public:
  Hdf5File(const std::filesystem::path& path, const std::string& advice)
      : Hdf5Arrays(path, Format::hdf5, advice),
        file_(check(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_without_locks()))),
        is_netcdf_(H5Aexists(file_, "_NCProperties") > 0) {
    H5G_info_t root{};
    check(H5Gget_info(file_, &root));
    for (hsize_t i = 0; i < root.nlinks; ++i) {
      const std::string name = text_of([&](char* out, std::size_t size) {
        return H5Lget_name_by_idx(file_, ".", H5_INDEX_NAME, H5_ITER_INC, i, out, size,
                                  H5P_DEFAULT);
      });
      const Hdf5Handle object(H5Oopen(file_, name.c_str(), H5P_DEFAULT));
      if (object < 0) add({name, {}, StoredArray::Kind::other});  // a link to nowhere
      if (object >= 0 && H5Iget_type(object) == H5I_DATASET) add_dataset(name, object);
    }
  }

  /// Whether its values mean what they should only by netCDF's conventions.
  [[nodiscard]] bool is_netcdf() const { return is_netcdf_; }

  [[nodiscard]] std::vector<std::string> labels(const StoredArray& array,
                                                Range range) const override {
    check_readable(array.name, open(array));
    const Hdf5Reader file(path(), Hdf5Reader::Origin::user);
    if (array.shape.empty() || array.shape[0] < range.end) fail("/" + array.name + " is no column");
    if (array.kind == StoredArray::Kind::text) return file.read<std::string>(array.name, range);
    std::vector<std::string> texts = ArrayFile::labels(array, range);
    const std::vector<double> reals = entries(array, range);
    const auto integers = file.read<std::int64_t>(array.name, range);  // exact beyond 2^53
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (static_cast<double>(integers[i]) == reals[i]) texts[i] = std::to_string(integers[i]);
    }
    return texts;
  }

 private:
  /// From a call that gives the length of its text.
  template <class Get>
  [[nodiscard]] std::string text_of(Get get) const {
    std::string text(check(get(nullptr, 0)), '\0');
    check(get(text.data(), text.size() + 1));
    return text;
  }

  [[nodiscard]] Hdf5Handle open(const StoredArray& array) const {
    return Hdf5Handle(check(H5Dopen2(file_, array.name.c_str(), H5P_DEFAULT)));
  }

  void add_dataset(const std::string& name, hid_t dataset) {
    const Hdf5Handle space(check(H5Dget_space(dataset)));
    std::vector<hsize_t> extent(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
    const H5T_class_t type = H5Tget_class(Hdf5Handle(check(H5Dget_type(dataset))));
    add({name,
         {extent.begin(), extent.end()},
         type == H5T_FLOAT || type == H5T_INTEGER ? StoredArray::Kind::numbers
         : type == H5T_STRING                     ? StoredArray::Kind::text
                                                  : StoredArray::Kind::other});
    for (const char* mark : {"_Netcdf4Dimid", "_FillValue", "scale_factor", "add_offset"}) {
      is_netcdf_ = is_netcdf_ || H5Aexists(dataset, mark) > 0;
    }
  }

  /// Wherever HDF5 would look for the source of a virtual dataset.
  [[nodiscard]] bool has_source(const std::filesystem::path& file, const std::string& name) const {
    const char* prefix = std::getenv("HDF5_VDS_PREFIX");  // NOLINT(concurrency-mt-unsafe)
    const std::filesystem::path relative = file.is_absolute() ? file.filename() : file;
    const std::array places = {file == "." ? path() : file, path().parent_path() / relative,
                               relative, (prefix != nullptr ? prefix : "") / relative};
    return std::ranges::any_of(places, [&](const std::filesystem::path& place) {
      const Hdf5Handle source(H5Fopen(place.c_str(), H5F_ACC_RDONLY, access_without_locks()));
      return source >= 0 && Hdf5Handle(H5Dopen2(source, name.c_str(), H5P_DEFAULT)) >= 0;
    });
  }

  /// HDF5 blames a missing filter on a folder, and reads a missing source as zeros.
  void check_readable(const std::string& name, hid_t dataset) const {
    const Hdf5Handle creation(check(H5Dget_create_plist(dataset)));
    for (unsigned i = 0; i < check(H5Pget_nfilters(creation)); ++i) {
      std::array<char, 64> title{};
      const auto filter = static_cast<H5Z_filter_t>(check(H5Pget_filter2(
          creation, i, nullptr, nullptr, nullptr, title.size(), title.data(), nullptr)));
      if (H5Zfilter_avail(filter) > 0) continue;
      fail(
          fmt::format("/{} needs the HDF5 filter {} {}, which is not installed. Name its folder in "
                      "HDF5_PLUGIN_PATH, or save the file with gzip",
                      name, filter, excerpt(title.data())));
    }
    std::size_t sources = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL) check(H5Pget_virtual_count(creation, &sources));
    for (std::size_t i = 0; i < sources; ++i) {
      const auto get = [&](auto call) {
        return text_of([&](char* out, std::size_t size) { return call(creation, i, out, size); });
      };
      const std::string file = get(H5Pget_virtual_filename);
      const std::string source = get(H5Pget_virtual_dsetname);
      if ((file + source).find("%b") != std::string::npos || has_source(file, source)) continue;
      fail(fmt::format("/{} is virtual, and its source {} in {} is missing", name, source, file));
    }
  }

  void read_box(const StoredArray& array, const Shape& start, const Shape& count,
                std::span<double> out) const override {
    const Hdf5Handle dataset = open(array);
    check_readable(array.name, dataset);
    read_slab(dataset, start, count, out);
  }

  Hdf5Handle file_;
  bool is_netcdf_;
};

class NumpyFile final : public Hdf5Arrays {
 public:
  NumpyFile(const std::filesystem::path& path, const std::string& advice)
      : Hdf5Arrays(path, Format::numpy, advice) {
    const std::string start = read_bytes(path, 1024);
    const std::size_t header = start.find('\n', 12) + 1;
    std::smatch parts;
    const std::regex dictionary(R"('descr': '([<>|])([fiub])([1248])', 'fortran_order': (\w+), )"
                                R"('shape': \(((?:\d{1,15},? ?)+)\))");
    if (header == 0 || !std::regex_search(start, parts, dictionary) ||
        (parts[2] == "f" && parts[3] < "4")) {
      fail("it is no array of real numbers. Save it with .astype(float)");
    }
    StoredArray array{"column", {}, StoredArray::Kind::numbers, {}, parts[4] == "True"};
    std::istringstream sizes(parts[5]);
    for (Index size = 0; sizes >> size; sizes.ignore()) array.shape.push_back(size);
    const Index bytes = std::stol(parts[3]);
    const Index count = count_entries(array.shape);
    if (count <= 0) fail("it is empty, or too large");
    std::error_code error;
    if (std::cmp_greater(count, (std::filesystem::file_size(path, error) - header) / bytes)) {
      fail("it is cut short");
    }

    const std::array floats = {H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    const std::array integers = {H5T_STD_I8LE, H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE};
    const int order = std::countr_zero(static_cast<unsigned>(bytes));
    const Hdf5Handle type(
        check(H5Tcopy(parts[2] == "f" ? floats.at(order - 2) : integers.at(order))));
    if (parts[2] == "u") check(H5Tset_sign(type, H5T_SGN_NONE));
    if (parts[1] == ">") check(H5Tset_order(type, H5T_ORDER_BE));
    const Shape stored = as_stored(array, array.shape);
    const std::vector<hsize_t> extent(stored.begin(), stored.end());
    const Hdf5Handle space(
        check(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr)));
    const Hdf5Handle creation(check(H5Pcreate(H5P_DATASET_CREATE)));
    check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    check(H5Pset_external(creation, std::filesystem::absolute(path).c_str(),
                          static_cast<off_t>(header), count * bytes));
    const Hdf5Handle in_memory(check(H5Pcreate(H5P_FILE_ACCESS)));
    check(H5Pset_fapl_core(in_memory, 1 << 16, false));
    // Below a file there can be no other, which HDF5 would read first.
    const Hdf5Handle file(
        check(H5Fcreate((path / "view").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, in_memory)));
    dataset_.emplace(
        check(H5Dcreate2(file, "array", type, space, H5P_DEFAULT, creation, H5P_DEFAULT)));
    add(std::move(array));
  }

 private:
  static Shape as_stored(const StoredArray& array, Shape axes) {
    if (array.column_major) std::ranges::reverse(axes);
    return axes;
  }

  void read_box(const StoredArray& array, const Shape& start, const Shape& count,
                std::span<double> out) const override {
    read_slab(*dataset_, as_stored(array, start), as_stored(array, count), out);
  }

  std::optional<Hdf5Handle> dataset_;
};

}  // namespace

std::unique_ptr<ArrayFile> open_hdf5(const std::filesystem::path& path, const std::string& advice) {
  if (auto file = std::make_unique<Hdf5File>(path, advice); !file->is_netcdf()) return file;
  return open_netcdf(path, advice);
}

std::unique_ptr<ArrayFile> open_numpy(const std::filesystem::path& path,
                                      const std::string& advice) {
  return std::make_unique<NumpyFile>(path, advice);
}

}  // namespace hsde
