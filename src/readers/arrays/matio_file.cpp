#include "base/fail.hpp"
#include "readers/arrays/array_file.hpp"

#ifdef HSDE_WITH_MATIO

#include <matio.h>

#include <cstdint>

#include "io/hdf5_handle.hpp"

namespace hsde {
namespace {

class MatlabFile final : public ArrayFile {
 public:
  MatlabFile(const std::filesystem::path& path, const std::string& advice)
      : ArrayFile(path, Format::matlab, advice),
        file_(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close) {
    if (!file_) fail("it is no whole MAT-file of version 5 to 7.3");
    while (const Variable variable{Mat_VarReadNextInfo(file_.get()), Mat_VarFree}) {
      if (variable->name == nullptr || variable->dims == nullptr) continue;
      const bool is_real = variable->class_type >= MAT_C_DOUBLE &&
                           variable->class_type <= MAT_C_UINT64 && variable->isComplex == 0;
      add({variable->name,
           {variable->dims, variable->dims + variable->rank},
           is_real ? Array::Kind::numbers : Array::Kind::other,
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
  void read_box(const Array& array, const Shape& start, const Shape& count,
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
