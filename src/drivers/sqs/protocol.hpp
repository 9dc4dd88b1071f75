#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/drivers/sqs.hpp>

// All the JSON that the driver reads and writes. A request is built from `Fields`, the members of a
// JSON object without its braces, so that a batch is put together without encoding anything twice.

namespace ferry::sqs {

using Fields = std::string;
using StringMap = std::map<std::string, std::string, std::less<>>;

struct Attribute {
  std::string name{};
  std::string type{};  ///< String, Number or Binary, and perhaps a dot and a label.
  std::string value{};

  [[nodiscard]] bool binary() const { return type.starts_with("Binary"); }
  bool operator==(const Attribute&) const = default;
};

/// A message as SQS holds it.
struct WireMessage {
  std::string body{};
  std::vector<Attribute> attributes{};
  std::string group_id{};
  std::string deduplication_id{};
  std::string trace_header{};

  /// What counts towards SQS's size limit.
  [[nodiscard]] std::size_t payload_bytes() const;
};

struct Arrival {
  WireMessage message{};
  std::string message_id{};
  std::string receipt{};
  int receive_count = 1;
  std::optional<Timestamp> sent_at{};
};

/// An error, as SQS gives it for a request or for one entry of a batch.
struct ServiceError {
  std::string code{};
  std::string message{};
  bool sender_fault = false;
};

struct EntryAnswer {
  bool answered = false;
  std::optional<ServiceError> error{};
};

struct SnsEnvelope {
  std::string type{};
  std::string message_id{};
  std::string message{};
  std::vector<Attribute> attributes{};
};

Fields field(std::string_view name, std::string_view value);
Fields send_entry(const WireMessage& message, std::optional<std::chrono::seconds> delay);
Fields delete_entry(std::string_view receipt);
Fields visibility_entry(std::string_view receipt, std::chrono::seconds timeout);
/// Numbers the entries from 0.
Fields batch_request(const std::vector<std::string_view>& entries);
Fields receive_request(std::size_t count, std::chrono::seconds wait, std::chrono::seconds lease);
Fields create_request(std::string_view name, const StringMap& attributes);
Fields tag_request(std::string_view tag, std::string_view value);
Fields untag_request(const std::vector<std::string>& tags);

// A reader returns nothing, or an empty value, for text that is not what it expects.

ServiceError read_error(std::string_view body);
std::vector<EntryAnswer> read_batch(std::string_view body, std::size_t entries);
std::optional<std::vector<Arrival>> read_arrivals(std::string_view body);
/// The strings and numbers of a JSON object, or of the object that is its `member`.
std::optional<StringMap> read_object(std::string_view json, std::string_view member = {});
std::optional<SnsEnvelope> read_sns_envelope(std::string_view body);

/// Attributes as the text of one: a JSON array of [name, type, value], with binary in base64.
std::string pack(const std::vector<Attribute>& attributes);
std::optional<std::vector<Attribute>> unpack(std::string_view text);

}  // namespace ferry::sqs
