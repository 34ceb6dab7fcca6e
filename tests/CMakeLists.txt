find_package(GTest REQUIRED)

add_library(hsde_testing INTERFACE)
target_include_directories(hsde_testing INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hsde_testing INTERFACE hsde::hsde hsde_internal GTest::gtest)
target_compile_definitions(hsde_testing INTERFACE HSDE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(hsde_testing INTERFACE -O1)

# As in src/, files are compiled together.
set(CMAKE_UNITY_BUILD ON)

add_custom_target(unit_tests)

# One executable, and one CTest entry, for the tests of a folder of src/. None starts MPI.
function(hsde_unit_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE hsde_testing GTest::gtest_main)
  add_test(NAME unit.${name} COMMAND test_${name})
  add_dependencies(unit_tests test_${name})
endfunction()

add_subdirectory(unit/data)
add_subdirectory(unit/deck)
add_subdirectory(unit/synthetic)
add_subdirectory(unit/support)
add_subdirectory(unit/linalg)
add_subdirectory(unit/formula)
add_subdirectory(unit/model)
add_subdirectory(unit/helmholtz)
add_subdirectory(unit/posterior)
add_subdirectory(unit/objective)
add_subdirectory(unit/linear)
add_subdirectory(unit/filter)
add_subdirectory(unit/inference)
add_subdirectory(unit/analysis)
add_subdirectory(parallel)
add_subdirectory(cli)
add_subdirectory(validation)
add_subdirectory(../inputs/own_drift own_drift)
