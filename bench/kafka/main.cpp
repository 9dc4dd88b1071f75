// Ferry on four partitions, against loops on librdkafka and against Spring Kafka.

#include <atomic>
#include <stdexcept>
#include <thread>

#include "raw.hpp"

namespace ferry::bench {
namespace {

using namespace std::chrono_literals;

constexpr int prefetch = 1024;
constexpr std::size_t key_count = 1000;

std::string key_of(std::size_t sequence) {
  return "customer-" + std::to_string(sequence % key_count);
}

Broker with_one_partition() {
  auto options = broker_options();
  options.partitions = 1;
  return kafka::driver(options);
}

void consume_slowly(Run& run) {
  std::vector<std::atomic<std::size_t>> seen_of_key(key_count);
  std::atomic<bool> in_order = true;
  const auto handle = [&](const Message& message) {
    run.start();
    const auto sequence = sequence_of(decode<Order>(message.body()));
    auto& seen = seen_of_key[sequence % key_count];
    if (seen != sequence / key_count) in_order = false;
    std::this_thread::sleep_for(5ms);
    ++seen;
    run.arrived(sequence);
    return Outcome::ack();
  };
  App app{with_one_partition(), quiet()};
  app.consume({.queue = run.name(),
               .options = {.concurrency = 64,
                           .ordering = run.is_baseline() ? Ordering::partition : Ordering::key},
               .handlers = {{.run = handle}}});
  run_to_the_end(app, run);
  if (!in_order) throw std::runtime_error("a key's records ran out of order");
}

Benchmark key_order() {
  return {.name = "key-order",
          .messages = 10'000,
          .sides = {{.run = consume_slowly},
                    {.name = "Ferry in partition order", .run = consume_slowly, .messages = 100}},
          .judge = rate_of(50),
          .prepare =
              [](Run& run) {
                fill(with_one_partition(), {.queue = run.name(), .key_of = key_of}, run.messages());
              },
          .clean_up = [](Run& run) { delete_topic(run.name()); }};
}

Benchmark spring(const Contest& contest) {
  auto benchmark = consume_pair(contest, "spring", contest.consuming.orders);
  benchmark.sides.back() = {.name = "Spring Kafka",
                            .peer = {"spring", "kafka", std::to_string(prefetch)}};
  benchmark.judge = against_peers({.rate = 1.5, .memory = 0.2});
  benchmark.clean_up = {};  // A peer that closes may leave its last commit behind.
  return benchmark;
}

Benchmark publish_async(Contest contest) {
  contest.ferry_publish = publish_in_a_sliding_window;
  return publish_pair(contest, "publish-async", contest.publishing.orders);
}

std::vector<Benchmark> suite() {
  const Contest contest{
      .client = "librdkafka",
      .broker = [](const Run&) { return kafka::driver(broker_options()); },
      .consuming = {.orders = {prefetch, 600'000}, .of_16k = 15'000, .of_1m = 240},
      .with_defaults = 200'000,
      .consume_target = 0.85,
      .raw_consume = raw_consume,
      .publishing = {.orders = {10'000, 200'000}, .of_16k = 6000, .of_1m = 100},
      .ferry_publish = publish_in_batches,
      .raw_publisher = raw_publisher,
      .delete_queue = delete_topic,
      .is_log = true,
      .key_of = key_of};
  return suite_for(contest, {publish_async(contest), key_order(), spring(contest)});
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
