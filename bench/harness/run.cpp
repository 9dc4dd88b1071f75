#include "harness/run.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

namespace ferry::bench {

Run::Run(Plan plan, pid_t subject)
    : plan_{std::move(plan)}, subject_{subject}, seen_(plan_.messages) {}

Run::Reading Run::read_meters() const {
  Reading reading{.time = Instant::clock::now(), .cpu = cpu_time_of(subject_)};
  for (const pid_t process : broker_) reading.broker_cpu += cpu_time_of(process);
  return reading;
}

void Run::start() {
  std::call_once(started_, [&] { start_ = read_meters(); });
}

void Run::stop_after(std::size_t measured_messages) {
  std::call_once(stopped_, [&] {
    stop_ = read_meters();
    peak_mib_ = peak_mib_of(subject_);
    measured_messages_ = measured_messages;
  });
}

void Run::pass_milestone(std::size_t count) {
  start();
  if (count == 1) first_.count_down();
  if (count < messages()) return;
  stop();
  last_.count_down();
}

Sample Run::sample() const {
  if (!all_arrived() && confirmed_ != messages()) {
    throw std::runtime_error{
        fmt::format("{} of {} messages arrived", std::max(arrivals(), confirmed_), messages())};
  }
  if (start_.time == Instant{} || measured_messages_ == 0) {
    throw std::logic_error{"the run measured nothing"};
  }
  const auto count = static_cast<double>(measured_messages_);
  const std::chrono::duration<double> elapsed = stop_.time - start_.time;
  return {.messages_per_second = count / elapsed.count(),
          .cpu_us_per_message = (stop_.cpu - start_.cpu).count() / count,
          .peak_mib = peak_mib_,
          .broker_cpu_us_per_message = (stop_.broker_cpu - start_.broker_cpu).count() / count,
          .figure = figure_};
}

}  // namespace ferry::bench
