// What the engine itself costs: typed orders through the memory broker, against decoding alone.
// Then what metrics add to that.

#include <deque>
#include <string>

#include <ferry/drivers/memory.hpp>
#include <ferry/ferry.hpp>
#include <ferry/metrics.hpp>

#include "harness/harness.hpp"
#include "order.hpp"

namespace ferry::bench {
namespace {

constexpr auto orders = queue<"orders">(event<"order.placed", Order>);

Envelope order_message(std::size_t sequence) {
  return {.id = std::to_string(sequence),
          .type = "order.placed",
          .body = order_json(sequence),
          .content_type = "application/json"};
}

void consume_with(const Hooks& hooks, Run& run) {
  const memory::Broker broker;
  const LogOptions log{.level = LogLevel::warn};
  App app{broker.driver(), {.log = log, .hooks = hooks}};
  for (std::size_t n = 0; n < run.messages(); ++n) {
    app.connection().publish({.queue = "orders", .message = order_message(n)});
  }
  app.consume(orders,
              on<"order.placed">([&](const Order& order) { run.arrived(sequence_of(order)); }));

  run.start();
  app.start();
  run.wait_for_all();
  app.drain().wait();
  run.stop();
}

void consume_with_ferry(Run& run) {
  consume_with({}, run);
}

void consume_with_metrics(Run& run) {
  consume_with(Metrics().hooks(), run);
}

/// It has no queue, and so neither acks nor frees a message.
void decode_alone(Run& run) {
  std::deque<Envelope> messages;
  for (std::size_t n = 0; n < run.messages(); ++n) messages.push_back(order_message(n));

  run.start();
  for (const Envelope& message : messages) run.arrived(sequence_of(decode<Order>(message)));
  run.stop();
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  return run_suite(argc, argv,
                   {.pairs = {{.name = "consume",
                               .baseline = "a bare loop that only decodes",
                               .target = 0.5,
                               .messages = 500'000,
                               .rounds = 7,
                               .run_ferry = consume_with_ferry,
                               .run_baseline = decode_alone},
                              {.name = "metrics",
                               .baseline = "Ferry with no metrics",
                               .target = 0.95,
                               .messages = 500'000,
                               .rounds = 7,
                               .run_ferry = consume_with_metrics,
                               .run_baseline = consume_with_ferry}}});
}
