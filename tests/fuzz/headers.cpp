#include "core/header_bytes.hpp"
#include "core/text.hpp"
#include "fuzz/messages.hpp"
#include "fuzz/target.hpp"
#include "policy/copies.hpp"
#include "policy/limits.hpp"
#include "policy/trace.hpp"

namespace ferry::fuzz {
namespace {

void fuzz_own_headers(std::string_view input) {
  const auto& names = wire_names();
  const Envelope message = message_from(input);
  Envelope stored{.body = message.body, .headers = core::flatten(message, names)};
  core::lift(stored, names);
  require(same_message(stored, message), "fields come back from their headers");

  const int attempt = policy::attempt_of(message, names);
  require(attempt >= 1, "attempts count from 1");
  const auto retry = policy::retry_copy(message, 7, names);
  require(policy::attempt_of(retry, names) == 7, "a retry is due the attempt that it was given");

  const auto letter = policy::read_dead_letter(
      policy::dead_letter_copy(
          {.message = message, .reason = "decode", .error = message.body, .attempts = attempt},
          names),
      names);
  require(letter.reason == "decode" && letter.attempts == attempt && letter.redrives >= 0 &&
              same_fields(letter.message, message),
          "no header of a message alters what its dead letter says");
  require(letter.error.size() <= 1024 && core::is_utf8(letter.error), "an error is short UTF-8");

  const auto redriven = policy::redrive_copy(letter, names);
  require(policy::attempt_of(redriven, names) == 1, "a redrive starts afresh");

  const Limits limits{.header_count = 2, .header_bytes = 40};
  if (policy::excess(message, limits, names)) return;
  require(!policy::excess(retry, limits, names) && !policy::excess(redriven, limits, names),
          "a message that was within the limits stays so");
  std::size_t bytes = 0;
  for (const auto& header : message.headers) bytes += header.name.size() + header.value.size();
  require(message.headers.size() <= limits.header_count + 3 && bytes <= limits.header_bytes + 100,
          "only what Ferry itself may have added escapes the limits");
}

/// Read field by field, as the W3C's standard lists them.
std::optional<std::string> trace_id_by_the_standard(std::string_view parent) {
  const auto size = parent.size();
  std::vector<std::string> fields;
  for (const std::size_t digits : {2, 32, 16, 2}) {
    const auto& field = fields.emplace_back(take_part(parent, '-'));
    if (field.size() != digits || field.find_first_not_of("0123456789abcdef") < digits) return {};
  }
  if (fields[0] == "ff" || (fields[0] == "00" && size != 55) || size > 512) return {};
  if (fields[1] == std::string(32, '0') || fields[2] == std::string(16, '0')) return {};
  return fields[1];
}

void fuzz_trace(std::string_view input) {
  const auto parent = take_part(input);
  const Headers cause{{"TraceParent", parent}, {"tracestate", std::string(input)}};
  const auto expected = trace_id_by_the_standard(parent);
  require(policy::trace_id_in(cause) == expected, "a traceparent is read as the standard says");

  Headers effect;
  policy::continue_trace(cause, effect);
  require(expected ? effect.get("traceparent") == parent : effect.empty(),
          "only a valid trace is passed on");
  require(effect.get("tracestate").value_or("").size() <= 512, "a long tracestate is left out");
}

void fuzz_stored_headers(std::string_view bytes) {
  Headers read;
  const auto unread = core::decode_headers(bytes, read);
  require(bytes.ends_with(unread), "what cannot be read is handed back");
  Headers again;
  require(core::decode_headers(bytes.substr(0, bytes.size() - unread.size()), again).empty() &&
              again == read,
          "the headers are those before it");

  for (const Headers& headers : {read, message_from(bytes).headers}) {
    Headers back;
    const auto stored = core::encode_headers(headers);
    require(core::decode_headers(stored, back).empty() && back == headers,
            "headers come back as they were stored");
  }
}

}  // namespace

Targets header_targets() {
  const std::string ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  return {{"own_headers", fuzz_own_headers, message_seeds()},
          {"trace",
           fuzz_trace,
           {parts({"00" + ids, "k=v"}), parts({"fe" + ids + "-more", std::string(512, 's')}),
            parts({"00" + ids, std::string(513, 's')}), "01" + ids + std::string(458, '-'),
            "00-00000000000000000000000000000001-0000000000000001-00"}},
          {"stored_headers",
           fuzz_stored_headers,
           {"1:a,2:bc,0:,", "0:,3:1:,,2:k0,9223372036854775807:", message_seeds().front()}}};
}

}  // namespace ferry::fuzz
