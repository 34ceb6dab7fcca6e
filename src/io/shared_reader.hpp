#pragma once

#include <optional>

#include "io/checksum.hpp"
#include "io/hdf5_reader.hpp"
#include "parallel/distributed_vector.hpp"

namespace hsde {

/// Reads one of hsde's own files on every rank. Each call is collective, checks its checksum, and
/// fails on all ranks or on none.
class SharedReader {
 public:
  SharedReader(const Communicator& comm, const std::filesystem::path& path) : comm_(&comm) {
    comm.together([&] { file_.emplace(path, Hdf5Reader::Origin::hsde); });
  }

  [[nodiscard]] const Communicator& comm() const { return *comm_; }
  /// For what one rank reads alone.
  [[nodiscard]] const Hdf5Reader& file() const { return *file_; }

  /// `get(file())`, agreed upon.
  template <class Get>
  [[nodiscard]] auto agreed(Get get) const {
    decltype(get(file())) result{};
    comm_->together([&] { result = get(file()); });
    return result;
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return agreed([&](const Hdf5Reader& file) { return file.has(name); });
  }
  template <class Item>
  [[nodiscard]] std::vector<Item> read(const std::string& name) const {
    return agreed([&](const Hdf5Reader& file) { return file.read<Item>(name); });
  }
  template <class Item>
  [[nodiscard]] Item scalar(const std::string& name) const {
    return agreed([&](const Hdf5Reader& file) { return file.scalar<Item>(name); });
  }

  /// The ranks' `rows`, of `width` numbers each, must cover the dataset once.
  void read_rows(const std::string& name, Range rows, Index width, std::span<double> out) const {
    comm_->together([&] { file_->read_into(name, rows, out); });
    const std::uint64_t sum = comm_->sum(checksum(std::as_bytes(out), rows.begin * width));
    comm_->together([&] { file_->verify(name, sum); });
  }

  /// Reads the owned entries of `vector`.
  void read_rows(const std::string& name, DistributedVector& vector, Index width) const {
    const Range mine = vector.owned();
    read_rows(name, {mine.begin / width, mine.end / width}, width,
              vector.entries().first(mine.size()));
  }

 private:
  const Communicator* comm_;
  std::optional<Hdf5Reader> file_;
};

}  // namespace hsde
