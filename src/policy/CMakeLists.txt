target_sources(ferry_core PRIVATE
  backoff.cpp binding.cpp copies.cpp limits.cpp plan.cpp routes.cpp suspicion.cpp throttle.cpp
  trace.cpp verdict.cpp)
