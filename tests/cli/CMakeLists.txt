if(TARGET ferry_cli AND TARGET ferry::sqlite)
  ferry_add_test(cli LIBRARIES ferry::ferry
    SOURCES dlq_test.cpp flags_test.cpp publish_test.cpp tool.cpp work_test.cpp)
  add_dependencies(test_cli ferry_cli)
  set_source_files_properties(tool.cpp PROPERTIES
    COMPILE_DEFINITIONS FERRY_TOOL="$<TARGET_FILE:ferry_cli>")
endif()
