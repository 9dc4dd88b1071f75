ferry_add_test(memory_conformance SOURCES conformance_test.cpp LIBRARIES ferry::conformance SANITIZE)
