#include "store/versions.hpp"

#include <fmt/format.h>
#include <hdf5.h>
#include <petscversion.h>
#include <slepcversion.h>

#include <Eigen/Core>
#include <array>
#include <xsimd/xsimd.hpp>

#include "base/pack.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

std::vector<std::pair<std::string, std::string>> versions() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length));
  const std::string mpi = text.data();
  const auto dotted = [](int a, int b, int c) { return fmt::format("{}.{}.{}", a, b, c); };
  return {
      {"hsde", HSDE_VERSION},
      {"build", fmt::format("{}, {}-bit SIMD", HSDE_BUILD, 8 * pack_bytes)},
      {"instructions", xsimd::default_arch::name()},
      {"compiler", __VERSION__},
      {"mpi", mpi.substr(0, mpi.find_first_of(",\n"))},
      {"petsc", dotted(PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR)},
      {"slepc", dotted(SLEPC_VERSION_MAJOR, SLEPC_VERSION_MINOR, SLEPC_VERSION_SUBMINOR)},
      {"hdf5", dotted(H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE)},
      {"eigen", dotted(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION)},
  };
}

}  // namespace hsde
