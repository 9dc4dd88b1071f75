find_package(GTest REQUIRED)

# All that the tsan and asan presets build.
add_custom_target(sanitize_tests)

# ferry_add_test(<name> SOURCES <file>... [LIBRARIES <target>...] [SANITIZE]
#                [BROKERS <broker>...] [TIMEOUT <seconds>] [SHARDS <count>])
#
# Adds the GoogleTest program test_<name> as the one ctest test <name>. Tests kill brokers, so two
# programs that name the same broker never run at once. SHARDS runs the cases in that many
# processes at once, for a program that mostly waits and leaves its brokers running.
function(ferry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZE" "TIMEOUT;SHARDS" "SOURCES;LIBRARIES;BROKERS")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()

  add_executable(test_${name} ${arg_SOURCES})
  ferry_configure_target(test_${name})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                  ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} $<TARGET_NAME_IF_EXISTS:ferry_rig>
                                             GTest::gmock GTest::gtest_main)

  set(labels ${arg_BROKERS})
  if(arg_SANITIZE)
    add_dependencies(sanitize_tests test_${name})
    list(APPEND labels sanitize)
  endif()
  set(command $<TARGET_FILE:test_${name}>)
  if(arg_SHARDS)
    math(EXPR last "${arg_SHARDS} - 1")
    set(shard "env GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX={}")
    set(command sh -c "seq 0 ${last} | xargs -P 0 -I {} ${shard} \"$0\"" ${command})
  endif()
  add_test(NAME ${name} COMMAND ${command})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" RESOURCE_LOCK "${arg_BROKERS}"
                                          TIMEOUT ${arg_TIMEOUT})
endfunction()
