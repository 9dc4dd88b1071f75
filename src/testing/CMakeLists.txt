ferry_add_library(testing harness.cpp recorder.cpp virtual_clock.cpp)
target_link_libraries(ferry_testing PUBLIC ferry::core)
