#include "harness/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include <sys/prctl.h>

namespace ferry::bench {

Instant Schedule::due(std::size_t sequence) const {
  return origin_ + std::chrono::milliseconds(sequence);
}

void Schedule::wait_until_due(std::size_t sequence) {
  if (sequence == 0) return;
  if (sequence == 1) {
    run_.wait_for_first();
    ::prctl(PR_SET_TIMERSLACK, 1UL);  // Else the kernel may wake this thread 50 µs late.
    origin_ = Instant::clock::now();
  }
  std::this_thread::sleep_until(due(sequence));
}

bool Schedule::is_due(std::size_t sequence) const {
  return origin_ != Instant{} && due(sequence) <= Instant::clock::now();
}

void Schedule::finish() {
  run_.wait_for_all();
  std::vector<double> latencies;
  for (auto sequence = run_.messages() / 10 + 1; sequence < run_.messages(); ++sequence) {
    latencies.push_back(Microseconds(run_.arrival_times()[sequence] - due(sequence)).count());
  }
  run_.figure(percentile(std::move(latencies), 0.99));
}

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const auto rank = std::ceil(share * static_cast<double>(values.size()));
  return values.at(static_cast<std::size_t>(rank) - 1);
}

}  // namespace ferry::bench
