#pragma once

#include <chrono>
#include <vector>

#include <sys/types.h>

namespace ferry::bench {

using Microseconds = std::chrono::duration<double, std::micro>;

/// That of all its threads. Zero if the process has gone.
Microseconds cpu_time_of(pid_t process);

/// The most resident memory that a process has had.
double peak_mib_of(pid_t process);

/// Those of the session that `FERRY_BENCH_BROKER_SESSION` names, or none if it is unset.
std::vector<pid_t> broker_processes();

}  // namespace ferry::bench
