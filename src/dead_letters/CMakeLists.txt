target_sources(ferry_core PRIVATE dead_letter_queue.cpp pass.cpp)
