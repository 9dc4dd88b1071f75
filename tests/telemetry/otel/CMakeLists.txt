if(NOT TARGET ferry::otel OR NOT TARGET ferry::metrics)
  return()
endif()
find_package(opentelemetry-cpp CONFIG REQUIRED COMPONENTS sdk exporters_in_memory)

# conda-forge's SDK needs the newer C++ runtime that comes with it.
file(GLOB runtime ${OPENTELEMETRY_CPP_LIBRARY_DIRS}/libstdc++.so.6)
ferry_add_test(otel SOURCES otel_test.cpp
  LIBRARIES ferry::metrics ferry::otel ferry::testing opentelemetry-cpp::in_memory_span_exporter
            opentelemetry-cpp::in_memory_metric_exporter ${runtime})
