#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "drivers/nats/scheduler.hpp"
#include "net/client/attachment.hpp"

namespace ferry::nats {

/// One worker of a queue's durable consumer, on a connection of its own.
/// A token's id is the message's sequence, and its epoch counts deliveries.
class Consumer final : public net::Attachment {
 public:
  Consumer(net::EventLoop& loop, Options options, std::shared_ptr<Wires> wires,
           const DriverContext& context, Topology topology, std::size_t prefetch,
           Receiver& receiver);

 private:
  struct Arrival {
    Received message;
    Origin origin;
    Deadline leased_until;
  };

  struct Held {
    std::uint64_t epoch = 0;
    std::string ack_subject{};
    std::int64_t stored_at = 0;
    Deadline leased_until{};
    bool finishing = false;  ///< A final step is under way.
  };

  void prepare() override;
  void advance() override;
  void perform(std::vector<Step> steps) override;
  void abandon(const Step& step, const std::string& cause) override;
  void renew(const std::vector<Token>& tokens) override;

  void deliver_arrivals();
  /// Whether `arrival` is a message that is held already, and whose lease goes on.
  bool continues(const Arrival& arrival);
  void give_back();
  void copy(const Step& step);
  /// The server takes acks in order, so the answer to the last one confirms them all.
  void send_acks(std::vector<Frame> acks, Client::OnAnswer on_answer);
  /// Null if the delivery is no longer ours.
  Held* find(Token token);
  [[nodiscard]] Deadline lease_from_now() const;
  void lose(Token token);
  void recall_lost();

  Options options_;
  Topology topology_;
  std::size_t prefetch_;
  Client client_;
  JetStream jetstream_;
  Sender sender_;
  Puller puller_;
  Scheduler scheduler_;

  bool preparing_ = false;
  std::string created_;
  /// Pulls are sent along with final steps. What they bring waits here for those steps' results.
  std::deque<Arrival> arrivals_;
  std::unordered_map<std::uint64_t, Held> held_;
  std::size_t finishing_ = 0;
  std::uint64_t last_epoch_ = 0;
  std::vector<std::uint64_t> lost_epochs_;
  bool giving_back_ = false;
};

}  // namespace ferry::nats
