if(NOT TARGET ferry::redis)
  return()
endif()

ferry_add_test(redis BROKERS redis TIMEOUT 600
  SOURCES access_test.cpp conformance_test.cpp stream_test.cpp
  LIBRARIES ferry::redis ferry_client_support)
