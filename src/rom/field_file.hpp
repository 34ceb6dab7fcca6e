#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/hdf5_handle.hpp"
#include "io/hdf5_writer.hpp"
#include "linalg/dense.hpp"

namespace hsde {

/// The names `leading`, then axis_1, axis_2, ... for the axes of `field`.
[[nodiscard]] std::vector<std::string> field_axes(std::vector<std::string> leading,
                                                  const Shape& field);

/// A file of fields, of which each rank reads its own cells. Its failures are bad input. Nothing
/// here communicates: wrap its use in Communicator::together.
class FieldFile {
 public:
  /// `layout` says what the file should hold, for error messages.
  FieldFile(const std::filesystem::path& path, std::string layout);

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] Shape shape(const std::string& name) const;

  /// [fields, cells]: the same `cells` of each field. The field's axes begin at `field_axis`, which
  /// is 0 or 1. Refuses a value that is not finite.
  [[nodiscard]] Matrix read(const std::string& name, std::size_t field_axis, Range cells) const;

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  hid_t check(hid_t result) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] Hdf5Handle open(const std::string& name) const;

  QuietHdf5 quiet_;
  std::string path_, layout_;
  std::optional<Hdf5Handle> file_;
};

/// XDMF that shows /mean and /sd [times, field...] of `file` on a grid of unit cells. A first or
/// last axis of at most four entries counts components. None if more than three axes are left.
[[nodiscard]] std::optional<std::string> describe_fields(std::string_view file,
                                                         std::span<const double> times,
                                                         const Shape& field);

}  // namespace hsde
