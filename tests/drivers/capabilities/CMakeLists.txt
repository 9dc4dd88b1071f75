get_property(drivers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
list(JOIN drivers " " drivers)

ferry_add_test(capabilities SOURCES table_test.cpp LIBRARIES ferry::ferry)
target_compile_definitions(test_capabilities PRIVATE
  MANUAL="${PROJECT_SOURCE_DIR}/docs/drivers/README.md" BUILT_DRIVERS="memory ${drivers}")
