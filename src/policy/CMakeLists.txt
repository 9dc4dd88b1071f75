target_sources(ferry_core PRIVATE
  backoff.cpp binding.cpp copies.cpp limits.cpp plan.cpp routes.cpp throttle.cpp trace.cpp
  verdict.cpp)
