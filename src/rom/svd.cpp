#include "rom/svd.hpp"

#include <slepcsvd.h>

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "parallel/distributed_vector.hpp"
#include "parallel/petsc.hpp"

namespace hsde {
namespace {

constexpr double tolerance = 1e-13;   // of a residual, over the norm of the matrix
constexpr double negligible = 1e-11;  // a singular value, over the norm of the snapshots
constexpr Index first_block = 16;

/// SLEPc, on top of the running PETSc, unless the caller has started it.
class SlepcSession {
 public:
  SlepcSession() {
    check_petsc(SlepcInitialized(&was_running_));
    if (was_running_ == PETSC_FALSE) check_petsc(SlepcInitializeNoArguments());
  }
  SlepcSession(const SlepcSession&) = delete;
  SlepcSession& operator=(const SlepcSession&) = delete;
  ~SlepcSession() {
    if (was_running_ == PETSC_FALSE) static_cast<void>(SlepcFinalize());
  }

 private:
  PetscBool was_running_ = PETSC_FALSE;
};

struct Mode {
  double singular_value = 0;
  Vector shape, coefficients;
};

/// Up to `count` leading modes, without their coefficients. `norm` is that of the training frames.
std::vector<Mode> solve(const Communicator& comm, Matrix& snapshots, Range training, Index count,
                        double norm) {
  // The frames, one after another, are the columns of PETSc's column-major matrix: nothing is
  // copied.
  PetscHandle<Mat, MatDestroy> matrix;
  check_petsc(MatCreateDense(comm.get(), static_cast<PetscInt>(snapshots.cols()), PETSC_DECIDE,
                             PETSC_DETERMINE, static_cast<PetscInt>(training.size()),
                             snapshots.data() + training.begin * snapshots.cols(), matrix.out()));
  check_petsc(MatAssemblyBegin(matrix.get(), MAT_FINAL_ASSEMBLY));
  check_petsc(MatAssemblyEnd(matrix.get(), MAT_FINAL_ASSEMBLY));

  PetscHandle<SVD, SVDDestroy> svd;
  check_petsc(SVDCreate(comm.get(), svd.out()));
  check_petsc(SVDSetOperators(svd.get(), matrix.get(), nullptr));
  check_petsc(SVDSetType(svd.get(), SVDTRLANCZOS));
  check_petsc(SVDSetImplicitTranspose(svd.get(), PETSC_TRUE));
  check_petsc(
      SVDSetDimensions(svd.get(), static_cast<PetscInt>(count), PETSC_DEFAULT, PETSC_DEFAULT));
  check_petsc(SVDSetConvergenceTest(svd.get(), SVD_CONV_ABS));
  check_petsc(SVDSetTolerances(svd.get(), tolerance * norm, 1000));
  check_petsc(SVDSetFromOptions(svd.get()));
  check_petsc(SVDSolve(svd.get()));

  PetscInt converged = 0;
  check_petsc(SVDGetConverged(svd.get(), &converged));
  if (converged == 0) {
    fail(Failure::numerical, "The SVD did not converge. Give SLEPc more room: -- -svd_ncv 200.");
  }
  const DistributedVector left(comm, snapshots.cols());
  std::vector<Mode> modes(std::min<Index>(converged, count));
  for (PetscInt n = 0; n < std::ssize(modes); ++n) {
    check_petsc(SVDGetSingularTriplet(svd.get(), n, &modes[n].singular_value, left.get(), nullptr));
    const Entries entries = left.entries();
    modes[n].shape = Eigen::Map<const Vector>(entries.data(), snapshots.cols());
  }
  return modes;
}

/// Finds the mode's coefficients, and takes its part out of the snapshots. The sign is one that
/// rounding does not change, as in principal_axes.
void deflate(const Communicator& comm, Matrix& snapshots, Range training, Mode& mode) {
  mode.coefficients = snapshots * mode.shape;
  comm.reduce(entries_of(mode.coefficients));
  snapshots.noalias() -= mode.coefficients * mode.shape.transpose();
  const auto trained = mode.coefficients.segment(training.begin, training.size());
  const double large = 0.613 * trained.cwiseAbs().maxCoeff();
  if (*std::find_if(trained.begin(), trained.end(),
                    [&](double value) { return std::abs(value) >= large; }) < 0) {
    mode.shape = -mode.shape;
    mode.coefficients = -mode.coefficients;
  }
}

/// How many of the sorted `modes` the truncation keeps; none if they are too few.
std::optional<Index> kept_of(const std::vector<Mode>& modes, const Truncation& truncation,
                             double total_energy) {
  double energy = 0;
  for (Index n = 1; n <= std::ssize(modes); ++n) {
    energy += std::pow(modes[n - 1].singular_value, 2);
    if (truncation.modes ? n == *truncation.modes : energy >= truncation.energy * total_energy) {
      return n;
    }
  }
  return {};
}

}  // namespace

// Modes are found in blocks, and taken out. Lanczos' method can miss one of two equal singular
// values, which a travelling wave has; so it ends only when what is left has no larger one.
Decomposition decompose(const Communicator& comm, Matrix& snapshots, Range training,
                        const Truncation& truncation) {
  const SlepcSession slepc;
  const auto remaining_norm = [&] {
    return std::sqrt(comm.sum(snapshots.middleRows(training.begin, training.size()).squaredNorm()));
  };
  const double total_norm = remaining_norm();
  const double total_energy = total_norm * total_norm;
  const Index most = std::min(comm.sum(snapshots.cols()), training.size());
  std::vector<Mode> found;
  std::optional<Index> kept;
  for (double norm = total_norm; norm > negligible * total_norm && std::ssize(found) < most;
       norm = remaining_norm()) {
    const Index count = std::ssize(found);
    const Index wanted = kept               ? 1
                         : truncation.modes ? *truncation.modes - count
                                            : std::max(first_block, count / 2);
    const double least = kept ? found[*kept - 1].singular_value * (1 + 1e-10) : 0;
    for (Mode& mode : solve(comm, snapshots, training, std::min(wanted, most - count), norm)) {
      if (mode.singular_value <= std::max(least, negligible * total_norm)) break;
      deflate(comm, snapshots, training, mode);
      found.push_back(std::move(mode));
    }
    if (std::ssize(found) == count) break;
    std::ranges::stable_sort(found, std::greater{}, &Mode::singular_value);
    kept = kept_of(found, truncation, total_energy);
  }

  const Index count = kept.value_or(std::ssize(found));
  for (const Mode& dropped : std::span(found).subspan(count))
    snapshots.noalias() += dropped.coefficients * dropped.shape.transpose();
  Decomposition result{
      {}, Matrix(count, snapshots.cols()), Matrix(count, snapshots.rows()), total_energy};
  for (Index n = 0; n < count; ++n) {
    result.singular_values.push_back(found[n].singular_value);
    result.modes.row(n) = found[n].shape;
    result.coefficients.row(n) = found[n].coefficients;
  }
  return result;
}

}  // namespace hsde
