// What the engine itself costs, on the memory broker.

#include <deque>
#include <string>
#include <thread>

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <ferry/asio.hpp>
#include <ferry/drivers/memory.hpp>
#include <ferry/metrics.hpp>

#include "pairs/pairs.hpp"

namespace ferry::bench {
namespace {

using namespace std::chrono_literals;

const Work work{.queue = "orders", .window = 256};

Broker filled_broker(const Run& run) {
  const memory::Broker broker;
  fill(broker.driver(), work, run.messages());
  return broker.driver();
}

void consume(Run& run) {
  consume_with_ferry(filled_broker(run), work, run);
}

void consume_with_metrics(Run& run) {
  consume_with_ferry(filled_broker(run), work, run,
                     {.log = quiet().log, .hooks = Metrics().hooks()});
}

/// It has no queue, and so neither acks nor frees a message.
void decode_alone(Run& run) {
  std::deque<std::string> bodies;
  for (std::size_t n = 0; n < run.messages(); ++n) bodies.push_back(order_json(n));
  for (const auto& body : bodies) run.arrived(sequence_of(decode<Order>(body)));
}

/// Encodes, publishes one at a time, consumes and decodes.
void end_to_end(Run& run) {
  App app{memory::Broker().driver(), bound_to(work)};
  app.consume(orders,
              on<"order.placed">([&](const Order& order) { run.arrived(sequence_of(order)); }));
  app.start();
  const auto publisher = app.publisher(orders);
  run.start();
  for (std::size_t n = 0; n < run.messages(); ++n) publisher.publish(make_order(n));
  run.wait_for_all();
}

constexpr int coroutines = 10'000;
constexpr auto handler_wait = 50ms;

// The broker is in this process, so a whole run's messages would count as the handlers' memory. It
// is fed as it goes, and keeps half as many again as the default prefetch.
void wait_in_coroutines(Run& run) {
  App app{memory::Broker().driver(), quiet()};
  app.consume(orders, {.concurrency = coroutines},
              on<"order.placed">([&](const Order& order) -> boost::asio::awaitable<void> {
                boost::asio::steady_timer timer{co_await boost::asio::this_coro::executor,
                                                handler_wait};
                co_await timer.async_wait(boost::asio::use_awaitable);
                run.arrived(sequence_of(order));
              }));
  const auto connection = app.connection();
  std::size_t sent = 0;
  const auto top_up = [&] {
    std::vector<Outgoing> batch;
    for (const auto end = std::min(run.messages(), run.arrivals() + std::size_t{3} * coroutines);
         sent < end; ++sent) {
      batch.push_back({"orders", {.type = "order.placed", .body = order_json(sent)}});
      if (batch.size() == 500 || sent + 1 == end) {
        connection.publish_batch(std::exchange(batch, {}));
      }
    }
  };

  top_up();
  run.start();
  app.start();
  for (; sent < run.messages(); top_up()) std::this_thread::sleep_for(5ms);
  run.wait_for_all();
}

std::vector<Benchmark> suite() {
  return {
      {.name = "consume",
       .messages = 300'000,
       .sides = {{.run = consume}, {"a bare loop that only decodes", decode_alone}},
       .judge = rate_of(0.5)},
      {.name = "metrics",
       .messages = 300'000,
       .rounds = 7,
       .sides = {{.run = consume_with_metrics}, {"Ferry with no metrics", consume}},
       .judge = rate_of(0.95)},
      {.name = "coroutines",
       .messages = 300'000,
       .sides = {{.run = wait_in_coroutines}},
       .judge = share_of_ideal(coroutines * (1.0s / handler_wait), 0.8, 100)},
      failing_pair(300'000, [](Run& run) { consume_with_failures(filled_broker(run), work, run); }),
      {.name = "watermill",
       .messages = 400'000,
       .sides = {{.run = end_to_end},
                 {.name = "Watermill's router on GoChannel",
                  .peer = {"watermill", "gochannel", std::to_string(work.window)},
                  .messages = 100'000}},
       .judge = rate_of(5)},
      idle_figure([](const Run&) { return memory::Broker().driver(); })};
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
