#pragma once

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/ferry.hpp>

#include "harness/harness.hpp"
#include "order.hpp"

// Ferry's consumer and publisher, against batched loops on a broker's own client library.
// Both sides connect and close within the measured time, and read or write the same JSON.

namespace ferry::bench {

struct RawClient {
  std::string name{};

  std::function<Broker()> broker{};
  /// Handle and ack, or publish, every message of the run's queue in batches of this size.
  std::function<void(Run&, int batch)> consume{};
  std::function<void(Run&, int batch)> publish{};
  std::function<void(Run&)> delete_queue{};
};

class RawClientPairs {
 public:
  explicit RawClientPairs(RawClient raw) : raw_(std::move(raw)) {}

  [[nodiscard]] Pair consuming(int batch, std::size_t messages) const {
    return {.name = "consume-" + std::to_string(batch),
            .baseline = raw_.name + ", fetching and acking " + std::to_string(batch) + " at a time",
            .target = 0.9,
            .messages = messages,
            .prepare = [*this](Run& run) { publish(run, 1000); },
            .run_ferry = timed([*this, batch](Run& run) { consume(run, batch); }),
            .run_baseline = timed([*this, batch](Run& run) { raw_.consume(run, batch); }),
            .clean_up = [*this](Run& run) { require_left(run, 0); }};
  }

  [[nodiscard]] Pair publishing(int batch, std::size_t messages) const {
    return {.name = "publish-" + std::to_string(batch),
            .baseline = raw_.name + ", awaiting " + std::to_string(batch) + " confirms at a time",
            .target = 0.9,
            .messages = messages,
            .prepare = [*this](Run& run) { connection().declare(run.name()); },
            .run_ferry = timed([*this, batch](Run& run) { publish(run, batch); }),
            .run_baseline = timed([*this, batch](Run& run) { raw_.publish(run, batch); }),
            .clean_up = [*this](Run& run) { require_left(run, run.messages()); }};
  }

 private:
  static Step timed(Step step) {
    return [step = std::move(step)](Run& run) {
      run.start();
      step(run);
      run.stop();
    };
  }

  static Options quiet() { return {.log = {.level = LogLevel::warn}}; }
  [[nodiscard]] Connection connection() const { return connect(raw_.broker(), quiet()); }

  void consume(Run& run, int batch) const {
    const auto handle = [&run](const Message& message) {
      run.arrived(sequence_of(decode<Order>(message.body())));
      return Outcome::ack();
    };
    App app(raw_.broker(), quiet());
    app.consume({.queue = run.name(),
                 .options = {.prefetch = batch},
                 .handlers = {{.types = {"order.placed"}, .run = handle}}});
    app.start();
    run.wait_for_all();
    app.drain().wait();
  }

  void publish(Run& run, std::size_t batch) const {
    const auto link = connection();
    link.declare(run.name());
    std::size_t confirmed = 0;
    while (confirmed < run.messages()) {
      std::vector<Outgoing> messages(std::min(batch, run.messages() - confirmed));
      for (auto sequence = confirmed; auto& outgoing : messages) {
        outgoing.queue = run.name();
        outgoing.message = {.type = "order.placed",
                            .body = encode(make_order(sequence++)),
                            .content_type = "application/json"};
      }
      confirmed += link.publish_batch(std::move(messages)).size();
    }
    run.confirmed(confirmed);
  }

  void require_left(Run& run, std::size_t messages) const {
    const auto left = connection().count(run.name());
    raw_.delete_queue(run);
    if (left.ready != messages || left.in_flight != 0U) {
      throw std::runtime_error("the queue does not hold what the run should have left in it");
    }
  }

  RawClient raw_;
};

}  // namespace ferry::bench
