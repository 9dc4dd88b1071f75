target_sources(ferry_core PRIVATE identity.cpp session_cache.cpp)
