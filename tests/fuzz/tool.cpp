#include "commands.hpp"
#include "dlq/json_lines.hpp"
#include "fuzz/messages.hpp"
#include "fuzz/target.hpp"
#include "publish/exported.hpp"
#include "publish/json_lines.hpp"

namespace ferry::fuzz {
namespace {

std::string export_of(const Envelope& message) {
  return cli::exported_line({.message = message}, Outgoing{.message = message});
}

void require_exportable(const Envelope& message) {
  const auto line = export_of(message);
  require(line.find_first_of("\r\n") == line.size() - 1 && cli::starts_an_export(line),
          "an export is one marked line");
  require(same_message(untyped(cli::exported_message(line, {}).message), untyped(message)),
          "an export is published as the message that it was");
}

void fuzz_export(std::string_view input) {
  require_exportable(message_from(input));
}

void fuzz_json_line(std::string_view line) {
  const auto body =
      unless<cli::BadInput>([&] { return cli::message_for_line(line, {.key_field = "a.b"}); });
  require(!body || (body->message.body == line && body->message.key), "a line keeps its bytes");

  auto whole = unless<cli::BadInput>([&] { return cli::exported_message(line, {}).message; });
  if (!whole) return;
  // A line may give any year, and a broker only these.
  if (whole->timestamp) whole->timestamp = core::parse_timestamp(core::to_wire(*whole->timestamp));
  require_exportable(*whole);
}

}  // namespace

Targets tool_targets() {
  std::vector<std::string> lines{R"({"a":{"b":7.0,"c":[{"b":1}]}})", R"({"a.b":"é",})",
                                 R"({"body":"","timestamp":"2025-01-31 09:00:00.5+01:00"})"};
  for (const auto& seed : message_seeds()) lines.push_back(export_of(message_from(seed)));
  return {{"export", fuzz_export, message_seeds()}, {"json_line", fuzz_json_line, lines}};
}

}  // namespace ferry::fuzz
