ferry_add_test(codec SANITIZE
  SOURCES body_test.cpp json_test.cpp round_trip_test.cpp validation_test.cpp
  LIBRARIES ferry::core ZLIB::ZLIB)
