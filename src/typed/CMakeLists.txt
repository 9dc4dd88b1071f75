target_sources(ferry_core PRIVATE checked_retry.cpp publisher.cpp)
