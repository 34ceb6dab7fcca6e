if(HSDE_REPORT_PYTHON AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${HSDE_REPORT_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED)

Python_add_library(hsde_python MODULE WITH_SOABI module.cpp)
target_link_libraries(hsde_python PRIVATE hsde::hsde hsde_internal pybind11::headers)
target_compile_options(hsde_python PRIVATE -O1)
target_compile_definitions(hsde_python PRIVATE HSDE_VERSION="${PROJECT_VERSION}")
target_link_options(hsde_python PRIVATE LINKER:--exclude-libs,ALL)

# The package can be imported from python/ in the build folder.
set(package ${PROJECT_BINARY_DIR}/python/hsde)
set_target_properties(hsde_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/hsde
  ${PROJECT_SOURCE_DIR}/python/hsde/*.py*)
foreach(entry IN LISTS entries ITEMS drawing)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/hsde/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
