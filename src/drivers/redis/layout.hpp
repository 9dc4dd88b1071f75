#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <ferry/subscription.hpp>

#include "core/wire.hpp"
#include "drivers/redis/resp.hpp"

// Where messages are stored, and how. Stored messages depend on all of this.

namespace ferry::redis {

inline constexpr std::string_view default_group = "ferry";

/// The key of a queue's stream: its name, except that `orders.dlq` is `{orders}.dlq`.
std::string stream_key(std::string_view queue);

/// The keys of one group on one queue. They share a hash slot.
struct Keys {
  explicit Keys(std::string_view queue, std::string_view group_name = default_group);

  std::string group;
  std::string stream;
  std::string delayed;      ///< A stream of delayed publishes, which no group has seen yet.
  std::string delayed_due;  ///< A sorted set of their ids, scored by when they are due.
  std::string retry;        ///< The same pair for this group's retries.
  std::string retry_due;
  std::string marks;  ///< A sorted set of "source id", scored by the entry's crash marks.
};

/// Empty if dead letters are off.
std::string dead_letter_queue(const QueueSpec& spec);

/// Messages as the fields of stream entries.
class EntryFormat {
 public:
  EntryFormat(std::string header_prefix, std::string body_field);

  /// Appends names and values, as XADD takes them.
  void write(const Envelope& message, Command& command) const;
  /// Takes an id and its fields, as XRANGE gives them.
  [[nodiscard]] std::shared_ptr<Envelope> read(Reply entry) const;

 private:
  core::WireNames names_;
  std::string body_field_;
};

}  // namespace ferry::redis
