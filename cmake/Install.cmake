# The program with its report, and the library as the package hsde (docs/install.md).
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(hsde_cli PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
# The program finds share/hsde from bin/, so neither may move alone.
install(TARGETS hsde_cli DESTINATION bin)
install(DIRECTORY python/hsde/drawing DESTINATION share/hsde PATTERN __pycache__ EXCLUDE)
if(HSDE_BUILD_PYTHON)  # where Debian's Python looks, under /usr
  install(DIRECTORY python/hsde DESTINATION lib/python3/dist-packages PATTERN __pycache__ EXCLUDE)
  install(TARGETS hsde_python DESTINATION lib/python3/dist-packages/hsde)
endif()
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md LICENSE CITATION.cff TYPE DOC)

# The library is static. It must be linked with the very PETSc and HDF5 that it was compiled for,
# so the package names their files, where a new search might find a serial HDF5.
foreach(library IN LISTS
    SLEPC_LINK_LIBRARIES PETSC_LINK_LIBRARIES HDF5_HL_LIBRARIES HDF5_LIBRARIES CSV_LIBRARY)
  target_link_libraries(hsde PRIVATE $<INSTALL_INTERFACE:${library}>)
endforeach()
target_link_libraries(hsde PRIVATE
  $<INSTALL_INTERFACE:fmt::fmt> $<INSTALL_INTERFACE:tomlplusplus::tomlplusplus>)
install(TARGETS hsde EXPORT hsde INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hsde)
install(EXPORT hsde NAMESPACE hsde:: FILE hsdeTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hsdeConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/hsdeConfig.cmake ${PROJECT_BINARY_DIR}/hsdeConfigVersion.cmake
  DESTINATION ${package_folder})
