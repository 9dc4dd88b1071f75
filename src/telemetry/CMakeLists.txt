# The CMake package of prometheus-cpp would also ask for its HTTP server and client.
pkg_check_modules(ferry_metrics QUIET IMPORTED_TARGET GLOBAL prometheus-cpp-core)
if(ferry_metrics_FOUND)
  ferry_add_library(metrics consumer_metrics.cpp counts.cpp health.cpp listener.cpp metrics.cpp)
  target_link_libraries(ferry_metrics PUBLIC ferry::core PRIVATE PkgConfig::ferry_metrics)
  set_target_properties(ferry_metrics PROPERTIES FERRY_PACKAGES prometheus-cpp-core)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_FLAGS_DEBUG MATCHES "sanitize=thread")
    target_compile_options(ferry_metrics PRIVATE -Wno-tsan)  # As for ferry_net.
  endif()
  if(FERRY_INSTALL)
    install(FILES ${PROJECT_SOURCE_DIR}/share/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/ferry)
  endif()
elseif(FERRY_BUILD_CLI)
  message(FATAL_ERROR "The ferry tool needs prometheus-cpp-core, which pkg-config cannot find. "
                      "Install its development files, or turn FERRY_BUILD_CLI off.")
else()
  message(STATUS "Leaving out ferry::metrics, which needs prometheus-cpp-core")
endif()

add_subdirectory(otel)
