#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/harness.hpp"
#include "pairs/on_ferry.hpp"

// Ferry against loops on a broker's own client library, which read and write the same JSON with the
// same codec.

namespace ferry::bench {

/// Sends what Ferry would, with at most the work's window unconfirmed. It throws on a refusal.
class RawPublisher {
 public:
  virtual ~RawPublisher() = default;
  virtual void send(std::size_t sequence) = 0;
  virtual void await_confirms() = 0;
};

/// Whether a publisher may keep a message to write it with the next.
enum class Pace { in_bulk, one_by_one };

template <class Kind>
std::unique_ptr<RawPublisher> make_publisher(const Work& work, const Run& run, Pace pace) {
  return std::make_unique<Kind>(work, run, pace);
}

struct Load {
  int window = 0;
  std::size_t messages = 0;
};

/// Numbers of messages are chosen for runs of about a second, and less for the variants.
struct Loads {
  Load orders{};
  std::size_t of_16k = 0;
  std::size_t of_1m = 0;
};

struct Contest {
  std::string client{};
  std::function<Broker(const Run&)> broker{};

  Loads consuming{};
  std::size_t with_defaults = 0;
  double consume_target = 0.95;
  /// Decodes and acks every message, and returns once the broker has the acks.
  std::function<void(const Work&, Run&)> raw_consume{};

  Loads publishing{};
  /// A form of publishing that has no more unconfirmed than the raw publisher.
  std::function<void(const Broker&, const Work&, Run&)> ferry_publish{};
  std::function<std::unique_ptr<RawPublisher>(const Work&, const Run&, Pace)> raw_publisher{};

  /// Replaces a raw publisher and a raw consumer on two threads, in the latency pair.
  std::function<void(const Work&, Run&)> raw_relay{};
  std::function<void(const std::string& queue)> delete_queue = [](const auto& /*queue*/) {};
  /// Reading removes nothing, so all runs can read one queue, each as a group of its own.
  bool is_log = false;
  std::function<std::string(std::size_t sequence)> key_of{};
};

/// Ferry against the raw consumer, on a queue filled beforehand.
Benchmark consume_pair(const Contest& contest, std::string name, Load load,
                       std::size_t body_size = order_json_size);

/// Ferry against the raw publisher.
Benchmark publish_pair(const Contest& contest, std::string name, Load load,
                       std::size_t body_size = order_json_size);

/// Ferry with one message in ten failing once, against Ferry with none.
Benchmark failing_pair(std::size_t messages, const Step& run);

Benchmark idle_figure(const std::function<Broker(const Run&)>& broker);

/// Consuming and publishing at each size, latency, `others`, and idleness. That comes last, as it
/// leaves many queues behind.
std::vector<Benchmark> suite_for(const Contest& contest, const std::vector<Benchmark>& others = {});

}  // namespace ferry::bench
