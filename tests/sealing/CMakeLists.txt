ferry_add_test(sealing SANITIZE
  SOURCES keys_test.cpp sealer_test.cpp
  LIBRARIES ferry::sealing)
target_compile_definitions(test_sealing PRIVATE PEER="${CMAKE_CURRENT_SOURCE_DIR}/peer.py")

if(TARGET ferry::sqlite)
  ferry_add_test(sealing_service
    SOURCES service_test.cpp
    LIBRARIES ferry::sealing ferry::sqlite ferry::testing)
endif()
