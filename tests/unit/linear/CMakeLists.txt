file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
hsde_unit_test(linear ${sources})
