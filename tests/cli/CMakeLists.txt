# Debian's python3-* packages serve /usr/bin/python3, which need not be the first on PATH.
function(has_test_modules result python)
  execute_process(COMMAND ${python} -c "import h5netcdf, h5py, numpy, pytest, scipy, xarray"
    RESULT_VARIABLE code ERROR_QUIET)
  if(NOT code EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(HSDE_PYTHON python3 VALIDATOR has_test_modules REQUIRED)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
if(NOT HSDE_BUILD_PYTHON)
  list(FILTER files EXCLUDE REGEX "test_python")
endif()
foreach(file IN LISTS files)
  cmake_path(GET file STEM stem)
  string(REPLACE "test_" "cli." name ${stem})
  add_test(NAME ${name} COMMAND ${HSDE_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT HSDE_PROGRAM=$<TARGET_FILE:hsde_cli> PROCESSORS 2 TIMEOUT 1200)
endforeach()
