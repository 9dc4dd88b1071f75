#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "core/wire.hpp"
#include "drivers/kafka/client.hpp"

namespace ferry::kafka {

/// Sends a driver's publishes and copies, and answers each by its deadline. Thread-safe.
class Producer {
 public:
  /// Returns once a broker has answered. Throws `ConfigError` or `BrokerError`.
  Producer(Properties properties, const DriverContext& context, Deadline deadline);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();

  /// As `Driver::publish`.
  void publish(const std::vector<Outgoing>& messages, Deadline deadline,
               Driver::PublishCallback done);
  /// Looks a topic up anew, as it may be remembered as missing.
  void refresh(const std::string& topic, Deadline deadline);
  /// Waits for the publishes under way until `deadline`, and gives up on the rest.
  void close(Deadline deadline);

 private:
  /// A client and its topics. A fatal error, such as a lost sequence, makes it useless for good.
  struct Session {
    Session(const Properties& properties, const Logger& logger, Deadline deadline)
        : client(RD_KAFKA_PRODUCER, properties, logger, deadline) {}
    rd_kafka_topic_t* topic(const std::string& name);

    Client client;
    std::unordered_map<std::string, Topic> topics;
    /// By serial number, the weights of the records that were given up on and have had no report.
    /// librdkafka keeps them for its own `message.timeout.ms`.
    std::unordered_map<std::uintptr_t, std::size_t> overdue;
    /// Their sum for each topic, so that one with no leader does not stop the others.
    std::unordered_map<const rd_kafka_topic_t*, std::size_t> overdue_weights;
  };

  /// What it takes to tell whether a message may be sent again, and to count it as overdue.
  struct Sent {
    std::size_t key_hash = 0;
    bool twice = false;
    const rd_kafka_topic_t* topic = nullptr;
    std::size_t weight = 0;
  };

  /// One call of `publish`. A result is `unknown`, with no error, until its report comes.
  struct Batch {
    std::vector<PublishResult> results;
    boost::container::small_vector<Sent, 1> sent;
    std::size_t awaited = 0;
    Deadline deadline;
    Driver::PublishCallback done;
  };
  using Batches = std::vector<Batch>;
  using Reports = std::map<std::uintptr_t, const rd_kafka_message_t*>;  ///< By serial number.

  void await_broker(Deadline deadline);
  void serve_events();

  // These need the lock. They move the batches that are to be answered into `finished`.
  std::optional<std::string> send(const Outgoing& outgoing, std::uintptr_t serial, Sent& sent);
  void take_reports(rd_kafka_event_t* event, Batches& finished);
  void resend(const Reports& bystanders, Batches& finished);
  void answer(std::uintptr_t serial, PublishResult result, Batches& finished);
  /// The end of `batches_` if the message has been given up on.
  std::map<std::uintptr_t, Batch>::iterator batch_of(std::uintptr_t serial);
  void expire(Deadline due, const std::string& why, Batches& finished);
  void replace_session(Batches& finished);

  const Properties properties_;
  const core::WireNames names_;
  const Logger logger_;

  std::mutex mutex_;
  std::shared_ptr<Session> session_;
  /// By the serial number of their first message, so that a late report finds nothing.
  std::map<std::uintptr_t, Batch> batches_;
  std::uintptr_t next_serial_ = 0;
  Deadline next_expiry_ = Deadline::max();
  std::optional<Deadline> close_by_;
  std::string last_error_;  ///< Explains a timeout. A confirmation clears it.
  std::thread thread_;
};

}  // namespace ferry::kafka
