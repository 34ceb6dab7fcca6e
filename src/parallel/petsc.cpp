#include "parallel/petsc.hpp"

#include <fmt/format.h>
#include <petscsys.h>

#include <type_traits>

#include "hsde/error.hpp"
#include "hsde/runtime.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

static_assert(std::is_same_v<PetscScalar, double>, "hsde needs a real, double-precision PETSc");

void check_petsc(int code) {
  if (code == 0) return;
  const bool bad_option = code == PETSC_ERR_ARG_UNKNOWN_TYPE || code == PETSC_ERR_ARG_WRONG ||
                          code == PETSC_ERR_ARG_OUTOFRANGE || code == PETSC_ERR_USER ||
                          code == PETSC_ERR_FILE_OPEN || code == PETSC_ERR_SUP;
  const char* kind = nullptr;
  std::conditional_t<PETSC_VERSION_GE(3, 25, 0), const char*, char*> detail = nullptr;
  static_cast<void>(PetscErrorMessage(static_cast<PetscErrorCode>(code), &kind, &detail));
  const char* cause = detail != nullptr && *detail != '\0' ? detail : kind;
  throw RankError(bad_option ? Failure::input : Failure::io,
                  fmt::format("PETSc failed: {}.{}", cause != nullptr ? cause : "no cause given",
                              bad_option ? " Check the options after --, and PETSC_OPTIONS." : ""));
}

void check_petsc_ended() {
  PetscBool ended = PETSC_FALSE;
  check_petsc(PetscFinalized(&ended));
  if (ended == PETSC_FALSE) check_petsc(PETSC_ERR_USER);
}

Runtime::Runtime(MPI_Comm comm, const std::vector<std::string>& petsc_options)
    : words_{"hsde", "-skip_petscrc", "-no_signal_handler"} {
  int mpi_started = 0;
  check_mpi(MPI_Initialized(&mpi_started));
  if (mpi_started == 0) {
    check_mpi(MPI_Init(nullptr, nullptr));
    owns_mpi_ = true;
  }

  PetscBool petsc_started = PETSC_FALSE;
  check_petsc(PetscInitialized(&petsc_started));
  if (petsc_started == PETSC_TRUE) return;

  // PETSc keeps the pointers until it ends.
  words_.insert(words_.end(), petsc_options.begin(), petsc_options.end());
  for (std::string& word : words_) arguments_.push_back(word.data());
  int count = static_cast<int>(arguments_.size());
  arguments_.push_back(nullptr);
  char** arguments = arguments_.data();
  PETSC_COMM_WORLD = comm;
  // First, or every rank would print a traceback for a bad option.
  check_petsc(PetscPushErrorHandler(PetscReturnErrorHandler, nullptr));
  check_petsc(PetscInitialize(&count, &arguments, nullptr, nullptr));
  owns_petsc_ = true;
}

Runtime::~Runtime() {
  // After a failure the other ranks may be waiting within PETSc, and MPI_Finalize would hang.
  if (owns_petsc_ && PetscFinalize() != 0) return;
  if (owns_mpi_) MPI_Finalize();
}

}  // namespace hsde
