add_library(hsde STATIC)
add_library(hsde::hsde ALIAS hsde)
target_compile_features(hsde PUBLIC cxx_std_20)
set_target_properties(hsde PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(hsde PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(hsde PUBLIC MPI::MPI_CXX
  PRIVATE $<BUILD_INTERFACE:hsde_internal> $<BUILD_INTERFACE:PkgConfig::SLEPC>)

# docs/architecture.md gives the order of the folders.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(cli|python)/")
target_sources(hsde PRIVATE ${sources})

# Most of a file's time to compile goes into the templates of Eigen and fmt, so up to eight files of
# a folder make one unit. The names that are local to a file must thus differ within a folder.
set_target_properties(hsde PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" folder ${folder})
  list(LENGTH files_of_${folder} earlier)
  list(APPEND files_of_${folder} ${source})
  math(EXPR unit "${earlier} / 8")
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${unit})
endforeach()

set_source_files_properties(store/versions.cpp PROPERTIES COMPILE_DEFINITIONS
  "HSDE_VERSION=\"${PROJECT_VERSION}\";HSDE_BUILD=\"${CMAKE_BUILD_TYPE}, -march=${HSDE_ARCH}\"")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC vectorises the reversal of an int's digits in date.h, then warns of the dead wide path.
  set_source_files_properties(data/dates.cpp PROPERTIES COMPILE_OPTIONS -Wno-stringop-overflow)
  # It warns of a local class in a lambda, unless that is in the main file of its unit.
  set_source_files_properties(linear/distributed_likelihood.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON)
endif()

if(ICONV_LIBRARY)
  target_link_libraries(hsde PRIVATE ${ICONV_LIBRARY})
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
if(HSDE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# The program looks in ../share/hsde, here as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/hsde)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/hsde/drawing ${PROJECT_BINARY_DIR}/share/hsde/drawing SYMBOLIC)
