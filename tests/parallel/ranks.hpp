#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/fail.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// A test on all ranks, with a new folder that they share.
class RanksTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "hsde-test-XXXXXX";
    world.on_root([&] {
      if (mkdtemp(name.data()) == nullptr) fail(Failure::io, "Cannot create {}", name);
    });
    world.broadcast(name);
    folder = name;
  }

  void TearDown() override {
    check_mpi(MPI_Barrier(world.get()));
    world.on_root([&] { std::filesystem::remove_all(folder); });
  }

  /// Runs `work(comm)` on the last `count` ranks, so that its root need not be the world's.
  template <class Work>
  void on_ranks(int count, Work work) const {
    const bool chosen = world.rank() >= world.size() - count;
    MPI_Comm part = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split(world.get(), chosen ? 0 : MPI_UNDEFINED, 0, &part));
    if (chosen) {
      work(part);
      check_mpi(MPI_Comm_free(&part));
    }
    check_mpi(MPI_Barrier(world.get()));
  }

  Communicator world{MPI_COMM_WORLD};
  std::filesystem::path folder;
};

/// The message of the Error of kind `failure` that `work` must throw.
template <class Work>
std::string message_of(Failure failure, Work work) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.failure(), failure) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "Nothing was thrown";
  return {};
}

}  // namespace hsde
