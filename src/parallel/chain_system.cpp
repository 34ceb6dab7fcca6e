#include "parallel/chain_system.hpp"

#include <petscksp.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace hsde {

void destroy_mat(Mat* mat) {
  static_cast<void>(MatDestroy(mat));
}

void destroy_ksp(KSP* ksp) {
  static_cast<void>(KSPDestroy(ksp));
}

ChainSystem::ChainSystem(const Communicator& comm, Index owned_blocks, Index block_size, bool ghost)
    : solution(comm, owned_blocks, block_size, ghost),
      size_(block_size),
      first_block_(solution.owned().begin / block_size),
      right_(comm, owned_blocks, block_size, ghost) {
  const auto rows = static_cast<PetscInt>(owned_blocks * block_size);
  const auto inside = static_cast<PetscInt>(std::min<Index>(owned_blocks, 3));
  check_petsc(MatCreateBAIJ(comm.get(), static_cast<PetscInt>(block_size), rows, rows,
                            PETSC_DETERMINE, PETSC_DETERMINE, inside, nullptr, 2, nullptr,
                            matrix_.out()));
  check_petsc(KSPCreate(comm.get(), solver_.out()));
  check_petsc(KSPSetType(solver_.get(), KSPCG));  // with PETSc's default, block Jacobi and ILU(0)
  check_petsc(KSPSetNormType(solver_.get(), KSP_NORM_NATURAL));
  check_petsc(KSPSetTolerances(solver_.get(), 1e-12, PETSC_DEFAULT, PETSC_DEFAULT, 1000));
}

void ChainSystem::add_link(Index block, std::span<const double> matrix,
                           std::span<const double> right) {
  const auto first = static_cast<PetscInt>(first_block_ + block);
  const std::array<PetscInt, 2> pair{first, first + 1};
  check_petsc(MatSetValuesBlocked(matrix_.get(), 2, pair.data(), 2, pair.data(), matrix.data(),
                                  ADD_VALUES));
  const Entries sums = right_.entries();
  for (Index i = 0; i < 2 * size_; ++i) sums[block * size_ + i] += right[i];
}

void ChainSystem::solve() {
  right_.begin_adding_ghosts();
  right_.end_adding_ghosts();
  check_petsc(MatAssemblyBegin(matrix_.get(), MAT_FINAL_ASSEMBLY));
  check_petsc(MatAssemblyEnd(matrix_.get(), MAT_FINAL_ASSEMBLY));
  check_petsc(KSPSetOperators(solver_.get(), matrix_.get(), matrix_.get()));
  check_petsc(KSPSolve(solver_.get(), right_.get(), solution.get()));
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  check_petsc(KSPGetConvergedReason(solver_.get(), &reason));
  if (reason < 0 && reason != KSP_DIVERGED_ITS) std::ranges::fill(solution.entries(), NAN);
  check_petsc(MatZeroEntries(matrix_.get()));
  right_.clear();
  solution.update_ghosts();
}

}  // namespace hsde
