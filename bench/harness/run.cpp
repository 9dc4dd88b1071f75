#include "harness/run.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>
#include <sys/resource.h>

namespace ferry::bench {

Run::Run(std::string name, std::size_t messages, bool is_baseline)
    : name_{std::move(name)},
      is_baseline_{is_baseline},
      seen_(messages),
      missing_{static_cast<std::ptrdiff_t>(messages)} {}

Run::Reading Run::read_meters() {
  const auto duration_of = [](timeval time) {
    return std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
  };
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return {.time = std::chrono::steady_clock::now(),
          .cpu = duration_of(usage.ru_utime) + duration_of(usage.ru_stime),
          .peak_mib = static_cast<double>(usage.ru_maxrss) / 1024};
}

void Run::start() {
  start_ = read_meters();
}

void Run::stop() {
  stop_ = read_meters();
}

void Run::check_complete() const {
  if (all_arrived() || confirmed_ == messages()) return;
  const std::size_t seen = std::ranges::count_if(seen_, [](auto& flag) { return flag.test(); });
  throw std::runtime_error{
      fmt::format("{} of {} messages arrived", std::max(seen, confirmed_), messages())};
}

Sample Run::sample() const {
  if (!start_ || !stop_) throw std::logic_error{"a run must call start() and stop()"};
  check_complete();
  const auto count = static_cast<double>(messages());
  const std::chrono::duration<double> elapsed = stop_->time - start_->time;
  return {.messages_per_second = count / elapsed.count(),
          .cpu_us_per_message = (stop_->cpu - start_->cpu).count() / count,
          .peak_mib = stop_->peak_mib};
}

}  // namespace ferry::bench
