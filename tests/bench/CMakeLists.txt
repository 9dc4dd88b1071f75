if(FERRY_BUILD_BENCH)
  ferry_add_test(bench_harness SOURCES harness_test.cpp LIBRARIES ferry_bench)
endif()
