get_property(built GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
set(drivers memory ${built})
list(LENGTH drivers count)
list(JOIN drivers " " names)
set(servers ${built})
list(REMOVE_ITEM servers sqlite)

add_library(ferry_soak_rig STATIC site.cpp trend.cpp usage.cpp)
ferry_configure_target(ferry_soak_rig)
target_link_libraries(ferry_soak_rig PUBLIC ferry_rig)
target_compile_definitions(ferry_soak_rig PRIVATE BUILT_DRIVERS="${names}")

add_executable(soak_worker worker.cpp)
ferry_configure_target(soak_worker)
target_link_libraries(soak_worker PRIVATE ferry::ferry)

add_executable(soak main.cpp run.cpp)
ferry_configure_target(soak)
target_link_libraries(soak PRIVATE ferry_soak_rig)
target_compile_definitions(soak PRIVATE WORKER="$<TARGET_FILE:soak_worker>")
add_dependencies(soak soak_worker)

ferry_add_test(start_stop SANITIZE BROKERS ${servers} SHARDS ${count}
  SOURCES c11_threads.cpp start_stop_test.cpp tsan_suppressions.cpp
  LIBRARIES ferry_soak_rig ferry::ferry)

# Each suite has a case for every driver, so one shard gets all of a driver's cases, and no case
# finds its broker frozen by another.
ferry_add_test(footprint BROKERS ${servers} SHARDS ${count}
  SOURCES back_pressure_test.cpp backlog_test.cpp soak_test.cpp
  LIBRARIES ferry_soak_rig ferry::ferry)
target_compile_definitions(test_footprint PRIVATE SOAK="$<TARGET_FILE:soak>")
add_dependencies(test_footprint soak)
