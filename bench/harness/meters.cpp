#include "harness/meters.hpp"

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include <unistd.h>

namespace ferry::bench {

Microseconds cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return {};
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

double peak_mib_of(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  constexpr std::string_view field = "VmHWM:";
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) / 1024;
  }
  throw std::runtime_error{"the measured process has ended"};
}

std::vector<pid_t> broker_processes() {
  const char* variable = std::getenv("FERRY_BENCH_BROKER_SESSION");
  if (variable == nullptr) return {};
  const pid_t session = std::stoi(variable);
  std::vector<pid_t> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), {}, 10));
    if (process > 0 && ::getsid(process) == session) found.push_back(process);
  }
  return found;
}

}  // namespace ferry::bench
