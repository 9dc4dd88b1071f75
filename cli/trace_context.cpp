#include "trace_context.hpp"

#include <algorithm>
#include <cstdlib>

namespace ferry::cli {
namespace {

constexpr std::size_t longest_header = 512;

bool is_plain(std::string_view text) {
  return text.size() <= longest_header &&
         std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

/// A later version may have more fields after these.
bool is_traceparent(std::string_view text) {
  constexpr std::string_view form = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const auto fits = [](char wanted, char byte) {
    if (wanted == '-') return byte == '-';
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f');
  };
  return is_plain(text) && std::ranges::equal(form, text.substr(0, form.size()), fits);
}

}  // namespace

Headers trace_of(const Headers& headers) {
  const auto parent = headers.get("traceparent").value_or("");
  if (!is_traceparent(parent)) return {};
  Headers trace{{"traceparent", std::string(parent)}};
  const auto state = headers.get("tracestate").value_or("");
  if (!state.empty() && is_plain(state)) trace.add("tracestate", std::string(state));
  return trace;
}

Headers trace_of_environment() {
  Headers headers;
  if (const char* parent = std::getenv("TRACEPARENT")) headers.add("traceparent", parent);
  if (const char* state = std::getenv("TRACESTATE")) headers.add("tracestate", state);
  return trace_of(headers);
}

}  // namespace ferry::cli
