#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "drivers/nats/client.hpp"
#include "drivers/nats/layout.hpp"

namespace ferry::nats {

/// The streams of one queue, or of one group of a topic.
struct Topology {
  /// Throws `ConfigError` for what NATS cannot do.
  Topology(const Options& options, const QueueSpec& spec);

  /// The first is the queue's or the group's own, and takes its retries. A topic's is the second.
  std::vector<Source> sources;
  std::string dead_letter_queue;
  std::optional<Stream> dead_letters;
};

struct ConsumerFacts {
  Duration ack_wait = forever;
  std::string created{};  ///< Tells a consumer from an earlier one of its name.
  bool bounds_pending = false;
};

struct StreamState {
  std::uint64_t messages = 0;
  std::uint64_t first_sequence = 0;
  std::uint64_t last_sequence = 0;
  std::uint64_t consumers = 0;
  std::string created{};
};

/// How far a stream's consumer has got.
struct Progress {
  std::uint64_t unacked = 0;
  std::uint64_t last_delivered = 0;
  bool exists = false;
};

struct Stored {
  std::uint64_t sequence = 0;
  Received message{};
};

/// JetStream's management API. Each call ends in one of its two callbacks.
class JetStream {
 public:
  template <typename Result>
  using Then = std::function<void(Result)>;

  JetStream(Client& client, Logger logger, bool may_create)
      : client_(&client), logger_(std::move(logger)), may_create_(may_create) {}

  /// These create what is missing, and refuse what would lose or strand messages.
  void ensure(const Stream& stream, Then<StreamState> then, const net::OnFault& fail) const;
  /// Gives the facts of the work streams' consumers, taken together.
  void ensure(const Topology& topology, Then<ConsumerFacts> then, const net::OnFault& fail) const;
  /// The stream of crash marks keeps the latest message of each subject, for a week.
  void ensure_marks(net::Task then, const net::OnFault& fail) const;

  /// What does not exist counts as empty.
  void state(const Stream& stream, Then<StreamState> then, const net::OnFault& fail) const;
  void progress(const Stream& stream, Then<Progress> then, const net::OnFault& fail) const;
  /// The body of the last message with that subject.
  void latest(const Stream& stream, const std::string& subject, Then<std::string> then,
              const net::OnFault& fail) const;

  /// Reads, in order, the messages at `count` sequences from `first` on. If the last of those has
  /// none, the next message stands in for it, however far on. They stay where they are.
  void peek(const Stream& stream, std::uint64_t first, std::size_t count,
            Then<std::vector<Stored>> then, const net::OnFault& fail) const;
  /// Removes at least one message. Those that have gone already are no fault.
  void erase(const Stream& stream, const std::vector<std::uint64_t>& sequences, net::Task then,
             const net::OnFault& fail) const;

 private:
  void ensure_consumer(const Stream& stream, Duration ack_wait, Then<ConsumerFacts> then,
                       const net::OnFault& fail) const;
  void ensure_sources(std::vector<Source> sources, const ConsumerFacts& so_far,
                      Then<ConsumerFacts> then, const net::OnFault& fail) const;

  Client* client_;
  Logger logger_;
  bool may_create_;
};

/// The subject of an operation on a stream's consumer, such as "INFO".
std::string consumer_api(std::string_view operation, const Stream& stream);

/// Reads the reply to a publish.
PublishResult publish_result(const Answer& answer, bool with_position = false);

}  // namespace ferry::nats
