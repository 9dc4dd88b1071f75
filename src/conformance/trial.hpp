#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/connection.hpp>
#include <ferry/testing/conformance.hpp>

namespace ferry::conformance {

using Instant = std::chrono::steady_clock::time_point;
using Ids = std::multiset<std::string>;

/// Only a failing case waits this long.
inline constexpr Duration patience = std::chrono::seconds(30);
/// Brokers keep time in whole milliseconds, on a clock that is not ours.
inline constexpr Duration clock_slack{20};

inline Instant now() {
  return std::chrono::steady_clock::now();
}

/// Ends a case that the target cannot run.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Prints what part of a case the target cannot run, and why. The case goes on.
void skip_part(const std::string& why);

/// Polls until `condition` holds, or for `limit`. Returns whether it held.
bool holds_within(Duration limit, const std::function<bool()>& condition);
/// Polls until `condition` holds, and ends the case as failed if it never does.
void await(const std::string& what, const std::function<bool()>& condition);
/// Gives something that must not happen the time to happen.
void watch_for_a_moment();

/// Milliseconds from one instant to another, to compare with a delay that must not be cut short.
Duration::rep waited(Instant from, Instant to);

/// A small message. Its key is its id, so no broker makes it wait for another.
Envelope message(const std::string& id);
/// Messages with the ids `prefix-0`, `prefix-1` and so on.
std::vector<Envelope> messages(const std::string& prefix, int count);
Ids ids_of(const std::vector<Envelope>& envelopes);

/// One case's run against one target, on a queue of its own.
class Trial {
 public:
  /// With no name, the queue gets a new one.
  explicit Trial(Target broker, const std::string& name = {});

  // A case changes these before it first uses the broker.
  Target target;
  Options options;
  ConsumerOptions consumer;

  const std::string queue;
  const Capabilities can;

  [[nodiscard]] std::string new_queue_name() const;
  [[nodiscard]] QueueSpec spec() const;
  /// A trial of one group of the topic that has this one's name. Skips the case if the driver has
  /// no topics.
  [[nodiscard]] Trial group(const std::string& name) const;

  /// A retry delay too long to be waited out in process. It is no whole number of seconds, which
  /// shows up a broker that rounds down.
  [[nodiscard]] Duration stored_delay() const;
  /// Lets messages of different keys run side by side, however they fall into partitions.
  void ignore_partitions();
  /// Returns false if the target cannot.
  bool use_short_lease();

  /// A driver for the case to call, already connected. The case closes it.
  [[nodiscard]] std::shared_ptr<Driver> connect_driver() const;
  /// The first call connects and declares the queue, unless that is a reply queue.
  const Connection& connection();

  [[nodiscard]] Outgoing outgoing(const Envelope& envelope, Duration delay = {}) const;
  void publish(const Envelope& envelope, Duration delay = {});
  void publish(const std::vector<Envelope>& envelopes);
  /// Publishes without throwing.
  std::vector<PublishResult> try_publish(std::vector<Outgoing> batch);

  /// Waits until the dead-letter queue shows at least `count` messages. Sorted by id.
  std::vector<DeadLetter> await_dead_letters(std::size_t count);
  /// Waits until the queue counts this many as ready, if the broker tells.
  void await_ready(std::uint64_t count);
  /// Requires that nothing is left in the queue. Its consumers must have stopped.
  void await_empty();

 private:
  std::optional<Connection> connection_;
};

}  // namespace ferry::conformance
