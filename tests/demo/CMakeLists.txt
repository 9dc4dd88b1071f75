# One case for each driver that was built.
get_property(drivers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
if(NOT drivers OR NOT TARGET orders OR NOT TARGET ferry_cli)
  return()
endif()

set(brokers ${drivers})
list(REMOVE_ITEM brokers sqlite)
ferry_add_test(demo SOURCES demo_test.cpp BROKERS ${brokers} TIMEOUT 600)
add_dependencies(test_demo ferry_cli orders)

list(JOIN drivers "\",\"" names)
target_compile_definitions(test_demo PRIVATE
  FERRY_DRIVER_NAMES="${names}"
  FERRY_DEMO_SCRIPT="${PROJECT_SOURCE_DIR}/examples/orders/demo.sh"
  FERRY_BIN_DIR="$<TARGET_FILE_DIR:orders>")
