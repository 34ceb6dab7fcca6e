add_executable(test_parallel
  communicator_test.cpp fit_test.cpp hdf5_test.cpp linear_test.cpp main.cpp minibatch_test.cpp)
target_link_libraries(test_parallel PRIVATE hsde_testing)

foreach(ranks 1 2 3)
  add_test(NAME parallel.${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_parallel>)
  set_tests_properties(parallel.${ranks} PROPERTIES PROCESSORS ${ranks} TIMEOUT 600)
endforeach()
