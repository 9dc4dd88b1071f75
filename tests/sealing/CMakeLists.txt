ferry_add_test(sealing SANITIZE
  SOURCES keys_test.cpp sealer_test.cpp
  LIBRARIES ferry::sealing)
target_compile_definitions(test_sealing PRIVATE PEER="${CMAKE_CURRENT_SOURCE_DIR}/peer.py")

if(TARGET ferry::sqlite)
  ferry_add_test(sealing_service
    SOURCES service_test.cpp
    LIBRARIES ferry::sealing ferry::sqlite ferry::testing)
endif()

# One case for each driver of a server that was built.
get_property(brokers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
list(REMOVE_ITEM brokers sqlite)
if(brokers)
  ferry_add_test(sealing_brokers BROKERS ${brokers}
    SOURCES brokers_test.cpp
    LIBRARIES ferry::ferry ferry::sealing)
  list(JOIN brokers "\",\"" names)
  target_compile_definitions(test_sealing_brokers PRIVATE FERRY_BROKER_NAMES="${names}")
endif()
