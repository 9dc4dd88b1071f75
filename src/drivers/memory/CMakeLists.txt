target_sources(ferry_core PRIVATE driver.cpp queue.cpp queues.cpp)
