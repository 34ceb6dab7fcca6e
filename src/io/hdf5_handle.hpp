#pragma once

#include <hdf5.h>

#include <string>
#include <string_view>
#include <utility>

#include "hsde/error.hpp"

// What the HDF5 reader and writer share.

namespace hsde {

/// Owns an HDF5 identifier of any kind.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(other.release()) {}
  Hdf5Handle& operator=(Hdf5Handle&&) = delete;
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

/// Keeps HDF5 from printing its errors, for as long as it lives.
class QuietHdf5 {
 public:
  QuietHdf5() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &stream_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  QuietHdf5(const QuietHdf5&) = delete;
  QuietHdf5& operator=(const QuietHdf5&) = delete;
  ~QuietHdf5() { H5Eset_auto2(H5E_DEFAULT, printer_, stream_); }

 private:
  H5E_auto2_t printer_ = nullptr;
  void* stream_ = nullptr;
};

/// The same, for good: HDF5 leaks when it meets damaged metadata, and complains of that at exit.
inline void silence_hdf5() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

/// The deepest cause of the last failed call: the system's words for it, or else its first line.
inline std::string hdf5_cause() {
  std::string cause = "no cause given";
  const auto take_first = [](unsigned depth, const H5E_error2_t* error, void* out) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_first, &cause);
  constexpr std::string_view from_system = "error message = '";
  if (const std::size_t at = cause.rfind(from_system); at != std::string::npos) {
    cause.erase(0, at + from_system.size());
    return cause.substr(0, cause.find('\''));
  }
  return cause.substr(0, cause.find('\n'));
}

/// For calls that write. Throws a RankError of the bare cause if `result` is negative.
inline hid_t check_hdf5(hid_t result) {
  if (result < 0) throw RankError(Failure::io, hdf5_cause());
  return result;
}

/// How every file is opened. Files are replaced whole, never changed, and many cluster file systems
/// have no locks. If this fails, so does the call that takes it.
inline Hdf5Handle access_without_locks() {
  Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  if (H5Pset_file_locking(access, false, true) < 0) return Hdf5Handle(H5I_INVALID_HID);
  return access;
}

inline constexpr const char* checksum_attribute = "checksum";

}  // namespace hsde
