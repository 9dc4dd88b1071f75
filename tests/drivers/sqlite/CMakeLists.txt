if(NOT TARGET ferry::sqlite)
  return()
endif()

ferry_add_test(sqlite SANITIZE
  SOURCES client.cpp conformance_test.cpp disk.cpp disk_test.cpp file_test.cpp sharing_test.cpp
          step_gathering_test.cpp store_test.cpp
  LIBRARIES ferry::sqlite ferry::conformance PkgConfig::ferry_sqlite)
