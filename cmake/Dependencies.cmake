set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PETSC REQUIRED IMPORTED_TARGET PETSc>=3.18)
pkg_check_modules(SLEPC REQUIRED IMPORTED_TARGET SLEPc>=3.18)

# PETSc may bring a parallel HDF5 with it, and a program must not hold two.
set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} is serial. Set HDF5_ROOT to a parallel one.")
endif()

# Eigen 5 is not compatible with a request for 3.4.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Eigen is ${Eigen3_VERSION}. Put 3.4 or later on CMAKE_PREFIX_PATH.")
endif()
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp REQUIRED)  # Debian's CMake target is broken
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(date REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
# The C library has iconv. But where GNU's is installed, its header comes first, and needs it.
find_library(ICONV_LIBRARY iconv)

# Each of these reads one kind of file, which a build without it refuses. Debian's netcdf_mpi uses
# the parallel HDF5. Its matio brings the serial one, which versioned symbols keep apart.
find_path(NETCDF_INCLUDE_DIR netcdf.h PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/netcdf/mpi/include)
find_library(NETCDF_LIBRARY NAMES netcdf_mpi netcdf NAMES_PER_DIR)
find_path(MATIO_INCLUDE_DIR matio.h)
find_library(MATIO_LIBRARY matio)

# Of the program, only `hsde report` needs Python. Debian's python3-* packages serve /usr/bin/python3, which need
# not be the first on PATH.
function(can_draw_report result python)
  execute_process(COMMAND ${python} -B ${PROJECT_SOURCE_DIR}/python/hsde/drawing/__main__.py
    RESULT_VARIABLE code OUTPUT_QUIET ERROR_QUIET)
  if(NOT code EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(HSDE_REPORT_PYTHON python3 HINTS /usr/bin VALIDATOR can_draw_report
  DOC "The Python of `hsde report`; if none is found, python3 on PATH")
