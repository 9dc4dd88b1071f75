// One message among many really kills its worker, and a supervisor keeps restarting that.

#include <iostream>
#include <set>
#include <sstream>
#include <thread>

#include <gtest/gtest.h>

#include <ferry/app.hpp>
#include <ferry/connection.hpp>
#include <ferry/dead_letter_queue.hpp>
#include <ferry/driver.hpp>

#include "rig/broker.hpp"
#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t good_messages = 200;
constexpr int most_restarts = 10;

struct Place {
  std::string name{};
  std::string driver = name;
  std::string url_options{};  ///< They bring a dead worker's messages back soon.
  std::string queue_suffix{};
  bool keeps_order = true;
};

void PrintTo(const Place& place, std::ostream* out) {
  *out << place.name;
}

std::vector<Place> places() {
  std::vector<Place> all{
      {.name = "sqlite", .url_options = "?lease=2s"},
      {.name = "rabbitmq"},
      {.name = "rabbitmq_classic", .driver = "rabbitmq", .url_options = "?queue_type=classic"},
      {.name = "kafka",
       .url_options =
           "?partitions=3&rdkafka.session.timeout.ms=3000&rdkafka.heartbeat.interval.ms=200"},
      {.name = "sqs", .url_options = "&visibility_timeout=4s", .keeps_order = false},
      {.name = "sqs_fifo",
       .driver = "sqs",
       .url_options = "&visibility_timeout=4s",
       .queue_suffix = ".fifo"},
      {.name = "redis", .url_options = "?lease=2s"},
      {.name = "nats", .url_options = "?lease=2s"},
  };
  std::erase_if(all, [](const Place& place) {
    return std::string_view(BUILT_DRIVERS).find(place.driver) == std::string_view::npos;
  });
  return all;
}

class CrashLoop : public ::testing::TestWithParam<Place> {
 protected:
  void SetUp() override {
    const Place& place = GetParam();
    url_ = place.driver == "sqlite" ? "sqlite:" + folder_.file("ferry.db")
                                    : rig::Broker(place.driver).url();
    url_ += place.url_options;
    if (!open_driver(url_)->capabilities(queue_).crash_marks) {
      GTEST_SKIP() << "the driver does not declare crash_marks";
    }
  }

  void expect_only_the_culprit_to_be_convicted(std::optional<int> attempts,
                                               std::optional<Ordering> ordering) {
    const Connection connection = connect(url_, {.connect_timeout = 60s});
    connection.declare(queue_, {.ordering = ordering});
    connection.publish_batch(messages());
    const DeadLetterQueue dead_letters = connection.dead_letters(queue_);

    const int restarts = supervise({WORKER, url_, queue_, attempts ? std::to_string(*attempts) : "",
                                    ordering ? std::to_string(static_cast<int>(*ordering)) : ""},
                                   dead_letters);
    std::cout << "[ RESTARTS ] " << restarts << '\n';
    EXPECT_LE(restarts, most_restarts);
    EXPECT_EQ(handled_.size(), good_messages);

    std::set<std::string> letters;
    dead_letters.browse([&](const DeadLetter& letter) {
      letters.insert(letter.message.id + ": " + letter.reason);
      return true;
    });
    EXPECT_EQ(letters, std::set<std::string>{"culprit: crash-loop"});
  }

  void expect_a_kill_after_the_copy_to_lose_nothing() {
    App heir{url_, {.connect_timeout = 60s}};
    const Connection connection = heir.connection();
    connection.declare(queue_);
    connection.publish({queue_, {.id = "copied", .body = "intact"}});
    const rig::Process worker{{COPYING_WORKER, url_, queue_}};
    ASSERT_EQ(worker.wait(), 128 + SIGKILL) << worker.err();

    std::vector<std::string> letters;
    connection.dead_letters(queue_).browse([&](const DeadLetter& letter) {
      letters.push_back(letter.message.body);
      return true;
    });
    EXPECT_EQ(letters, std::vector<std::string>{"intact"});

    if (open_driver(url_)->capabilities(queue_).atomic_copies) {
      const QueueCounts left = connection.count(queue_);
      EXPECT_EQ(left.ready.value() + left.in_flight.value(), 0U);
      return;
    }
    const auto ack = [](const Message&) { return Outcome::ack(); };
    const Consumer consumer = heir.consume({.queue = queue_, .handlers = {{.run = ack}}});
    heir.start();
    EXPECT_TRUE(rig::eventually([&] { return consumer.status().acked == 1; }));
  }

 private:
  /// The culprit has messages of its own key before it and behind it.
  [[nodiscard]] std::vector<Outgoing> messages() const {
    std::vector<Outgoing> batch;
    const auto add = [&](const std::string& id, std::size_t key) {
      batch.push_back({queue_, {.id = id, .type = "test", .key = std::to_string(key), .body = id}});
    };
    for (std::size_t number = 0; number < good_messages; ++number) {
      if (number == good_messages / 2) add("culprit", 0);
      add("good-" + std::to_string(number), number % 20);
    }
    return batch;
  }

  /// Runs a worker, and another each time that one dies, until all is handled or dead-lettered.
  /// Returns how many died.
  int supervise(const std::vector<std::string>& command, const DeadLetterQueue& dead_letters) {
    int restarts = 0;
    for (; restarts <= most_restarts; ++restarts) {
      const rig::Process worker{command};
      const bool ended = rig::eventually([&] {
        std::this_thread::sleep_for(100ms);  // Counting is work for the broker.
        note_handled(worker);
        return !worker.running() || (handled_.size() == good_messages && dead_letters.count() > 0U);
      });
      EXPECT_TRUE(ended) << "the work stalled:\n" << worker.err();
      if (worker.running()) break;
      note_handled(worker);
      EXPECT_EQ(worker.wait(), 128 + SIGABRT) << worker.err();
    }
    return restarts;
  }

  void note_handled(const rig::Process& worker) {
    std::istringstream lines{worker.out()};
    for (std::string id; std::getline(lines, id) && !lines.eof();) handled_.insert(id);
  }

  rig::ScratchDir folder_;
  std::string url_;
  std::string queue_ = rig::unique_name("crash-loop") + GetParam().queue_suffix;
  std::set<std::string> handled_;
};

TEST_P(CrashLoop, EndsWithTheDefaultSettings) {
  expect_only_the_culprit_to_be_convicted(std::nullopt, std::nullopt);
}

TEST_P(CrashLoop, EndsWithOneAttemptInKeyOrder) {
  expect_only_the_culprit_to_be_convicted(1,
                                          GetParam().keeps_order ? Ordering::key : Ordering::none);
}

TEST_P(CrashLoop, AKillBetweenADeadLetterAndItsAckLosesNothing) {
  expect_a_kill_after_the_copy_to_lose_nothing();
}

INSTANTIATE_TEST_SUITE_P(, CrashLoop, ::testing::ValuesIn(places()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace ferry::test
