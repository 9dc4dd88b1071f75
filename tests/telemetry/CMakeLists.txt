if(TARGET ferry::metrics)
  ferry_add_test(telemetry SANITIZE SOURCES listener_test.cpp metrics_test.cpp
    LIBRARIES ferry::metrics ferry::testing PkgConfig::ferry_metrics)
  target_compile_definitions(test_telemetry PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

  if(TARGET ferry::redis)
    ferry_add_test(telemetry_outage BROKERS redis SOURCES outage_test.cpp
      LIBRARIES ferry::metrics ferry::ferry)
  endif()
endif()

add_subdirectory(otel)
