# What everything compiled against src/ shares. The instruction set fixes the width of a Pack and
# Eigen's alignment; neither appears in include/, so users of the library need none of this.
add_library(hsde_internal INTERFACE)
target_include_directories(hsde_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(hsde_internal SYSTEM INTERFACE
  ${XSIMD_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR} ${CSV_INCLUDE_DIR})
target_link_libraries(hsde_internal INTERFACE
  PkgConfig::PETSC ${HDF5_HL_LIBRARIES} HDF5::HDF5 Eigen3::Eigen fmt::fmt
  tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json date::date ${CSV_LIBRARY})
target_compile_options(hsde_internal INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${HSDE_WERROR}>:-Werror>
  -fno-math-errno -ffp-contract=fast -fopenmp-simd -fno-semantic-interposition)

# Under its own name, our Eigen would be merged at link time with that of a user, whose alignment
# may differ.
target_compile_definitions(hsde_internal INTERFACE Eigen=HsdeEigen)

if(HSDE_ARCH)
  target_compile_options(hsde_internal INTERFACE -march=${HSDE_ARCH})
endif()
if(HSDE_SANITIZE)
  target_compile_options(hsde_internal INTERFACE
    -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  target_link_options(hsde_internal INTERFACE -fsanitize=address,undefined)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  # Loops over the lanes of a Pack should become one instruction, not two.
  target_compile_options(hsde_internal INTERFACE -mprefer-vector-width=512)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely inside its own AVX-512 headers and std::string.
  target_compile_options(hsde_internal INTERFACE
    -Wno-maybe-uninitialized -Wno-uninitialized -Wno-restrict)
endif()
