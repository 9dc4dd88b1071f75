if(NOT TARGET ferry::rabbitmq)
  return()
endif()
find_package(spdlog REQUIRED)

set(with_client ferry::rabbitmq PkgConfig::ferry_rabbitmq)

add_library(ferry_rabbitmq_fixture STATIC fixture.cpp)
ferry_configure_target(ferry_rabbitmq_fixture)
target_include_directories(ferry_rabbitmq_fixture PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(ferry_rabbitmq_fixture PRIVATE
                           PIKA_CLIENT="${CMAKE_CURRENT_SOURCE_DIR}/client.py")
target_link_libraries(ferry_rabbitmq_fixture PUBLIC ${with_client} ferry_rig
                                             PRIVATE GTest::gmock spdlog::spdlog)

ferry_add_test(rabbitmq_units SANITIZE SOURCES units_test.cpp LIBRARIES ${with_client})

ferry_add_test(rabbitmq_links SANITIZE BROKERS rabbitmq
  SOURCES links_test.cpp LIBRARIES ferry_rabbitmq_fixture)

ferry_add_test(rabbitmq BROKERS rabbitmq rabbitmq4 TIMEOUT 900
  SOURCES foreign_test.cpp login_test.cpp publishing_test.cpp queues_test.cpp restart_test.cpp
  LIBRARIES ferry_rabbitmq_fixture)

ferry_add_test(rabbitmq_routes BROKERS rabbitmq rabbitmq4 TIMEOUT 900
  SOURCES marks_test.cpp passes_test.cpp routes_test.cpp LIBRARIES ferry_rabbitmq_fixture)

ferry_add_test(rabbitmq_conformance BROKERS rabbitmq rabbitmq4 TIMEOUT 900
  SOURCES conformance_test.cpp LIBRARIES ferry::conformance ${with_client})
