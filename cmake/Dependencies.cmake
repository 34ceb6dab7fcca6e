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

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp REQUIRED)  # Debian's CMake target is broken
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(date REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

# Only `hsde report` needs Python. Debian's python3-* packages serve /usr/bin/python3, which need
# not be the first on PATH.
function(can_draw_report result python)
  execute_process(COMMAND ${python} -B ${PROJECT_SOURCE_DIR}/src/report/python/draw_report.py
    RESULT_VARIABLE code OUTPUT_QUIET ERROR_QUIET)
  if(NOT code EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(HSDE_REPORT_PYTHON python3 HINTS /usr/bin VALIDATOR can_draw_report
  DOC "The Python of `hsde report`; if none is found, python3 on PATH")
