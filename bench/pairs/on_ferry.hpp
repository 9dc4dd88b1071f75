#pragma once

#include <functional>
#include <string>

#include <ferry/ferry.hpp>

#include "harness/run.hpp"
#include "order.hpp"

// Ferry's side of the benchmarks that several brokers share.

namespace ferry::bench {

inline constexpr auto orders = queue<"orders">(event<"order.placed", Order>);

/// A queue, and how a run uses it. Both sides of a pair get the same.
struct Work {
  std::string queue{};
  std::string group{};
  /// The prefetch of a consumer, or the most unconfirmed messages of a publisher.
  int window = 0;
  std::size_t body_size = order_json_size;
  /// Gives each message a key, if set.
  std::function<std::string(std::size_t sequence)> key_of{};
};

/// Ferry's prefetch with the default settings.
inline constexpr int default_prefetch = 16;

inline Options quiet() {
  return {.log = {.level = LogLevel::warn}};
}

/// `options`, with the consumer of `orders` bound to the work's queue, group and window.
Options bound_to(const Work& work, Options options = quiet());

/// Starts the app, and drains it once every message has arrived.
void run_to_the_end(App& app, const Run& run);

void consume_with_ferry(const Broker& broker, const Work& work, Run& run,
                        Options options = quiet());

/// The clock starts when a first message is confirmed, with the link open.
void publish_in_batches(const Broker& broker, const Work& work, Run& run);
void publish_in_a_sliding_window(const Broker& broker, const Work& work, Run& run);

/// One app publishes on a `Schedule`, and consumes.
void relay_on_schedule(const Broker& broker, const Work& work, Run& run);

/// Measures the nine messages in ten that never fail. In a baseline run, the tenth does not either.
void consume_with_failures(const Broker& broker, const Work& work, Run& run);

/// The figure is the percentage of a core that `run.messages() / 2` waiting consumers take.
void stay_idle(const Broker& broker, Run& run);

/// Declares the queue and puts orders in it.
void fill(const Broker& broker, const Work& work, std::size_t count, const Headers& headers = {});

/// Throws unless the queue comes to hold this many messages, with none in flight.
void require_left(const Broker& broker, const Work& work, std::size_t count);

}  // namespace ferry::bench
