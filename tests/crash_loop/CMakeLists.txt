get_property(drivers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
if(NOT drivers)
  return()
endif()

add_executable(crash_loop_worker worker.cpp)
ferry_configure_target(crash_loop_worker)
target_link_libraries(crash_loop_worker PRIVATE ferry::ferry)

set(servers ${drivers})
list(REMOVE_ITEM servers sqlite)
ferry_add_test(crash_loop BROKERS ${servers} SHARDS 14
  SOURCES crash_loop_test.cpp
  LIBRARIES ferry::ferry)
add_dependencies(test_crash_loop crash_loop_worker)
list(JOIN drivers " " names)
target_compile_definitions(test_crash_loop PRIVATE
  BUILT_DRIVERS="${names}" WORKER="$<TARGET_FILE:crash_loop_worker>")
