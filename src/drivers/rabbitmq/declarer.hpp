#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "drivers/rabbitmq/channel.hpp"
#include "drivers/rabbitmq/topology.hpp"

namespace ferry::rabbitmq {

/// AMQP cannot read a queue's arguments. A declaration shows only whether they are those it gives.
enum class Match { as_declared, plain_classic, unknown };

struct Findings {
  struct QueueFacts {
    Match match = Match::unknown;
    std::uint32_t ready = 0;
    std::uint32_t consumers = 0;
    bool transient = false;  ///< It was found to be auto-delete, or not durable.
    Duration answered_in{};
  };

  std::optional<Fault> fault{};
  std::map<std::string, QueueFacts> queues{};
  Duration opened_in{};  ///< How long the broker took to open a channel.
};

/// Carries out a plan, through lost connections, until it is done, refused or out of time.
class Declarer final : private Channel::Listener {
 public:
  /// Called once, unless the declarer is destroyed first, which this may do.
  using Done = std::function<void(Findings)>;

  Declarer(Connector& connector, Plan plan, Deadline deadline, Done done);

 private:
  /// A declaration that is refused is tried in the next way.
  enum class Way { declare, verify, declare_as_classic };

  void on_open() override;
  void on_method(const Method& method) override;
  void on_closed(const Fault& fault) override;

  void open_channel();
  void ask();
  [[nodiscard]] Duration waited() const;
  void ask_for_queue(const Declaration& queue);
  void on_refused(const Fault& fault);
  void move_on();
  void finish(std::optional<Fault> fault);

  Connector& connector_;
  const Plan plan_;
  Done done_;
  net::Timer timeout_;
  std::optional<Channel> channel_;
  std::size_t next_ = 0;
  Deadline waiting_since_{};
  bool asked_ = false;  ///< On this channel.
  Way way_ = Way::declare;
  std::optional<Fault> refusal_;  ///< Of the first way.
  Findings findings_;
};

}  // namespace ferry::rabbitmq
