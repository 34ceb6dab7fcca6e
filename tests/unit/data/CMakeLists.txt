hsde_unit_test(data
  columns_test.cpp events_test.cpp foam_test.cpp inputs_test.cpp long_table_test.cpp
  mutation_test.cpp saved_files_test.cpp table_test.cpp timeline_test.cpp)
