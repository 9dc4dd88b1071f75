find_package(ZLIB REQUIRED)

add_executable(chaos_service producer.cpp service.cpp)
ferry_configure_target(chaos_service)
target_include_directories(chaos_service PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(chaos_service PRIVATE ferry::ferry ZLIB::ZLIB)

# add_chaos_test(<name> <broker> <argument of chaos.py>...)
function(add_chaos_test name broker)
  if(name MATCHES "_current$")
    set(launcher ${PROJECT_SOURCE_DIR}/tests/drivers/kafka/with_current_rdkafka.sh 1)
  endif()
  add_test(NAME chaos_${name} COMMAND ${launcher} ${CMAKE_CURRENT_SOURCE_DIR}/in_test.sh "${broker}"
                                      $<TARGET_FILE:chaos_service> ${ARGN})
  set_tests_properties(chaos_${name} PROPERTIES LABELS "${broker}" RESOURCE_LOCK "${broker}"
                                                TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

foreach(broker rabbitmq rabbitmq4 kafka sqs redis nats)
  add_chaos_test(${broker} ${broker} ${broker})
endforeach()
add_chaos_test(sqlite "" sqlite)

set(reordering --only=kill_worker,drain_worker,freeze_worker)
add_chaos_test(sqlite_key "" sqlite-key ${reordering})
add_chaos_test(rabbitmq_key rabbitmq rabbitmq-key ${reordering},lose_confirms)
add_chaos_test(sqs_fifo sqs sqs-fifo --messages=500 ${reordering},lose_confirms)
add_chaos_test(kafka_key_current kafka kafka-key ${reordering},lose_confirms,kill_broker)

foreach(name kafka_drains kafka_drains_current)
  add_chaos_test(${name} kafka kafka-key --only=drain_worker --faults=3 --no-repeats)
endforeach()

add_chaos_test(catches_early_acks "" sqlite --acks-early --only=kill_worker --faults=10)
set_tests_properties(chaos_catches_early_acks PROPERTIES PASS_REGULAR_EXPRESSION "\n[0-9]+ lost: ")

add_test(NAME chaos_checker COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/checker_test.py)
