#pragma once

// What a consumer needs on the broker, as data. Nothing here does I/O.

#include <map>
#include <string>
#include <vector>

#include <ferry/drivers/rabbitmq.hpp>

namespace ferry::rabbitmq {

inline const std::string queue_type_argument = "x-queue-type";
inline const std::string delivery_limit_argument = "x-delivery-limit";

struct Declaration {
  enum class Kind { exchange, queue, exchange_binding, queue_binding, queue_deletion };
  enum class Need {
    existing,  ///< It is only verified.
    any,       ///< It is made if it is missing, and otherwise used as it is.
    exact,     ///< It is made if it is missing, and must not differ.
    optional,  ///< The plan goes on without it.
  };

  Kind kind = Kind::queue;
  Need need = Need::any;
  std::string name{};  ///< For a binding, its destination.
  Arguments arguments{};
  std::string exchange_type{};
  std::string source{};
  std::string routing_key{};
  bool exclusive = false;  ///< A queue that is not durable, and ends with the connection.
};

using Plan = std::vector<Declaration>;

/// One consumer's queues and settings, with the defaults filled in.
struct Layout {
  std::string queue{};
  std::string dead_letter_queue{};
  std::map<Duration, std::string> delay_queues{};
  Plan plan{};
  ConsumerOptions consumer{};
  /// The queue is declared with a delivery limit of the user's.
  bool limits_deliveries = false;
  bool takes_replies = false;  ///< The queue lasts only as long as its subscription.
};

/// The queue of a topic's group. No two pairs of topic and group have the same.
std::string group_queue(const std::string& topic, std::string_view group);

/// The exchanges and queues that the options list.
Plan shared_plan(const Options& options);
/// Throws `ConfigError`. It calls the user's naming functions.
Layout layout_of(const QueueSpec& spec, const Options& options);

/// A queue of this type that drops no message for being delivered often.
Arguments plain_queue(QueueType type);
/// A queue whose messages go on to `exchange` after `delay`, and are kept until that succeeds.
Arguments delay_queue(Duration delay, const std::string& exchange);

/// These throw `ConfigError` for what AMQP cannot carry. `what` is such as "the queue name".
void check_length(std::string_view what, std::string_view text);
void check_name(std::string_view what, std::string_view name);
void check(const Arguments& arguments);

}  // namespace ferry::rabbitmq
