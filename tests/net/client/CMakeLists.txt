find_package(spdlog REQUIRED)

add_library(ferry_client_support STATIC support.cpp)
ferry_configure_target(ferry_client_support)
target_include_directories(ferry_client_support PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_client_support PUBLIC ferry::conformance ferry_rig
                                           PRIVATE spdlog::spdlog)

# Each of these runs on both of the drivers that are built on src/net/client.
if(NOT TARGET ferry::redis OR NOT TARGET ferry::nats)
  return()
endif()

ferry_add_test(client_links SOURCES link_test.cpp BROKERS redis nats SANITIZE
               LIBRARIES ferry_client_support ferry::redis ferry::nats)

add_executable(stuck_worker stuck_worker.cpp)
ferry_configure_target(stuck_worker)
target_link_libraries(stuck_worker PRIVATE ferry::ferry)

ferry_add_test(client_crashes SOURCES crash_test.cpp BROKERS redis nats
               LIBRARIES ferry_client_support ferry::redis ferry::nats)
target_compile_definitions(test_client_crashes PRIVATE STUCK_WORKER="$<TARGET_FILE:stuck_worker>")
add_dependencies(test_client_crashes stuck_worker)

ferry_add_test(client_volume SOURCES volume_test.cpp BROKERS redis nats TIMEOUT 600
               LIBRARIES ferry_client_support ferry::redis ferry::nats)
