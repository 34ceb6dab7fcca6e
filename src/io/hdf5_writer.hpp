#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "io/hdf5_layout.hpp"
#include "io/shared_file.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// Gathers the contents of an HDF5 file, then writes it at once. Every rank adds the same names in
/// the same order, for every call is collective. Names may contain groups, as "model/drift/matrix".
class Hdf5Writer {
 public:
  explicit Hdf5Writer(const Communicator& comm) : comm_(&comm) {}

  /// Copies the root's values; the shape is the same on all ranks, and empty for a scalar.
  void add(const std::string& name, std::span<const double> values, Shape shape);
  void add(const std::string& name, std::span<const std::int64_t> values, Shape shape);
  void add(const std::string& name, std::span<const double> values) {
    add(name, values, {std::ssize(values)});
  }
  void add(const std::string& name, double value) { add(name, {&value, 1}, {}); }
  void add(const std::string& name, std::int64_t value) { add(name, {&value, 1}, {}); }
  void add_text(const std::string& name, const std::string& text);
  void add_texts(const std::string& name, const std::vector<std::string>& texts);
  /// 1, 2, ... `count`: the scale of states or modes.
  void add_counting(const std::string& name, Index count);

  /// The ranks' rows, end to end, each of shape `row`. They are not copied.
  void add_rows(const std::string& name, std::span<const double> mine, const Shape& row = {});
  void add_rows(const std::string& name, std::span<const std::int64_t> mine, const Shape& row = {});

  /// Fields of shape `field`, in an array of shape `leading`. `mine` holds this rank's even share
  /// of the cells of each, and is not copied. Collective.
  void add_fields(const std::string& name, std::span<const double> mine, const Shape& leading,
                  const Shape& field);

  /// An attribute of the file.
  void add_attribute(const std::string& name, std::int64_t value);

  /// Names the axes of the datasets that match any of `patterns`, as in a shell, each of which
  /// takes as many `axes` as it has. A dataset with an axis's name, in the same group, is its
  /// scale. The first match counts. If any are named, then outside /internal every other axis is
  /// named after its dataset.
  void name_axes(std::initializer_list<std::string> patterns, const std::vector<std::string>& axes);
  /// Says that the dataset counts days since 1970-01-01.
  void mark_as_dates(const std::string& name) { dates_.push_back(name); }

  /// Writes the file, with a checksum on each dataset, and replaces `path` atomically once every
  /// rank has succeeded. If `backup` is given, the replaced file takes that name.
  ///
  /// The root lays the file out, and then each rank writes its values straight to their places.
  /// HDF5's MPI-IO driver will not do: if a write fails as it flushes, the ranks part ways within
  /// H5Fflush and wait for each other for good. A failure within HDF5 is the root's RankError.
  void write(const std::filesystem::path& path, const std::filesystem::path& backup = {}) const;

 private:
  using Type = Hdf5Layout::Type;
  /// This rank's values of a dataset: `count` runs of equal length, the first at item `first`, and
  /// each `stride` items after the one before.
  struct Runs {
    std::span<const std::byte> bytes;
    Index first = 0;
    Index count = 1;
    Index stride = 0;
  };

  void add_copy(const std::string& name, Type type, Index item_bytes, Shape shape,
                std::span<const std::byte> bytes);
  void add_distributed(const std::string& name, Type type, const Shape& row,
                       std::span<const std::byte> bytes);
  [[nodiscard]] Labels labels() const;
  void check_sizes() const;
  /// From the first byte of each dataset.
  [[nodiscard]] std::vector<SharedFile::Stretch> stretches(const std::vector<Index>& starts) const;

  const Communicator* comm_;
  std::vector<Hdf5Layout::Dataset> datasets_;
  std::vector<Runs> runs_;  // of each dataset
  std::vector<std::pair<std::string, std::int64_t>> attributes_;
  std::vector<std::pair<std::string, std::vector<std::string>>> axis_names_;
  std::vector<std::string> dates_;
  std::deque<std::vector<std::byte>> copies_;
};

}  // namespace hsde
