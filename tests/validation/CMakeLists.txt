add_executable(hsde_estimators estimators.cpp)
target_link_libraries(hsde_estimators PRIVATE hsde::hsde hsde_internal)

add_executable(hsde_epidemic epidemic.cpp)
target_include_directories(hsde_epidemic PRIVATE ..)
target_link_libraries(hsde_epidemic PRIVATE hsde::hsde)

add_executable(hsde_wake wake.cpp)
target_link_libraries(hsde_wake PRIVATE hsde_internal)
