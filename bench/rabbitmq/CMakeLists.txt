if(NOT TARGET ferry::rabbitmq)
  return()
endif()

ferry_add_bench(rabbitmq BROKERS rabbitmq
  SOURCES main.cpp LIBRARIES ferry::rabbitmq PkgConfig::ferry_rabbitmq)
# For the tests' wrapper of rabbitmq-c.
target_include_directories(bench_rabbitmq PRIVATE ${PROJECT_SOURCE_DIR}/tests)
