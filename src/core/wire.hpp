#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/envelope.hpp>

namespace ferry::core {

/// The names of the headers that Ferry writes. Stored messages depend on them.
struct WireNames {
  explicit WireNames(std::string header_prefix = "x-ferry-");

  std::string prefix;

  // The fields of an envelope, where a broker has no place for them.
  std::string id = prefix + "id";
  std::string type = prefix + "type";
  std::string key = prefix + "key";
  std::string correlation_id = prefix + "correlation-id";
  std::string reply_to = prefix + "reply-to";
  std::string timestamp = prefix + "timestamp";
  std::string tombstone = prefix + "tombstone";
  std::string content_type = "content-type";
  std::string content_encoding = "content-encoding";

  // Retries. `not_before`, in epoch milliseconds, is the drivers' to write and to remove.
  std::string attempt = prefix + "attempt";
  std::string not_before = prefix + "not-before";

  // Dead letters.
  std::string reason = prefix + "dead-letter-reason";
  std::string error = prefix + "error";
  std::string original_queue = prefix + "original-queue";
  std::string attempts = prefix + "attempts";
  std::string failed_at = prefix + "failed-at";
  std::string consumer_group = prefix + "consumer-group";
  std::string redrives = prefix + "redrives";

  std::string version = prefix + "version";
  std::string made_up_id = prefix + "made-up-id";  ///< On the retry of a message that had no id.

  // Requests. A reply that reports a failure has `error` too.
  std::string request = prefix + "request";
  std::string failure = prefix + "failure";
  std::string status = prefix + "status";
};

/// The fields that a broker carries by itself, which therefore need no header.
struct NativeFields {
  bool key = false;
  bool timestamp = false;
  bool tombstone = false;
};

/// For brokers that have only headers and a body: `message`'s headers, and one for each field.
Headers flatten(const Envelope& message, const WireNames& names, NativeFields native = {});
/// The same with no copy made: shows `visit` each header's name, value and `native`.
void flatten(
    const Envelope& message, const WireNames& names, NativeFields native,
    const std::function<void(std::string_view, std::string_view, std::string_view)>& visit);

/// Undoes `flatten`: moves the headers that stand for fields into those fields.
void lift(Envelope& message, const WireNames& names, NativeFields native = {});
/// The same for one header, as it is read. Returns false if it is not a field, and should be kept.
bool lift_header(Envelope& message, std::string_view name, std::string_view value,
                 const WireNames& names, NativeFields native);

/// Nothing unless the whole of `text` is a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Timestamps travel as epoch milliseconds.
std::string to_wire(Timestamp time);
std::optional<Timestamp> parse_timestamp(std::string_view text);

}  // namespace ferry::core
