#include "readers/arrays/array_file.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.hpp"
#include "io/atomic_file.hpp"
#include "io/hdf5_reader.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

ArrayOpener* opener_of(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return nullptr;
  const std::string start = read_bytes(path, 16);
  if (start.starts_with("MATLAB ") && start.find('.') == 8) return open_matlab;
  if (start.starts_with("\x93NUMPY")) return open_numpy;
  if (start.starts_with("CDF") && start.find_first_of("\1\2\5") == 3) return open_netcdf;
  return Hdf5Reader::is_hdf5(path) ? open_hdf5 : nullptr;
}

struct Box {
  Shape start, count;
};

/// The largest box that begins at the first of `cells`, and holds only such: whole inner axes, and
/// a stretch of the one outside. So a run of cells is at most two boxes for each axis.
Box first_box(const Shape& extent, Range cells) {
  Box box{extent, extent};
  Index taken = 1;
  Index stride = 1;
  for (std::size_t axis = extent.size(); axis-- > 0; stride *= extent[axis]) {
    box.start[axis] = cells.begin / stride % extent[axis];
    const Index room = taken == stride ? std::max<Index>(1, cells.size() / stride) : 1;
    box.count[axis] = std::min(extent[axis] - box.start[axis], room);
    taken *= box.count[axis];
  }
  return box;
}

/// Copies a box of the shape `count` to rows of `out` that are `width` apart, one for each index of
/// `axis`.
void copy_rows(std::span<const double> box, const Shape& count, bool column_major,
               std::optional<std::size_t> axis, Index width, double* out) {
  std::vector<Index> offsets{0};  // of the cells of a row
  Index row_stride = 0;
  for (std::size_t k = 0; k < count.size(); ++k) {
    const auto all = std::span(count);
    const Index stride = count_entries(column_major ? all.first(k) : all.subspan(k + 1));
    if (k == axis) {
      row_stride = stride;
      continue;
    }
    for (const Index offset : std::exchange(offsets, {})) {
      for (Index i = 0; i < count[k]; ++i) offsets.push_back(offset + i * stride);
    }
  }
  for (Index row = 0; row < (axis ? count[*axis] : 1); ++row) {
    std::ranges::transform(offsets, out + row * width,
                           [&](Index offset) { return box[row * row_stride + offset]; });
  }
}

}  // namespace

const StoredArray* ArrayFile::find(std::string_view name) const {
  const auto found = std::ranges::find(arrays_, name, &StoredArray::name);
  return found == arrays_.end() ? nullptr : &*found;
}

const StoredArray* ArrayFile::find_times() const {
  if (const StoredArray* times = find("time")) return times;
  const auto rank = [](const StoredArray& array) {
    const bool is_vector = std::ranges::count_if(array.shape, [](Index n) { return n > 1; }) == 1;
    const TimeLikeness likeness = is_vector ? time_likeness(array.name) : TimeLikeness::none;
    return std::pair(likeness, array.name == "t");
  };
  const auto best = std::ranges::max_element(arrays_, {}, rank);
  // Among arrays, T is a temperature.
  const bool found =
      best != arrays_.end() && rank(*best).first != TimeLikeness::none && best->name != "T";
  return found ? &*best : nullptr;
}

void ArrayFile::read(const StoredArray& array, std::optional<std::size_t> axis, Range rows,
                     Range cells, double* out) const {
  if (array.kind != StoredArray::Kind::numbers)
    fail("/" + array.name + " does not hold real numbers");
  Shape field = array.shape;
  if (axis) field.erase(field.begin() + static_cast<Index>(*axis));
  std::vector<double> buffer;
  for (Index next = cells.begin; next < cells.end;) {
    const Box box = first_box(field, {next, cells.end});
    const Index size = count_entries(box.count);
    // Few pieces, since a compressed array may be unpacked for each; but not a second whole copy.
    const Index piece = std::max(rows.size() / 8, (Index{1} << 20) / size) + 1;
    for (Index row = rows.begin; row < rows.end; row += piece) {
      auto [start, count] = box;
      if (axis) {
        start.insert(start.begin() + static_cast<Index>(*axis), row);
        count.insert(count.begin() + static_cast<Index>(*axis), std::min(piece, rows.end - row));
      }
      buffer.resize(count_entries(count));
      read_box(array, start, count, buffer);
      copy_rows(buffer, count, array.column_major, axis, cells.size(),
                out + (row - rows.begin) * cells.size() + (next - cells.begin));
    }
    next += size;
  }
}

std::vector<double> ArrayFile::entries(const StoredArray& array, Range range) const {
  std::vector<double> values(range.size());
  read(array, {}, {0, 1}, range, values.data());
  return values;
}

std::vector<std::string> ArrayFile::labels(const StoredArray& array, Range range) const {
  std::vector<std::string> texts;
  for (const double number : entries(array, range)) {
    if (!std::isfinite(number)) fail(fmt::format("/{} has a {}", array.name, number));
    texts.push_back(fmt::format("{}", number));
  }
  return texts;
}

void ArrayFile::fail(const std::string& cause) const {
  refuse("Cannot read {}: {}. {}", path_.string(), cause, advice_);
}

std::optional<std::size_t> time_axis(const StoredArray& array, const StoredArray* times) {
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::string name = array.axes.empty() ? "" : array.axes[axis];
    const bool by_name = !name.empty() && (times == nullptr || times->axes.size() == 1);
    if (times == nullptr ? time_likeness(name) != TimeLikeness::none
        : by_name        ? name == times->axes[0]
                         : array.shape[axis] == count_entries(times->shape)) {
      return axis;
    }
  }
  return {};
}

bool is_array_file(const std::filesystem::path& path) {
  return opener_of(path) != nullptr;
}

std::unique_ptr<ArrayFile> open_array_file(const std::filesystem::path& path,
                                           const std::string& advice) {
  if (ArrayOpener* open = opener_of(path)) return open(path, advice);
  refuse("Cannot read {}: {}. {}", path.string(),
         file_exists(path) ? "it is not an HDF5, netCDF, MATLAB or .npy file"
                           : "there is no such file",
         advice);
}

}  // namespace hsde
