#pragma once

#include <stdexcept>
#include <string>

namespace hsde {

/// Why a call failed. The values are the program's exit codes.
enum class Failure { input = 2, numerical = 3, io = 4 };

/// Every failure that hsde foresees. The message names the cause and the remedy.
///
/// A collective call throws the same Error on all its ranks, so they can carry on together.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message)
      : std::runtime_error(message), failure_(failure) {}

  [[nodiscard]] Failure failure() const noexcept { return failure_; }

 private:
  Failure failure_;
};

/// A failure inside MPI, PETSc or HDF5, which the other ranks may not have seen. They may be
/// waiting for this one: the only safe answer is MPI_Abort.
class RankError : public Error {
 public:
  using Error::Error;
};

}  // namespace hsde
