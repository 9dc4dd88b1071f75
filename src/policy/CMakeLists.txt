target_sources(ferry_core PRIVATE backoff.cpp copies.cpp limits.cpp plan.cpp routes.cpp verdict.cpp)
