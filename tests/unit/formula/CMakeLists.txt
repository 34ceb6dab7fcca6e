hsde_unit_test(formula formula_test.cpp)
