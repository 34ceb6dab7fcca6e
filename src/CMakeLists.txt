add_library(hsde STATIC)
add_library(hsde::hsde ALIAS hsde)
target_compile_features(hsde PUBLIC cxx_std_20)
target_include_directories(hsde PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(hsde PUBLIC MPI::MPI_CXX
  PRIVATE $<BUILD_INTERFACE:hsde_internal> $<BUILD_INTERFACE:PkgConfig::SLEPC>)

# docs/architecture.md gives the order of the folders.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^cli/")
target_sources(hsde PRIVATE ${sources})

set_source_files_properties(store/versions.cpp PROPERTIES COMPILE_DEFINITIONS
  "HSDE_VERSION=\"${PROJECT_VERSION}\";HSDE_BUILD=\"${CMAKE_BUILD_TYPE}, -march=${HSDE_ARCH}\"")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC vectorises the reversal of an int's digits in date.h, then warns of the dead wide path.
  set_source_files_properties(data/dates.cpp PROPERTIES COMPILE_OPTIONS -Wno-stringop-overflow)
endif()

foreach(name netcdf matio)
  string(TOUPPER ${name} NAME)
  if(HSDE_WITH_${NAME} AND ${NAME}_LIBRARY AND ${NAME}_INCLUDE_DIR)
    target_link_libraries(hsde PRIVATE ${${NAME}_LIBRARY})
    set_source_files_properties(readers/arrays/${name}_file.cpp PROPERTIES
      COMPILE_DEFINITIONS HSDE_WITH_${NAME} COMPILE_OPTIONS -I${${NAME}_INCLUDE_DIR})
  else()
    message(STATUS "Building without ${name}: its files will be refused")
  endif()
endforeach()

add_subdirectory(cli)

# The program looks in ../share/hsde, here as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/report/python ${PROJECT_BINARY_DIR}/share/hsde SYMBOLIC)
