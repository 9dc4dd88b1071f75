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

/// The one durable consumer of each stream, which all workers share.
inline constexpr std::string_view durable = "ferry";

/// The server drops a message that repeats this header's value within two minutes.
inline constexpr std::string_view deduplication_header = "Nats-Msg-Id";
/// Starts that value on a delayed message, which is thus moved to its queue only once.
inline constexpr std::string_view delayed_id_prefix = "ferry-due:";

struct Stream {
  std::string name;
  std::string subject;
};

bool is_prefix(std::string_view prefix);

/// Both throw `ConfigError` if the name is too long.
Stream work_stream(std::string_view prefix, std::string_view queue);
Stream delay_stream(std::string_view prefix, std::string_view queue);

/// Empty if dead letters are off.
std::string dead_letter_queue(const QueueSpec& spec);

/// What the subject for acking a delivery says about it.
struct Origin {
  std::uint32_t deliveries = 1;
  std::uint64_t sequence = 0;
  std::int64_t stored_at = 0;  ///< In nanoseconds. A stream made anew repeats sequences only.

  /// Nothing if `subject` is not such a subject.
  static std::optional<Origin> of(std::string_view subject);
  [[nodiscard]] std::string id() const;
};

/// The text of a header block after its version, such as "409 Consumer Deleted".
std::string_view status_of(std::string_view block);

/// Calls `visit` with each name and value of a header block, as they were sent.
void for_each_header(std::string_view block,
                     const std::function<void(std::string_view, std::string_view)>& visit);

/// Reads a header block. Headers that tell the server what to do are renamed, so that they do not
/// act again on a copy: a repeated `Nats-Msg-Id` would have it dropped.
Headers read_headers(std::string_view block, const core::WireNames& names);

/// Encodes the values that NATS would alter. Throws `ConfigError` for a name that it cannot carry.
Headers write_headers(const Headers& headers);

/// A message with no id of Ferry's gets its deduplication id, else none.
std::shared_ptr<Envelope> read_message(std::string_view block, std::string body,
                                       const core::WireNames& names);

}  // namespace ferry::nats
