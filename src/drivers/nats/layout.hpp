#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/subscription.hpp>

#include "core/wire.hpp"

// Where messages are stored, and how. Stored messages depend on all of this.

namespace ferry::nats {

/// The one durable consumer of each stream but a topic's, which all workers share.
inline constexpr std::string_view durable = "ferry";

/// The server drops a message that repeats this header's value within two minutes.
inline constexpr std::string_view deduplication_header = "Nats-Msg-Id";
/// Starts that value on a delayed message, which is thus moved to a queue only once.
inline constexpr std::string_view delayed_id_prefix = "ferry-due:";

struct Group {
  std::string topic;
  std::string name;
};

struct Stream {
  std::string name;
  std::string subject;
  std::string consumer{durable};
  /// Empty for a work queue. A topic's stream keeps a message only for the consumers that it has.
  std::string topic{};
  /// For a sender from outside the group that reads the stream: that group, which must exist.
  std::optional<Group> only_for{};
};

/// A stream that workers read, and the one in which messages wait to be moved there.
struct Source {
  Stream work;
  Stream delayed;

  [[nodiscard]] const Stream& stream_for(Duration delay) const {
    return delay > Duration::zero() ? delayed : work;
  }
};

bool is_prefix(std::string_view prefix);

// These throw `ConfigError` if a name is too long.

Stream work_stream(std::string_view prefix, std::string_view queue);
Source queue_source(std::string_view prefix, std::string_view queue);
/// What is published to all groups. A publisher names no group.
Source topic_source(std::string_view prefix, std::string_view topic, std::string_view group = {});
/// What is for one group alone: its retries and redriven letters.
Source group_source(std::string_view prefix, std::string_view topic, std::string_view group);
std::string reply_subject(std::string_view prefix, std::string_view queue);

/// What the subject for acking a delivery says about it.
struct Origin {
  std::uint32_t deliveries = 1;
  std::uint64_t sequence = 0;
  std::int64_t stored_at = 0;  ///< In nanoseconds. A stream made anew repeats sequences only.
  std::uint64_t serial = 0;    ///< Counts the consumer's deliveries, to all of its workers.

  /// Nothing if `subject` is not such a subject.
  static std::optional<Origin> of(std::string_view subject);
  [[nodiscard]] std::string id() const;
};

/// The crash marks of all queues and groups.
Stream marks_stream(std::string_view prefix);
/// Where those of one stored message are, for the consumer that `work` names.
std::string marks_subject(std::string_view prefix, const Stream& work, const Origin& origin);

/// The text of a header block after its version, such as "409 Consumer Deleted".
std::string_view status_of(std::string_view block);

/// Calls `visit` with each name and value of a header block, as they were sent.
void for_each_header(std::string_view block,
                     const std::function<void(std::string_view, std::string_view)>& visit);

/// The name under which one of the server's own headers tells it nothing.
std::string disarmed(std::string_view name, const core::WireNames& names);

/// The message's fields and headers, with the values that NATS would alter encoded. Throws
/// `ConfigError` for a name that it cannot carry.
Headers write_headers(const Envelope& message, const core::WireNames& names);

/// Headers that tell the server what to do are renamed, so that they do not act again on a copy: a
/// repeated `Nats-Msg-Id` would have it dropped. A message with no id of Ferry's gets its
/// deduplication id, else none.
std::shared_ptr<Envelope> read_message(std::string_view block, std::string body,
                                       const core::WireNames& names);

}  // namespace ferry::nats
