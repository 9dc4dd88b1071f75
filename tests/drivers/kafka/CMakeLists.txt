if(NOT TARGET ferry::kafka OR NOT TARGET ferry_cli)
  return()
endif()

ferry_add_test(kafka_decisions
  SOURCES crash_note_test.cpp offsets_test.cpp settings_test.cpp window_test.cpp
  LIBRARIES ferry::kafka)

add_library(ferry_kafka_rig STATIC cluster.cpp)
ferry_configure_target(ferry_kafka_rig)
target_include_directories(ferry_kafka_rig PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_kafka_rig
  PUBLIC ferry::kafka ferry::conformance ferry_rig PkgConfig::ferry_kafka)

# Not SANITIZE: TSan crashes in librdkafka without tests/soak/c11_threads.cpp. start_stop has that.
set(shards 4)
ferry_add_test(kafka BROKERS kafka SHARDS ${shards} TIMEOUT 600
  SOURCES conformance_test.cpp groups_test.cpp passes_test.cpp records_test.cpp
  LIBRARIES ferry_kafka_rig)
target_compile_definitions(test_kafka PRIVATE FERRY_TOOL="$<TARGET_FILE:ferry_cli>")
add_dependencies(test_kafka ferry_cli)

ferry_add_test(kafka_losses BROKERS kafka
  SOURCES losses_test.cpp LIBRARIES ferry_kafka_rig ferry_client_support)

add_executable(kafka_worker worker.cpp)
ferry_configure_target(kafka_worker)
target_link_libraries(kafka_worker PRIVATE ferry::ferry)

ferry_add_test(kafka_faults BROKERS kafka TIMEOUT 600
  SOURCES faults_test.cpp LIBRARIES ferry_kafka_rig)
target_compile_definitions(test_kafka_faults PRIVATE KAFKA_WORKER="$<TARGET_FILE:kafka_worker>")
add_dependencies(test_kafka_faults kafka_worker)

# Both again, with the current librdkafka.
set(current ${CMAKE_CURRENT_SOURCE_DIR}/with_current_rdkafka.sh)
add_test(NAME kafka_current COMMAND ${current} ${shards} $<TARGET_FILE:test_kafka>)
add_test(NAME kafka_faults_current COMMAND ${current} 1 $<TARGET_FILE:test_kafka_faults>)
set_tests_properties(kafka_current kafka_faults_current PROPERTIES
  LABELS kafka RESOURCE_LOCK kafka TIMEOUT 600 SKIP_RETURN_CODE 77)
