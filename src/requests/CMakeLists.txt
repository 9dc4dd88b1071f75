target_sources(ferry_core PRIVATE caller.cpp calls.cpp switchboard.cpp)
