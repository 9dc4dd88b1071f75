find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_library(ferry_bench STATIC
  harness/child.cpp harness/harness.cpp harness/judges.cpp harness/meters.cpp harness/peer.cpp
  harness/report.cpp harness/run.cpp harness/schedule.cpp harness/series.cpp)
ferry_configure_target(ferry_bench)
target_include_directories(ferry_bench PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ferry_bench PUBLIC Boost::headers Threads::Threads
                                  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

add_library(ferry_bench_pairs STATIC pairs/on_ferry.cpp pairs/pairs.cpp)
ferry_configure_target(ferry_bench_pairs)
target_link_libraries(ferry_bench_pairs PUBLIC ferry_bench ferry::core)

# `./dev bench` reads this: a line for each program, with its name and its broker.
set(bench_list ${PROJECT_BINARY_DIR}/benchmarks.txt)
file(WRITE ${bench_list} "")

# ferry_add_bench(<name> SOURCES <file>... [LIBRARIES <target>...] [BROKER <broker>])
#
# Adds the program bench_<name>, which `./dev bench <name>` runs.
function(ferry_add_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BROKER" "SOURCES;LIBRARIES")
  add_executable(bench_${name} ${arg_SOURCES})
  ferry_configure_target(bench_${name})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(bench_${name} PRIVATE ferry_bench_pairs ${arg_LIBRARIES})
  file(APPEND ${bench_list} "${name} ${arg_BROKER}\n")
endfunction()

ferry_add_folders_in(.)
