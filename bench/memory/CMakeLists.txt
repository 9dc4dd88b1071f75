ferry_add_bench(memory SOURCES main.cpp LIBRARIES ferry::metrics)
