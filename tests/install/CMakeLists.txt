if(EXISTS ${PROJECT_SOURCE_DIR}/README.md)
  ferry_add_test(install SOURCES install_test.cpp TIMEOUT 600)
  target_compile_definitions(test_install PRIVATE
    CMAKE_COMMAND="${CMAKE_COMMAND}"
    CXX_COMPILER="${CMAKE_CXX_COMPILER}"
    SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    BINARY_DIR="${PROJECT_BINARY_DIR}")
  if(TARGET ferry::otel)
    target_compile_definitions(test_install PRIVATE OPENTELEMETRY_DIR="${opentelemetry-cpp_DIR}")
  endif()
endif()
