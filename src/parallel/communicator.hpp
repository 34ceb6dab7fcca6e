#pragma once

#include <mpi.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"

namespace hsde {

/// Throws a RankError unless `code` is MPI_SUCCESS.
void check_mpi(int code);

/// A private duplicate of the caller's communicator. All but the accessors are collective.
class Communicator {
 public:
  explicit Communicator(MPI_Comm comm);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  [[nodiscard]] MPI_Comm get() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] Range local_range(Index count) const { return even_part(count, rank_, size_); }

  /// Runs `work`, which must not communicate. If it throws an Error, or runs out of memory, on any
  /// rank, every rank throws the lowest such rank's Error.
  void together(const std::function<void()>& work) const;
  /// The same, with only the root at work.
  void on_root(const std::function<void()>& work) const;

  /// What passes a remark to `notify` on the root, if that is set. Not collective.
  [[nodiscard]] Notify root_only(const Notify& notify) const {
    return is_root() && notify ? notify : [](const std::string&) {};
  }

  /// In place.
  void reduce(std::span<double> values, MPI_Op operation = MPI_SUM) const;
  [[nodiscard]] double sum(double value) const;
  [[nodiscard]] double max(double value) const;
  [[nodiscard]] Index sum(Index value) const;
  /// Modulo 2^64.
  [[nodiscard]] std::uint64_t sum(std::uint64_t value) const;
  [[nodiscard]] bool any(bool value) const { return sum(Index{value ? 1 : 0}) > 0; }
  /// Where this rank's `count` items fall, when the ranks' are laid end to end.
  [[nodiscard]] Range place(Index count) const;
  /// The ranks that share this one's memory.
  [[nodiscard]] int ranks_on_node() const;

  /// Gives every rank the root's value.
  template <class Item>
  void broadcast(std::vector<Item>& items) const {
    items.resize(broadcast_size(items.size()));
    broadcast_bytes(std::as_writable_bytes(std::span(items)));
  }
  void broadcast(std::string& text) const;
  void broadcast(std::vector<std::string>& texts) const;

  /// The ranks' items, end to end.
  template <class Item>
  [[nodiscard]] std::vector<Item> concatenate(const std::vector<Item>& mine) const {
    static_assert(std::is_trivially_copyable_v<Item>);
    std::vector<Item> all(sum(std::ssize(mine)));
    concatenate_items(mine.data(), std::ssize(mine), sizeof(Item), all.data());
    return all;
  }
  [[nodiscard]] std::vector<std::string> concatenate(const std::vector<std::string>& mine) const;

  /// The root receives each rank's text in turn, its own first, and never holds two.
  void collect(const std::string& mine, const std::function<void(const std::string&)>& take) const;

 private:
  [[nodiscard]] std::size_t broadcast_size(std::size_t size, int from = 0) const;
  void broadcast_bytes(std::span<std::byte> bytes, int from = 0) const;
  void concatenate_items(const void* mine, Index count, int item_bytes, void* all) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

/// An array that every rank holds, and of which each updates an even share.
class EvenShards {
 public:
  EvenShards(const Communicator& comm, Index size);

  [[nodiscard]] Range mine() const { return comm_->local_range(size_); }
  /// Gives every rank the others' shards. Collective.
  void gather(std::span<double> values) const;

 private:
  const Communicator* comm_;
  Index size_;
  std::vector<int> counts_, starts_;
};

/// `count` consecutive items of `base`, as one.
class ContiguousType {
 public:
  ContiguousType(int count, MPI_Datatype base);
  ContiguousType(const ContiguousType&) = delete;
  ContiguousType& operator=(const ContiguousType&) = delete;
  ~ContiguousType() { MPI_Type_free(&type_); }

  [[nodiscard]] MPI_Datatype get() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

}  // namespace hsde
