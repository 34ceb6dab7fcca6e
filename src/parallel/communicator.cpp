#include "parallel/communicator.hpp"

#include <array>
#include <limits>
#include <new>
#include <numeric>
#include <optional>

#include "hsde/error.hpp"

namespace hsde {
namespace {

int to_count(std::size_t size) {
  if (size > static_cast<std::size_t>(std::numeric_limits<int>::max())) {
    throw RankError(Failure::input, "A message has more than 2^31 items. Use less data.");
  }
  return static_cast<int>(size);
}

std::vector<char> join(const std::vector<std::string>& texts) {
  std::vector<char> joined;
  for (const auto& text : texts) joined.insert(joined.end(), text.c_str(), &text[text.size()] + 1);
  return joined;
}

std::vector<std::string> split(const std::vector<char>& joined) {
  std::vector<std::string> texts;
  for (std::size_t at = 0; at < joined.size(); at += texts.back().size() + 1) {
    texts.emplace_back(&joined[at]);
  }
  return texts;
}

}  // namespace

void check_mpi(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RankError(Failure::io, "MPI failed: " + std::string(text.data(), length));
}

Communicator::Communicator(MPI_Comm comm) {
  check_mpi(MPI_Comm_dup(comm, &comm_));
  check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN));
  check_mpi(MPI_Comm_rank(comm_, &rank_));
  check_mpi(MPI_Comm_size(comm_, &size_));
}

Communicator::~Communicator() {
  MPI_Comm_free(&comm_);
}

void Communicator::together(const std::function<void()>& work) const {
  std::optional<Error> error;
  try {
    work();
  } catch (const Error& thrown) {
    error = thrown;
  } catch (const std::bad_alloc&) {
    error.emplace(Failure::input, "Out of memory. Use more nodes, or a smaller problem.");
  }
  int culprit = error ? rank_ : size_;
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &culprit, 1, MPI_INT, MPI_MIN, comm_));
  if (culprit == size_) return;

  std::string message =
      error ? static_cast<char>(error->failure()) + std::string(error->what()) : "";
  message.resize(broadcast_size(message.size(), culprit));
  broadcast_bytes(std::as_writable_bytes(std::span(message)), culprit);
  throw Error(static_cast<Failure>(message[0]), message.substr(1));
}

void Communicator::on_root(const std::function<void()>& work) const {
  together([&] {
    if (is_root()) work();
  });
}

void Communicator::reduce(std::span<double> values, MPI_Op operation) const {
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), to_count(values.size()), MPI_DOUBLE,
                          operation, comm_));
}

double Communicator::sum(double value) const {
  reduce({&value, 1});
  return value;
}

double Communicator::max(double value) const {
  reduce({&value, 1}, MPI_MAX);
  return value;
}

Index Communicator::sum(Index value) const {
  return static_cast<Index>(sum(static_cast<std::uint64_t>(value)));
}

std::uint64_t Communicator::sum(std::uint64_t value) const {
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, comm_));
  return value;
}

Range Communicator::place(Index count) const {
  std::int64_t end = count;
  check_mpi(MPI_Scan(MPI_IN_PLACE, &end, 1, MPI_INT64_T, MPI_SUM, comm_));
  return {end - count, end};
}

int Communicator::ranks_on_node() const {
  Communicator node(comm_);
  check_mpi(MPI_Comm_free(&node.comm_));
  check_mpi(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node.comm_));
  check_mpi(MPI_Comm_size(node.comm_, &node.size_));
  return node.size_;
}

void Communicator::broadcast(std::string& text) const {
  text.resize(broadcast_size(text.size()));
  broadcast_bytes(std::as_writable_bytes(std::span(text)));
}

void Communicator::broadcast(std::vector<std::string>& texts) const {
  std::vector<char> joined = join(texts);
  broadcast(joined);
  texts = split(joined);
}

std::vector<std::string> Communicator::concatenate(const std::vector<std::string>& mine) const {
  return split(concatenate(join(mine)));
}

void Communicator::collect(const std::string& mine,
                           const std::function<void(const std::string&)>& take) const {
  constexpr int tag = 0;
  if (!is_root()) {
    check_mpi(MPI_Ssend(mine.data(), to_count(mine.size()), MPI_CHAR, 0, tag, comm_));
    return;
  }
  take(mine);
  std::string text;
  for (int from = 1; from < size_; ++from) {
    MPI_Status status;
    int count = 0;
    check_mpi(MPI_Probe(from, tag, comm_, &status));
    check_mpi(MPI_Get_count(&status, MPI_CHAR, &count));
    text.resize(count);
    check_mpi(MPI_Recv(text.data(), count, MPI_CHAR, from, tag, comm_, MPI_STATUS_IGNORE));
    take(text);
  }
}

std::size_t Communicator::broadcast_size(std::size_t size, int from) const {
  broadcast_bytes(std::as_writable_bytes(std::span(&size, 1)), from);
  return size;
}

void Communicator::broadcast_bytes(std::span<std::byte> bytes, int from) const {
  check_mpi(MPI_Bcast(bytes.data(), to_count(bytes.size()), MPI_BYTE, from, comm_));
}

void Communicator::concatenate_items(const void* mine, Index count, int item_bytes,
                                     void* all) const {
  const int my_count = to_count(count);
  std::vector<int> counts(size_);
  std::vector<int> starts(size_);
  check_mpi(MPI_Allgather(&my_count, 1, MPI_INT, counts.data(), 1, MPI_INT, comm_));
  to_count(std::accumulate(counts.begin(), counts.end(), std::size_t{0}));
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  const ContiguousType item(item_bytes, MPI_BYTE);
  check_mpi(MPI_Allgatherv(mine, my_count, item.get(), all, counts.data(), starts.data(),
                           item.get(), comm_));
}

EvenShards::EvenShards(const Communicator& comm, Index size) : comm_(&comm), size_(size) {
  for (int rank = 0; rank < comm.size(); ++rank) {
    const Range shard = even_part(size, rank, comm.size());
    starts_.push_back(to_count(shard.begin));
    counts_.push_back(to_count(shard.size()));
  }
}

void EvenShards::gather(std::span<double> values) const {
  check_mpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.data(), counts_.data(),
                           starts_.data(), MPI_DOUBLE, comm_->get()));
}

ContiguousType::ContiguousType(int count, MPI_Datatype base) {
  check_mpi(MPI_Type_contiguous(count, base, &type_));
  check_mpi(MPI_Type_commit(&type_));
}

}  // namespace hsde
