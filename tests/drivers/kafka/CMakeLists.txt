if(NOT TARGET ferry::kafka)
  return()
endif()

ferry_add_test(kafka_decisions SANITIZE
  SOURCES offsets_test.cpp settings_test.cpp window_test.cpp LIBRARIES ferry::kafka)

add_executable(kafka_worker worker.cpp)
ferry_configure_target(kafka_worker)
target_link_libraries(kafka_worker PRIVATE ferry::ferry)

ferry_add_test(kafka BROKERS kafka TIMEOUT 900
  SOURCES cluster.cpp conformance_test.cpp faults_test.cpp groups_test.cpp records_test.cpp
  LIBRARIES ferry::conformance ferry_ledger PkgConfig::ferry_kafka)
target_compile_definitions(test_kafka PRIVATE KAFKA_WORKER="$<TARGET_FILE:kafka_worker>")
add_dependencies(test_kafka kafka_worker)

add_test(NAME kafka_current_rdkafka
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_current_rdkafka.sh $<TARGET_FILE:test_kafka>)
set_tests_properties(kafka_current_rdkafka PROPERTIES
  LABELS kafka RESOURCE_LOCK kafka TIMEOUT 900 SKIP_RETURN_CODE 77)
