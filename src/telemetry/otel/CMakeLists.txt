# Only the API, which is all headers: the SDK and its exporters are the application's to choose.
find_package(opentelemetry-cpp CONFIG QUIET COMPONENTS api)
if(NOT TARGET opentelemetry-cpp::api)
  message(STATUS "Leaving out ferry::otel, which needs opentelemetry-cpp")
  return()
endif()

ferry_add_library(otel delivery_context.cpp hooks.cpp)
target_link_libraries(ferry_otel PUBLIC ferry::core opentelemetry-cpp::api)
