#include "base/fail.hpp"
#include "readers/arrays/array_file.hpp"

#ifdef HSDE_WITH_MATIO

#include <matio.h>

#include <array>
#include <cstdint>
#include <fstream>

#include "io/hdf5_handle.hpp"

namespace hsde {
namespace {

/// Whether the last element of a file of version 5 ends within it. matio fills what is missing
/// with zeros, and reports no error.
bool has_whole_elements(const std::filesystem::path& path) {
  constexpr std::uintmax_t header = 128;  // it ends in the mark of the byte order
  std::ifstream file(path, std::ios::binary);
  const bool little_endian = file.seekg(header - 2).get() == 'I';
  std::uintmax_t end = header;
  for (std::array<char, 8> tag{};  // its type, and its length in bytes
       file.seekg(static_cast<std::streamoff>(end)).read(tag.data(), tag.size());) {
    std::uintmax_t length = 0;
    for (int n = 0; n < 4; ++n)
      length = 256 * length + static_cast<unsigned char>(tag[little_endian ? 7 - n : 4 + n]);
    end += tag.size() + length;
  }
  return end <= std::filesystem::file_size(path);
}

class MatlabFile final : public ArrayFile {
 public:
  MatlabFile(const std::filesystem::path& path, const std::string& advice)
      : ArrayFile(path, Format::matlab, advice),
        file_(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close) {
    if (!file_ || (Mat_GetVersion(file_.get()) == MAT_FT_MAT5 && !has_whole_elements(path)))
      fail("it is no whole MAT-file of version 5 to 7.3");
    while (const Variable variable{Mat_VarReadNextInfo(file_.get()), Mat_VarFree}) {
      if (variable->name == nullptr || variable->dims == nullptr) continue;
      const bool is_real = variable->class_type >= MAT_C_DOUBLE &&
                           variable->class_type <= MAT_C_UINT64 && variable->isComplex == 0;
      add({variable->name,
           {variable->dims, variable->dims + variable->rank},
           is_real ? StoredArray::Kind::numbers : StoredArray::Kind::other,
           {},
           true});
    }
  }

 private:
  using Variable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

  /// Appends a box of the first `axis` axes of `values` to `out`.
  template <class T>
  static void copy_box(const T* values, const Shape& shape, const Shape& start, const Shape& count,
                       std::size_t axis, double*& out) {
    if (axis-- == 0) {
      *out++ = static_cast<double>(*values);
      return;
    }
    const Index stride = count_entries(std::span(shape).first(axis));
    for (Index i = start[axis]; i < start[axis] + count[axis]; ++i) {
      copy_box(values + i * stride, shape, start, count, axis, out);
    }
  }

  /// From the whole variable: matio 1.5.23 reads some parts of one wrongly, and reports no error.
  void read_box(const StoredArray& array, const Shape& start, const Shape& count,
                std::span<double> out) const override {
    if (!last_ || array.name != last_->name) {
      last_.reset();
      last_.reset(Mat_VarRead(file_.get(), array.name.c_str()));
    }
    if (!last_ || last_->data == nullptr ||
        Shape(last_->dims, last_->dims + last_->rank) != array.shape) {
      fail(array.name + " is damaged, cut short, or too large for the memory");
    }
    // In the order of matio's classes.
    const auto copy_as = [&]<class... T>() {
      int type = MAT_C_DOUBLE;
      double* next = out.data();
      ((type++ == last_->class_type ? copy_box(static_cast<const T*>(last_->data), array.shape,
                                               start, count, count.size(), next)
                                    : void()),
       ...);
    };
    copy_as.operator()<double, float, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t,
                       std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>();
  }

  QuietHdf5 quiet_;
  std::unique_ptr<mat_t, decltype(&Mat_Close)> file_;
  mutable Variable last_{nullptr, Mat_VarFree};
};

}  // namespace
}  // namespace hsde

#endif

std::unique_ptr<hsde::ArrayFile> hsde::open_matlab(const std::filesystem::path& path,
                                                   [[maybe_unused]] const std::string& advice) {
#ifdef HSDE_WITH_MATIO
  return std::make_unique<MatlabFile>(path, advice);
#else
  refuse(
      "{} is a MATLAB file, and this hsde was built without matio. Build it with that, or save "
      "the data as CSV or HDF5.",
      path.string());
#endif
}
