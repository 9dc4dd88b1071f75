target_sources(ferry_core PRIVATE cursor.cpp driver.cpp queue.cpp queues.cpp)
