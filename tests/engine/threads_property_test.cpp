// The whole engine on its own threads: two apps that share a queue, seeded outcomes and broker
// failures, and a drain at a seeded point.

#include <list>
#include <map>
#include <random>
#include <set>

#include "engine/fixture.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;
using testing::Operation;

constexpr int message_count = 120;

class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed) {}

  void run() {
    std::size_t faults = 0;
    for (const Operation operation :
         {Operation::ack, Operation::retry, Operation::release, Operation::dead_letter}) {
      const int times = below(4);
      harness_.fail(operation, {.times = times});
      faults += times;
    }
    for (int n = 0; n < message_count; ++n) {
      harness_.send("q", {.id = std::to_string(n), .key = std::to_string(n % keys_)});
    }
    const int drain_after = below(message_count);
    App& first = start_app();
    App& second = start_app();
    harness_.wait_for([&] { return runs_ >= drain_after; });
    second.pause();
    const DrainReport report = first.drain().get();
    EXPECT_TRUE(report.still_running.empty());
    EXPECT_LE(report.unsettled, faults);
    second.resume();
    harness_.idle();
    EXPECT_TRUE(second.drain().get().clean());
    check_that_each_ended_once();
  }

 private:
  int below(int limit) {
    const std::lock_guard lock(random_mutex_);
    return static_cast<int>(random_() % limit);
  }

  App& start_app() {
    const int concurrency = 1 + below(6);
    const int prefetch = concurrency + below(10);
    const int cap = 1 + below(8);
    App& app = apps_.emplace_back(harness_.broker(),
                                  Options{.max_running = cap, .log = {.level = LogLevel::off}});
    const Handle handle = [=, this, &app](const Message& message) {
      const ConsumerStatus status = app.status().at(0);
      EXPECT_LE(status.running, static_cast<std::size_t>(std::min(concurrency, cap)));
      EXPECT_LE(status.in_flight, static_cast<std::size_t>(prefetch));
      return run_once(message);
    };
    HandlerDefinition handler{.timeout = 1h};
    if (below(2) == 0) {
      handler.run = handle;
    } else {
      handler.start = [handle](const Message& message, const HandlerDefinition::Finish& finish) {
        finish(handle(message), nullptr);
      };
    }
    app.consume(
        {.queue = "q",
         .options = {.concurrency = concurrency, .prefetch = prefetch, .ordering = ordering_},
         .handlers = {handler}});
    app.start();
    return app;
  }

  Outcome run_once(const Message& message) {
    ++runs_;
    const int number = std::stoi(message.id());
    const int fate = below(10);
    const std::lock_guard lock(mutex_);
    if (ordering_ == Ordering::key && number >= keys_) {
      EXPECT_TRUE(ended_.contains(number - keys_)) << number << " overtook its key's last";
    }
    if (fate == 0) return Outcome::release();
    if (fate <= 3 && message.attempt() < message.max_attempts())
      return Outcome::retry(fate * 400ms);
    ended_.insert(number);
    return fate <= 4 ? Outcome::reject() : Outcome::ack();
  }

  void check_that_each_ended_once() const {
    std::map<std::string, int> endings;
    for (const testing::Settlement& settlement : harness_.settlements()) {
      if (settlement.operation == Operation::ack ||
          settlement.operation == Operation::dead_letter) {
        EXPECT_EQ(++endings[settlement.id], 1) << settlement.id;
      }
    }
    EXPECT_EQ(endings.size(), std::size_t{message_count});
    EXPECT_EQ(ended_.size(), std::size_t{message_count});
  }

  std::mutex random_mutex_;
  std::mt19937 random_;
  const int keys_ = 1 + below(12);
  const Ordering ordering_ = below(3) == 0 ? Ordering::none : Ordering::key;
  const testing::Harness harness_{{.in_process_delay = below(2) * 1s}};
  std::atomic<int> runs_ = 0;
  std::mutex mutex_;
  std::set<int> ended_;
  std::list<App> apps_;
};

TEST(ThreadsProperty, EveryMessageEndsOnceWithinTheBoundsAndInKeyOrder) {
  for (unsigned seed = 1; seed <= 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial(seed).run();
  }
}

}  // namespace
}  // namespace ferry
