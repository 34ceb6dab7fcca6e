add_executable(hsde_cli
  arguments.cpp commands.cpp console.cpp drawing.cpp main.cpp)
set_target_properties(hsde_cli PROPERTIES OUTPUT_NAME hsde)
target_link_libraries(hsde_cli PRIVATE hsde::hsde hsde_internal CLI11::CLI11)
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(drawing.cpp PROPERTIES COMPILE_DEFINITIONS
  "HSDE_REPORT_PYTHON=\"$<IF:$<BOOL:${HSDE_REPORT_PYTHON}>,${HSDE_REPORT_PYTHON},python3>\"")
