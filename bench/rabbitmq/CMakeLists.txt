if(NOT TARGET ferry::rabbitmq)
  return()
endif()

ferry_add_bench(rabbitmq BROKER rabbitmq
  SOURCES main.cpp raw.cpp LIBRARIES ferry::metrics ferry::rabbitmq PkgConfig::ferry_rabbitmq)
# For the tests' wrapper of rabbitmq-c.
target_include_directories(bench_rabbitmq PRIVATE ${PROJECT_SOURCE_DIR}/tests)
