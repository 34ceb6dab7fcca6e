#include "parallel/distributed_vector.hpp"

#include <petscvec.h>

#include <algorithm>
#include <limits>

namespace hsde {

Index max_vector_size() {
  return std::numeric_limits<PetscInt>::max();
}

void destroy_vec(Vec* vec) {
  static_cast<void>(VecDestroy(vec));
}

namespace {

/// TAO locks its iterate while it asks for the loss, and PETSc then lends it only for reading.
bool is_locked([[maybe_unused]] Vec vec) {
  PetscInt locks = 0;
  static_cast<void>(VecLockGet(vec, &locks));
  return locks > 0;
}

}  // namespace

Entries::Entries(Vec vec) : vec_(vec) {
  check_petsc(VecGhostGetLocalForm(vec, &local_form_));
  Vec lender = local_form_ != nullptr ? local_form_ : vec;
  PetscInt count = 0;
  double* first = nullptr;
  check_petsc(VecGetLocalSize(lender, &count));
  check_petsc(is_locked(lender) ? VecGetArrayRead(lender, const_cast<const double**>(&first))
                                : VecGetArray(lender, &first));
  static_cast<std::span<double>&>(*this) = {first, static_cast<std::size_t>(count)};
}

Entries::~Entries() {
  double* first = data();
  Vec lender = local_form_ != nullptr ? local_form_ : vec_;
  static_cast<void>(is_locked(lender)
                        ? VecRestoreArrayRead(lender, const_cast<const double**>(&first))
                        : VecRestoreArray(lender, &first));
  static_cast<void>(VecGhostRestoreLocalForm(vec_, &local_form_));
}

DistributedVector::DistributedVector(const Communicator& comm, Index owned_entries)
    : owned_(comm.place(owned_entries)) {
  check_petsc(
      VecCreateMPI(comm.get(), static_cast<PetscInt>(owned_entries), PETSC_DETERMINE, vec_.out()));
}

DistributedVector::DistributedVector(const Communicator& comm, Index owned_blocks, Index block_size,
                                     bool ghost)
    : owned_(comm.place(owned_blocks * block_size)) {
  const auto next_block = static_cast<PetscInt>(owned_.end / block_size);
  check_petsc(VecCreateGhostBlock(comm.get(), static_cast<PetscInt>(block_size),
                                  static_cast<PetscInt>(owned_.size()), PETSC_DETERMINE,
                                  ghost ? 1 : 0, &next_block, vec_.out()));
}

void DistributedVector::clear() {
  const Entries all = entries();
  std::fill(all.begin(), all.end(), 0);
}

void DistributedVector::update_ghosts() {
  check_petsc(VecGhostUpdateBegin(get(), INSERT_VALUES, SCATTER_FORWARD));
  check_petsc(VecGhostUpdateEnd(get(), INSERT_VALUES, SCATTER_FORWARD));
}

void DistributedVector::begin_adding_ghosts() {
  check_petsc(VecGhostUpdateBegin(get(), ADD_VALUES, SCATTER_REVERSE));
}

void DistributedVector::end_adding_ghosts() {
  check_petsc(VecGhostUpdateEnd(get(), ADD_VALUES, SCATTER_REVERSE));
  const Entries all = entries();
  std::fill(all.begin() + owned_.size(), all.end(), 0);
}

}  // namespace hsde
