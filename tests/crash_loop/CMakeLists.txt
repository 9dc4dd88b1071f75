get_property(drivers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
if(NOT drivers)
  return()
endif()

add_executable(crash_loop_worker worker.cpp)
ferry_configure_target(crash_loop_worker)
target_link_libraries(crash_loop_worker PRIVATE ferry::ferry)

add_executable(copying_worker copying_worker.cpp)
ferry_configure_target(copying_worker)
target_include_directories(copying_worker PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(copying_worker PRIVATE ferry::ferry)

set(servers ${drivers})
list(REMOVE_ITEM servers sqlite)
ferry_add_test(crash_loop BROKERS ${servers} SHARDS 14
  SOURCES crash_loop_test.cpp
  LIBRARIES ferry::ferry)
add_dependencies(test_crash_loop crash_loop_worker copying_worker)
list(JOIN drivers " " names)
target_compile_definitions(test_crash_loop PRIVATE
  BUILT_DRIVERS="${names}" WORKER="$<TARGET_FILE:crash_loop_worker>"
  COPYING_WORKER="$<TARGET_FILE:copying_worker>")
