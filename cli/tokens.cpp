#include "tokens.hpp"

#include <algorithm>

#include <ferry/identity.hpp>

#include "core/text.hpp"

namespace ferry::cli {
namespace {

constexpr const char* mask = "***";
/// Anything shorter would be found in ordinary words.
constexpr std::size_t shortest_scrubbed = 6;

}  // namespace

bool Tokens::are_in(const std::string& header) const {
  const auto is = [&](std::string_view name) { return core::equal_ignoring_case(header, name); };
  return is_token_header(header) || std::ranges::any_of(headers, is);
}

Headers Tokens::masked(const Headers& all) const {
  Headers tokens;
  for (const auto& header : all) {
    if (are_in(header.name)) tokens.add(header.name, header.value);
  }
  Headers shown;
  for (const auto& header : all) {
    shown.add(header.name, are_in(header.name) ? mask : scrubbed(header.value, tokens));
  }
  return shown;
}

std::string Tokens::scrubbed(std::string text, const Headers& all) const {
  for (const auto& header : all) {
    if (!are_in(header.name)) continue;
    // Without a scheme such as "Bearer", which a quotation may leave out.
    const auto token = header.value.substr(header.value.find(' ') + 1);
    if (token.size() < shortest_scrubbed) continue;
    for (auto at = text.find(token); at != std::string::npos; at = text.find(token, at)) {
      text.replace(at, token.size(), mask);
    }
  }
  return text;
}

}  // namespace ferry::cli
