#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/hdf5_writer.hpp"
#include "linalg/dense.hpp"
#include "readers/arrays/array_file.hpp"

namespace hsde {

/// The names `leading`, then axis_1, axis_2, ... for the axes of `field`.
[[nodiscard]] std::vector<std::string> field_axes(std::vector<std::string> leading,
                                                  const Shape& field);

/// A file of fields, of which each rank reads its own cells. Its failures are bad input. Nothing
/// here communicates: wrap its use in Communicator::together.
class FieldFile {
 public:
  enum class Gaps { refuse, allow };

  /// `layout` says what the file should hold, for error messages.
  FieldFile(const std::filesystem::path& path, const std::string& layout)
      : file_(open_array_file(path, layout)) {}

  [[nodiscard]] const ArrayFile& arrays() const { return *file_; }
  [[nodiscard]] bool has(const std::string& name) const { return file_->find(name) != nullptr; }
  [[nodiscard]] const Shape& shape(const std::string& name) const { return numbers(name).shape; }

  /// [fields, cells]: the same `cells` of each field along `axis`, or of the only one. Refuses a
  /// value that is infinite.
  [[nodiscard]] Matrix read(const std::string& name, std::optional<std::size_t> axis, Range cells,
                            Gaps gaps = Gaps::refuse) const;

  [[noreturn]] void fail(const std::string& cause) const { file_->fail(cause); }

 private:
  [[nodiscard]] const StoredArray& numbers(const std::string& name) const;

  std::unique_ptr<ArrayFile> file_;
};

/// XDMF that shows /mean and /sd [times, field...] of `file` on a grid of unit cells. A first or
/// last axis of at most four entries counts components. None if more than three axes are left.
[[nodiscard]] std::optional<std::string> describe_fields(std::string_view file,
                                                         std::span<const double> times,
                                                         const Shape& field);

}  // namespace hsde
