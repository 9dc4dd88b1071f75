find_package(spdlog REQUIRED)

ferry_add_test(identity SANITIZE
  SOURCES cache_test.cpp consumer_test.cpp
  LIBRARIES ferry::testing spdlog::spdlog)
