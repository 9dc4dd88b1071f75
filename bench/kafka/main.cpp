#include <atomic>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <thread>

#include <ferry/ferry.hpp>

#include "harness/harness.hpp"
#include "order.hpp"
#include "raw.hpp"

namespace ferry::bench {
namespace {

using namespace std::chrono_literals;

/// Every consuming run reads this one topic, in a group of its own.
constexpr auto orders = queue<"bench-orders">(event<"order.placed", Order>);

const Options quiet{.log = {.level = LogLevel::warn}};

std::shared_ptr<Driver> driver(int partitions = 4) {
  auto options = broker_options();
  options.partitions = partitions;
  return kafka::driver(options);
}

/// Leaves a topic of the run's messages, unless it is there already.
void fill(const std::string& topic, int partitions, const Run& run) {
  const auto connection = connect(driver(partitions), quiet);
  connection.declare(topic);
  if (connection.count(topic).ready == 0U) raw_publish(topic, run.messages());
  if (connection.count(topic).ready != run.messages()) {
    throw std::runtime_error("the topic " + topic + " does not hold what this run needs");
  }
}

/// The handler starts the clock, so that joining the group is not timed.
void time_consuming(App& app, Run& run) {
  app.start();
  run.wait_for_all();
  run.stop();
}

void consume(Run& run) {
  std::once_flag started;
  App app{driver(), quiet};
  app.consume(orders, {.prefetch = 1024, .group = run.name()},
              on<"order.placed">([&](const Order& order) {
                std::call_once(started, &Run::start, &run);
                run.arrived(sequence_of(order));
              }));
  time_consuming(app, run);
}

void publish(Run& run) {
  run.start();
  const auto connection = connect(driver(), quiet);
  const auto publisher = connection.publisher(orders);
  constexpr std::size_t most_pending = 10'000;
  std::deque<PendingPublish> pending;
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    auto outgoing = publisher.prepare(make_order(sequence), {.key = key_of(sequence)});
    outgoing.queue = run.name();
    pending.push_back(connection.publish_async(std::move(outgoing)));
    if (pending.size() < most_pending) continue;
    pending.front().get();
    pending.pop_front();
  }
  for (const auto& each : pending) each.get();
  run.stop();
  run.confirmed(run.messages());
}

void publish_raw(Run& run) {
  run.start();
  run.confirmed(raw_publish(run.name(), run.messages()));
  run.stop();
}

/// One partition, whose handler waits 5 ms.
void consume_slowly(Run& run) {
  std::once_flag started;
  std::vector<std::atomic<std::size_t>> seen_of_key(key_count);
  std::atomic<bool> in_order = true;
  const auto handle = [&](const Message& message) {
    std::call_once(started, &Run::start, &run);
    const auto sequence = sequence_of(decode<Order>(message.body()));
    auto& seen = seen_of_key[sequence % key_count];
    if (seen != sequence / key_count) in_order = false;
    std::this_thread::sleep_for(5ms);
    ++seen;
    run.arrived(sequence);
    return Outcome::ack();
  };
  App app{driver(), quiet};
  app.consume({.queue = run.name(),
               .options = {.concurrency = 64,
                           .ordering = run.is_baseline() ? Ordering::partition : Ordering::key},
               .handlers = {{.run = handle}}});
  time_consuming(app, run);
  if (!in_order) throw std::runtime_error("a key's records ran out of order");
}

Suite suite() {
  const auto remove = [](Run& run) { delete_topic(run.name()); };
  return {.pairs = {
              {.name = "consume",
               .baseline = "a librdkafka poll loop with the same decode",
               .target = 0.8,
               .messages = 500'000,
               .prepare = [](Run& run) { fill(std::string(orders.queue), 4, run); },
               .run_ferry = consume,
               .run_baseline = [](Run& run) { raw_consume(std::string(orders.queue), run); }},
              {.name = "publish",
               .baseline = "a librdkafka loop that writes the same records",
               .target = 0.9,
               .messages = 300'000,
               .prepare = [](Run& run) { connect(driver(), quiet).declare(run.name()); },
               .run_ferry = publish,
               .run_baseline = publish_raw,
               .clean_up = remove},
              {.name = "key-order",
               .baseline = "Ferry in partition order",
               .target = 50,
               .messages = 20'000,
               .baseline_messages = 300,
               .prepare = [](Run& run) { fill(run.name(), 1, run); },
               .run_ferry = consume_slowly,
               .run_baseline = consume_slowly,
               .clean_up = remove},
          }};
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
