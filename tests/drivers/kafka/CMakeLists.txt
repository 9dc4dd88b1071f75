if(NOT TARGET ferry::kafka)
  return()
endif()

ferry_add_test(kafka_decisions SANITIZE
  SOURCES offsets_test.cpp settings_test.cpp window_test.cpp LIBRARIES ferry::kafka)
