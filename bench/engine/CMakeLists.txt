# It is a program apart, so that counting allocations slows no other benchmark.
find_path(FERRY_VALGRIND_INCLUDE_DIR valgrind/callgrind.h)
if(FERRY_VALGRIND_INCLUDE_DIR)
  ferry_add_bench(engine SOURCES allocations.cpp main.cpp)
  target_include_directories(bench_engine SYSTEM PRIVATE ${FERRY_VALGRIND_INCLUDE_DIR})
endif()
