ferry_add_test(bindings_file SOURCES file_test.cpp LIBRARIES ferry::bindings ferry::testing)
