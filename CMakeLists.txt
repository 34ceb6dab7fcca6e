cmake_minimum_required(VERSION 3.25)
project(hsde VERSION 0.1.0
  DESCRIPTION "Learns a stochastic differential equation from time series"
  LANGUAGES C CXX)  # FindHDF5 needs C

set(HSDE_ARCH native CACHE STRING "The -march of the compute nodes; empty for a portable build")
option(HSDE_BUILD_TESTS "Build the tests and the benchmark" ON)
option(HSDE_BUILD_PYTHON "Build the Python package" OFF)
option(HSDE_WITH_NETCDF "Read netCDF files, if the library is found" ON)
option(HSDE_WITH_MATIO "Read MATLAB files, if matio is found" ON)
option(HSDE_WERROR "Treat warnings as errors" OFF)
option(HSDE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/CompileOptions.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)
include(cmake/Package.cmake)
if(HSDE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
