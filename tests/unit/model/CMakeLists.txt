hsde_unit_test(model
  drift_test.cpp gaussian_process_test.cpp inputs_test.cpp likelihood_test.cpp parts_test.cpp polynomial_test.cpp
  weight_prior_test.cpp)
target_link_libraries(test_model PRIVATE hsde_test_support)
set_source_files_properties(parts_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
