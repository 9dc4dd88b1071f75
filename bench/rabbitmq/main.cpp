// Ferry on a quorum queue, against loops on rabbitmq-c and against other libraries.

#include <future>
#include <mutex>
#include <stdexcept>

#include <ferry/drivers/rabbitmq.hpp>
#include <ferry/metrics.hpp>

#include "raw.hpp"

namespace ferry::bench {
namespace {

constexpr int prefetch = 256;

Broker new_driver(const Run& /*run*/) {
  return rabbitmq::driver(rabbitmq::parse_url(broker_url()));
}

Work work_of(const Run& run) {
  return {.queue = run.name(), .window = prefetch};
}

Benchmark peers(const Contest& contest) {
  auto benchmark = consume_pair(contest, "peers", {prefetch, 40'000});
  for (const std::string peer : {"rascal", "watermill", "spring"}) {
    benchmark.sides.push_back({.name = peer, .peer = {peer, "rabbitmq", std::to_string(prefetch)}});
  }
  benchmark.judge =
      against_peers({.rate = 1.5, .cpu = 1.0 / 3, .memory = 0.2, .raw_loop_rate = 0.95});
  // A peer that closes may leave its last acks behind.
  benchmark.clean_up = [](Run& run) { delete_queue(run.name()); };
  return benchmark;
}

Benchmark failing(const Contest& contest, std::string name, const std::string& url_options) {
  const auto plain = consume_pair(contest, {}, {prefetch});
  auto benchmark = failing_pair(30'000, [=](Run& run) {
    const auto options = rabbitmq::parse_url(broker_url() + url_options);
    consume_with_failures(rabbitmq::driver(options), work_of(run), run);
  });
  benchmark.name = std::move(name);
  benchmark.prepare = plain.prepare;
  benchmark.clean_up = plain.clean_up;
  return benchmark;
}

// A trace propagates only to what a handler publishes, and has no switch. So each order is passed
// on to a second queue, and in the baseline it comes with no trace.

const Headers trace{{"traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}};

Work onward(const Run& run) {
  return {.queue = run.name() + "-out"};
}

void pass_on(Run& run) {
  auto options = bound_to(work_of(run));
  options.bindings.destinations["orders"] = onward(run).queue;
  if (!run.is_baseline()) options.hooks = Metrics().hooks();
  App app{new_driver(run), options};
  const auto publisher = app.publisher(orders);
  // A handler keeps its slot until its publish is confirmed, so one alone would time the disk.
  app.consume(orders, {.concurrency = 64}, on<"order.placed">([&](const Order& order) {
                publisher.publish_async(order);
                run.arrived(sequence_of(order));
              }));
  run_to_the_end(app, run);
}

void require_trace_passed_on(const Run& run) {
  std::promise<bool> traced;
  std::once_flag first;
  const auto look = [&](const Message& message) {
    std::call_once(first,
                   [&] { traced.set_value(message.headers().get("traceparent").has_value()); });
    return Outcome::ack();
  };
  auto answer = traced.get_future();
  App app{new_driver(run), quiet()};
  app.consume({.queue = onward(run).queue, .handlers = {{.run = look}}});
  app.start();
  if (answer.get() == run.is_baseline()) throw std::runtime_error("the trace did not propagate");
}

Benchmark telemetry() {
  return {.name = "telemetry",
          .messages = 20'000,
          .sides = {{.run = pass_on}, {"Ferry with no metrics or trace", pass_on}},
          .judge = rate_of(0.95),
          .prepare =
              [](Run& run) {
                fill(new_driver(run), onward(run), 0);
                fill(new_driver(run), work_of(run), run.messages(),
                     run.is_baseline() ? Headers{} : trace);
              },
          .clean_up =
              [](Run& run) {
                require_left(new_driver(run), onward(run), run.messages());
                require_trace_passed_on(run);
                delete_queue(onward(run).queue);
                delete_queue(run.name());
              }};
}

std::vector<Benchmark> suite() {
  const Contest contest{.client = "rabbitmq-c",
                        .broker = new_driver,
                        .consuming = {.orders = {prefetch, 60'000}, .of_16k = 4000, .of_1m = 128},
                        .with_defaults = 8000,
                        .raw_consume = raw_consume,
                        .publishing = {.orders = {1000, 40'000}, .of_16k = 4000, .of_1m = 64},
                        .ferry_publish = publish_in_a_sliding_window,
                        .raw_publisher = raw_publisher,
                        .delete_queue = delete_queue};
  return suite_for(contest, {failing(contest, "failing", ""),
                             failing(contest, "failing-stored", "?in_process_delay=0"), telemetry(),
                             peers(contest)});
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
