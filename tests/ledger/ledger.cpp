#include "ledger/ledger.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <future>
#include <limits>
#include <numeric>
#include <thread>

#include <gtest/gtest.h>

#include <ferry/connection.hpp>
#include <ferry/dead_letter_queue.hpp>

#include "ledger/crew.hpp"

namespace ferry::ledger {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Something to do once this many messages have been published, or seen by a handler.
struct Event {
  int at = 0;
  std::function<bool()> act;  ///< Returns false to be called again later.
};
using Schedule = std::deque<Event>;

void add(Schedule& schedule, Event event) {
  const auto place = std::ranges::upper_bound(schedule, event.at, {}, &Event::at);
  schedule.insert(place, std::move(event));
}

Schedule schedule_of(const std::vector<Disturbance>& disturbances, int messages) {
  Schedule schedule;
  for (const Disturbance& disturbance : disturbances) {
    add(schedule, {static_cast<int>(disturbance.at * messages), [&disturbance] {
                     disturbance.act();
                     return true;
                   }});
  }
  return schedule;
}

/// Tells how long a number that should grow has stood still.
class Progress {
 public:
  Clock::duration stalled_at(int value) {
    if (std::exchange(value_, value) != value) since_ = Clock::now();
    return Clock::now() - since_;
  }

 private:
  int value_ = -1;
  Clock::time_point since_;
};

class Exercise {
 public:
  explicit Exercise(const Plan& plan)
      : plan_(plan),
        consumer_{.ordering = plan.ordering},
        connection_(connect(plan.url, {.connect_timeout = rig::patience})) {
    connection_.declare(plan.queue, consumer_);
  }

  [[nodiscard]] const Audit& audit() const { return audit_; }

  void publish() {
    Schedule schedule = schedule_of(plan_.disturb_publishing, plan_.messages);
    std::future<bool> fault;
    for (int next = 0; next < plan_.messages;) {
      // Work must be left for the next fault, so it waits for the last to end.
      if (!schedule.empty() && next >= schedule.front().at) {
        if (fault.valid()) fault.get();
        fault = std::async(std::launch::async, schedule.front().act);
        schedule.pop_front();
      }
      // Small batches make publishing last until a fault has taken effect.
      const bool disturbed = fault.valid() && fault.wait_for(0s) != std::future_status::ready;
      const int until = schedule.empty() ? plan_.messages : schedule.front().at;
      const int size = std::min(disturbed ? 10 : 500, std::max(until - next, 1));
      std::vector<int> numbers(std::min(size, plan_.messages - next));
      std::iota(numbers.begin(), numbers.end(), next);
      next += static_cast<int>(numbers.size());
      publish_until_confirmed(std::move(numbers));
    }
    if (fault.valid()) fault.get();
    if (!schedule.empty()) throw std::runtime_error{"a disturbance comes after the last publish"};
  }

  void consume() {
    for (int n = 0; n < plan_.workers; ++n) crew_.hire();
    const bool finished = cause_faults() && await_the_rest() && await_empty();
    if (!finished) {
      ADD_FAILURE() << "no progress for " << plan_.max_stall.count() << " ms" << crew_.logs();
    } else {
      crew_.dismiss_all();
    }
    look_at_dead_letters();
  }

 private:
  void publish_until_confirmed(std::vector<int> numbers) {
    const Deadline deadline = Clock::now() + plan_.max_stall;
    while (true) {
      const auto results = try_publish(numbers);
      std::vector<int> again;
      std::string error;
      for (std::size_t n = 0; n < numbers.size(); ++n) {
        if (results[n].status == PublishStatus::confirmed) {
          audit_.note_confirmed();
        } else {
          audit_.note_republished(again.emplace_back(numbers[n]));
          error = results[n].error;
        }
      }
      if (again.empty()) return;
      if (Clock::now() > deadline) throw std::runtime_error{"cannot publish: " + error};
      numbers = std::move(again);
      std::this_thread::sleep_for(100ms);
    }
  }

  std::vector<PublishResult> try_publish(const std::vector<int>& numbers) const {
    std::vector<Outgoing> batch;
    batch.reserve(numbers.size());
    for (const int number : numbers) {
      batch.push_back({.queue = plan_.queue, .message = audit_.message(number)});
    }
    try {
      connection_.publish_batch(std::move(batch));
      return {numbers.size(), {.status = PublishStatus::confirmed}};
    } catch (const BatchError& error) {
      return error.results();
    }
  }

  Schedule plan_faults() {
    Schedule schedule = schedule_of(plan_.disturb, plan_.messages);
    std::mt19937 random{plan_.seed};
    std::uniform_int_distribution moment{plan_.messages / 20, plan_.messages * 17 / 20};
    for (int n = 0; n < plan_.kills; ++n) {
      add(schedule, {moment(random), [this] { return crew_.kill_and_replace_one(); }});
    }
    for (int n = 0; n < plan_.leaves; ++n) {
      const auto [joins, leaves] = std::minmax({moment(random), moment(random)});
      add(schedule, {joins, [this] {
                       crew_.hire();
                       return true;
                     }});
      add(schedule, {leaves, [this] { return crew_.dismiss_one(); }});
    }
    return schedule;
  }

  /// Returns false if the work stalls.
  bool cause_faults() {
    Progress progress;
    for (const Event& event : plan_faults()) {
      do {
        supervise();
        crew_.allow(event.at + plan_.messages / 100 + 1 - audit_.seen());
        if (progress.stalled_at(audit_.seen()) > plan_.max_stall) return false;
        if (audit_.seen() == plan_.messages) {
          throw std::runtime_error{"the work ran out before the faults did: plan more messages"};
        }
      } while (audit_.seen() < event.at || !event.act());
      progress = {};
    }
    return true;
  }

  /// Returns false if the work stalls.
  bool await_the_rest() {
    crew_.allow(std::numeric_limits<int>::max());
    Progress progress;
    Clock::time_point next_look;
    for (int open = 0; (open = audit_.tally().lost) > 0; supervise()) {
      const auto stalled = progress.stalled_at(open);
      if (stalled > plan_.max_stall) return false;
      if (stalled > 100ms && Clock::now() > next_look) {
        look_at_dead_letters();
        next_look = Clock::now() + 500ms;
      }
      std::this_thread::sleep_for(20ms);
    }
    return true;
  }

  /// Returns false if the work stalls.
  bool await_empty() {
    const auto is_empty = [&] {
      supervise();
      const QueueCounts left = connection_.count(plan_.queue);
      return left.ready.value() + left.in_flight.value_or(0) + left.delayed.value_or(0) == 0;
    };
    return !plan_.check_empty || rig::eventually(is_empty, plan_.max_stall);
  }

  void supervise() {
    std::this_thread::sleep_for(2ms);
    crew_.read_ledgers();
    crew_.check_health();
  }

  void look_at_dead_letters() {
    std::vector<Envelope> letters;
    const auto collect = [&](const DeadLetter& letter) {
      letters.push_back(letter.message);
      return true;
    };
    try {
      connection_.dead_letters(plan_.queue, consumer_).browse(collect);
    } catch (const BrokerError& error) {
      // This link may still be recovering from a disturbance.
      std::printf("[  LEDGER  ] cannot browse the dead letters yet: %s\n", error.what());
    }
    audit_.note_dead_letters(letters);
  }

  const Plan& plan_;
  const ConsumerOptions consumer_;
  Connection connection_;
  Audit audit_{plan_};
  Crew crew_{plan_, audit_};
};

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

}  // namespace

Tally run(const Plan& plan) {
  Exercise exercise{plan};
  const auto began = Clock::now();
  exercise.publish();
  const auto published = Clock::now();
  exercise.consume();

  const Tally tally = exercise.audit().tally();
  std::printf("[  LEDGER  ] %d confirmed in %.1f s, %d republished\n", tally.confirmed,
              seconds_between(began, published), tally.republished);
  std::printf("[  LEDGER  ] %d kills, %d leaves, %zu disturbances, seed %u\n", plan.kills,
              plan.leaves, plan.disturb.size() + plan.disturb_publishing.size(), plan.seed);
  std::printf("[  LEDGER  ] %d handled and %d dead-lettered in %.1f s; %d duplicates, %d lost\n",
              tally.handled, tally.dead_lettered, seconds_between(published, Clock::now()),
              tally.duplicates, tally.lost);
  for (const std::string& fault : exercise.audit().faults()) ADD_FAILURE() << fault;
  return tally;
}

}  // namespace ferry::ledger
