ferry_add_test(memory_conformance SANITIZE
  SOURCES broker_test.cpp conformance_test.cpp
  LIBRARIES ferry::conformance ferry::testing)
