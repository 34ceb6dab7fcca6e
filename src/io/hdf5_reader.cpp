#include "io/hdf5_reader.hpp"

#include <cstring>

#include "base/fail.hpp"
#include "io/checksum.hpp"
#include "io/hdf5_handle.hpp"

namespace hsde {

struct Hdf5Reader::File {
  /// Some rows of an open dataset.
  struct Selection {
    Hdf5Handle dataset, space, memory;
    std::size_t items;
  };

  [[noreturn]] void fail(const std::string& cause) const {
    if (origin == Origin::user) {
      refuse("Cannot read {}: {}. docs/data.md describes the layout of a series.", path, cause);
    }
    hsde::fail(Failure::io, "{} is damaged or unreadable: {}.", path, cause);
  }

  hid_t check(hid_t result) const {  // NOLINT(modernize-use-nodiscard)
    if (result < 0) fail(hdf5_cause());
    return result;
  }

  [[nodiscard]] Hdf5Handle open(const std::string& name) const {
    return Hdf5Handle(check(H5Dopen2(*handle, name.c_str(), H5P_DEFAULT)));
  }

  [[nodiscard]] std::vector<hsize_t> extent_of(hid_t space) const {
    std::vector<hsize_t> extent(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, extent.data(), nullptr));
    return extent;
  }

  [[nodiscard]] Selection select(const std::string& name, std::optional<Range> rows) const {
    Hdf5Handle dataset = open(name);
    Hdf5Handle space(check(H5Dget_space(dataset)));
    std::vector<hsize_t> extent = extent_of(space);
    if (rows) {
      if (extent.empty() || static_cast<hsize_t>(rows->end) > extent[0]) fail(name + " is short");
      std::vector<hsize_t> start(extent.size());
      start[0] = rows->begin;
      extent[0] = rows->size();
      check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, extent.data(),
                                nullptr));
    }
    Hdf5Handle memory(
        check(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr)));
    const auto items = static_cast<std::size_t>(check(H5Sget_select_npoints(memory)));
    return {std::move(dataset), std::move(space), std::move(memory), items};
  }

  void read(const Selection& from, hid_t type, void* out) const {
    if (from.items == 0) return;
    check(H5Dread(from.dataset, type, from.memory, from.space, H5P_DEFAULT, out));
  }

  void read_attribute(hid_t object, const char* name, hid_t type, void* out) const {
    const Hdf5Handle attribute(check(H5Aopen(object, name, H5P_DEFAULT)));
    const Hdf5Handle space(check(H5Aget_space(attribute)));
    if (H5Sget_simple_extent_npoints(space) != 1) fail(std::string(name) + " is not one number");
    check(H5Aread(attribute, type, out));
  }

  [[nodiscard]] std::vector<std::string> read_variable_texts(const Selection& from,
                                                             hid_t type) const {
    std::vector<char*> pointers(from.items);
    read(from, type, pointers.data());
    std::vector<std::string> texts;
    for (char* pointer : pointers) {
      texts.emplace_back(pointer != nullptr ? pointer : "");
      H5free_memory(pointer);
    }
    return texts;
  }

  QuietHdf5 quiet;
  std::string path;
  Origin origin = Origin::user;
  std::optional<Hdf5Handle> handle;
};

Hdf5Reader::Hdf5Reader(const std::filesystem::path& path, Origin origin)
    : file_(std::make_unique<File>()) {
  file_->path = path;
  file_->origin = origin;
  file_->handle.emplace(
      file_->check(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access_without_locks())));
}

Hdf5Reader::Hdf5Reader(Hdf5Reader&&) noexcept = default;
Hdf5Reader::~Hdf5Reader() = default;

bool Hdf5Reader::is_hdf5(const std::filesystem::path& path) {
  const QuietHdf5 quiet;
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && H5Fis_hdf5(path.c_str()) > 0;
}

void Hdf5Reader::fail(const std::string& cause) const {
  file_->fail(cause);
}

bool Hdf5Reader::has(const std::string& name) const {
  return H5Lexists(*file_->handle, name.c_str(), H5P_DEFAULT) > 0;
}

bool Hdf5Reader::is_text(const std::string& name) const {
  const Hdf5Handle type(file_->check(H5Dget_type(file_->open(name))));
  return H5Tget_class(type) == H5T_STRING;
}

std::vector<Index> Hdf5Reader::shape(const std::string& name) const {
  const auto extent = file_->extent_of(file_->select(name, {}).space);
  return {extent.begin(), extent.end()};
}

std::int64_t Hdf5Reader::attribute(const std::string& name) const {
  std::int64_t value = 0;
  file_->read_attribute(*file_->handle, name.c_str(), H5T_NATIVE_INT64, &value);
  return value;
}

void Hdf5Reader::verify(const std::string& name, std::uint64_t sum) const {
  if (file_->origin == Origin::user) return;
  std::uint64_t stored = 0;
  file_->read_attribute(file_->open(name), checksum_attribute, H5T_NATIVE_UINT64, &stored);
  if (stored != sum) fail("the checksum of /" + name + " is wrong");
}

void Hdf5Reader::read_into(const std::string& name, Range rows, std::span<double> out) const {
  const auto selection = file_->select(name, rows);
  if (selection.items != out.size()) fail(name + " has another shape");
  file_->read(selection, H5T_NATIVE_DOUBLE, out.data());
}

template <class Item>
std::vector<Item> Hdf5Reader::read(const std::string& name, std::optional<Range> rows) const {
  constexpr bool wants_text = std::is_same_v<Item, std::string>;
  if (is_text(name) != wants_text) fail(name + (wants_text ? " is not text" : " is not numeric"));
  const auto selection = file_->select(name, rows);
  std::vector<Item> items(selection.items);
  if constexpr (wants_text) {
    const Hdf5Handle type(file_->check(H5Dget_type(selection.dataset)));
    if (file_->check(H5Tis_variable_str(type)) > 0) {
      return file_->read_variable_texts(selection, type);
    }
    const std::size_t width = H5Tget_size(type);
    std::string padded(items.size() * width, '\0');
    file_->read(selection, type, padded.data());
    if (!rows) verify(name, checksum(std::as_bytes(std::span(padded))));
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i].assign(&padded[i * width], strnlen(&padded[i * width], width));
    }
  } else {
    file_->read(selection, std::is_same_v<Item, double> ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64,
                items.data());
    if (!rows) verify(name, checksum(std::as_bytes(std::span(items))));
  }
  return items;
}

template std::vector<double> Hdf5Reader::read(const std::string&, std::optional<Range>) const;
template std::vector<std::int64_t> Hdf5Reader::read(const std::string&, std::optional<Range>) const;
template std::vector<std::string> Hdf5Reader::read(const std::string&, std::optional<Range>) const;

}  // namespace hsde
