#include "pairs/on_ferry.hpp"

#include <algorithm>
#include <deque>
#include <stdexcept>
#include <thread>
#include <utility>

#include "harness/schedule.hpp"

namespace ferry::bench {
namespace {

using namespace std::chrono_literals;

/// The typed publisher, on the work's queue.
class Outbound {
 public:
  Outbound(const Connection& connection, const Work& work)
      : publisher_{connection.publisher(orders)}, work_{work} {}

  [[nodiscard]] Outgoing order(std::size_t sequence) const {
    auto outgoing = publisher_.prepare(make_order(sequence, work_.body_size));
    outgoing.queue = work_.queue;
    if (work_.key_of) outgoing.message.key = work_.key_of(sequence);
    return outgoing;
  }

 private:
  Publisher<decltype(orders)> publisher_;
  const Work& work_;
};

void consume_orders(App& app, Run& run) {
  app.consume(orders,
              on<"order.placed">([&run](const Order& order) { run.arrived(sequence_of(order)); }));
}

/// A broker's counts may lag behind what it has been told.
bool comes_true(const std::function<bool()>& condition) {
  const auto deadline = Instant::clock::now() + 60s;
  while (!condition()) {
    if (Instant::clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

/// Times the messages that do not fail. If failures stall them, it ends the measurement after two
/// seconds and lets the rest succeed, so that the run does not take minutes.
class FailingHandler {
 public:
  explicit FailingHandler(Run& run) : run_{run} {}

  void handle(const Order& order, const Message& message) {
    const auto sequence = sequence_of(order);
    if (sequence % 10 != 9) {
      count_good();
    } else if (measuring_ && message.attempt() == 1 && !run_.is_baseline()) {
      throw std::runtime_error("this order fails once");
    }
    run_.arrived(sequence);
  }

 private:
  void count_good() {
    if (++good_ == 1) deadline_ = Instant::clock::now() + 2s;
    const bool all = good_ == run_.messages() - run_.messages() / 10;
    if (all || (good_ % 64 == 0 && Instant::clock::now() > deadline_)) {
      run_.stop_after(good_);
      measuring_ = false;
    }
  }

  Run& run_;
  std::size_t good_ = 0;
  Instant deadline_;
  bool measuring_ = true;
};

}  // namespace

Options bound_to(const Work& work, Options options) {
  auto& binding = options.bindings.consumers[std::string(orders.queue)];
  binding.queue = work.queue;
  if (!work.group.empty()) binding.group = work.group;
  if (work.window != default_prefetch) binding.prefetch = work.window;
  return options;
}

void run_to_the_end(App& app, const Run& run) {
  app.start();
  run.wait_for_all();
  if (!app.drain().get().clean()) throw std::runtime_error("the drain left work undone");
}

void consume_with_ferry(const Broker& broker, const Work& work, Run& run, Options options) {
  App app{broker, bound_to(work, std::move(options))};
  consume_orders(app, run);
  run_to_the_end(app, run);
}

void publish_in_batches(const Broker& broker, const Work& work, Run& run) {
  const auto connection = connect(broker, quiet());
  const Outbound outbound{connection, work};
  connection.publish(outbound.order(0));
  run.start();
  std::size_t confirmed = 1;
  while (confirmed < run.messages()) {
    const auto end = std::min(confirmed + work.window, run.messages());
    std::vector<Outgoing> batch;
    batch.reserve(end - confirmed);
    for (auto next = confirmed; next < end; ++next) batch.push_back(outbound.order(next));
    confirmed += connection.publish_batch(std::move(batch)).size();
  }
  run.stop_after(confirmed - 1);
  run.confirmed(confirmed);
}

void publish_in_a_sliding_window(const Broker& broker, const Work& work, Run& run) {
  const auto connection = connect(broker, quiet());
  const Outbound outbound{connection, work};
  connection.publish(outbound.order(0));
  run.start();
  std::deque<PendingPublish> pending;
  for (std::size_t sequence = 1; sequence < run.messages(); ++sequence) {
    if (std::ssize(pending) == work.window) {
      pending.front().get();
      pending.pop_front();
    }
    pending.push_back(connection.publish_async(outbound.order(sequence)));
  }
  for (const auto& each : pending) each.get();
  run.stop_after(run.messages() - 1);
  run.confirmed(run.messages());
}

void relay_on_schedule(const Broker& broker, const Work& work, Run& run) {
  Schedule schedule{run};
  App app{broker, bound_to(work)};
  consume_orders(app, run);
  app.start();
  const auto connection = app.connection();
  const Outbound outbound{connection, work};
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    schedule.wait_until_due(sequence);
    connection.publish_async(outbound.order(sequence));
  }
  schedule.finish();
}

void consume_with_failures(const Broker& broker, const Work& work, Run& run) {
  FailingHandler handler{run};
  // Each failure would be a warning, and the terminal's speed is not Ferry's.
  App app{broker, bound_to(work, {.log = {.level = LogLevel::error}})};
  app.consume(orders, {.retry = Retry{.delay = 1s}},
              on<"order.placed">([&](const Order& order, const Message& message) {
                handler.handle(order, message);
              }));
  run_to_the_end(app, run);
}

// A message to each consumer before and after the wait shows that all were subscribed throughout.
void stay_idle(const Broker& broker, Run& run) {
  const auto consumers = run.messages() / 2;
  const auto queue_of = [&](std::size_t n) {
    return run.name() + '-' + std::to_string(n % consumers);
  };
  const auto handle = [&](const Message& message) {
    run.arrived(std::stoul(message.body()));
    return Outcome::ack();
  };
  App app{broker, quiet()};
  for (std::size_t n = 0; n < consumers; ++n) {
    app.consume({.queue = queue_of(n), .handlers = {{.run = handle}}});
  }
  app.start();
  const auto greet_each = [&](std::size_t first) {
    for (auto n = first; n < first + consumers; ++n) {
      app.connection().publish({queue_of(n), {.body = std::to_string(n)}});
    }
    if (!comes_true([&] { return run.arrivals() == first + consumers; })) {
      throw std::runtime_error("a consumer did not get its message");
    }
  };

  greet_each(0);
  std::this_thread::sleep_for(1s);  // Those messages' acks are not idleness.
  const auto began = Instant::clock::now();
  const auto cpu_before = cpu_time_of(::getpid());
  std::this_thread::sleep_for(3s);
  run.figure(100 * ((cpu_time_of(::getpid()) - cpu_before) / (Instant::clock::now() - began)));
  greet_each(consumers);
}

void fill(const Broker& broker, const Work& work, std::size_t count, const Headers& headers) {
  const auto connection = connect(broker, quiet());
  connection.declare(work.queue, {.group = work.group});
  const Outbound outbound{connection, work};
  const auto batch_size = std::min<std::size_t>(4000, (std::size_t{16} << 20U) / work.body_size);
  std::vector<Outgoing> batch;
  for (std::size_t sequence = 0; sequence < count; ++sequence) {
    batch.emplace_back(outbound.order(sequence)).message.headers = headers;
    if (batch.size() == batch_size || sequence + 1 == count) {
      connection.publish_batch(std::exchange(batch, {}));
    }
  }
}

void require_left(const Broker& broker, const Work& work, std::size_t count) {
  const auto connection = connect(broker, quiet());
  QueueCounts left;
  const auto is_right = [&] {
    left = connection.count(work.queue, {.group = work.group});
    return left.ready == count && left.in_flight.value_or(0) == 0;
  };
  if (comes_true(is_right)) return;
  throw std::runtime_error("the queue should hold " + std::to_string(count) + " messages, not " +
                           std::to_string(left.ready.value_or(0)) + " and " +
                           std::to_string(left.in_flight.value_or(0)) + " in flight");
}

}  // namespace ferry::bench
