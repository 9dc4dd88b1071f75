#include "policy/trace.hpp"

#include <algorithm>
#include <string>

namespace ferry::policy {
namespace {

constexpr const char* parent_name = "traceparent";
constexpr const char* state_name = "tracestate";
constexpr std::string_view shape = "vv-tttttttttttttttttttttttttttttttt-pppppppppppppppp-ff";
constexpr std::size_t longest_header = 512;  // What the standard asks a vendor to pass on.

bool fits(char expected, char found) {
  return expected == '-' ? found == '-'
                         : (found >= '0' && found <= '9') || (found >= 'a' && found <= 'f');
}

std::string_view field(std::string_view parent, char letter) {
  const std::size_t start = shape.find(letter);
  return parent.substr(start, shape.rfind(letter) + 1 - start);
}

bool is_zero(std::string_view digits) {
  return digits.find_first_not_of('0') == std::string_view::npos;
}

bool is_valid(std::string_view parent) {
  if (parent.size() > longest_header) return false;
  if (!std::ranges::equal(shape, parent.substr(0, shape.size()), fits)) return false;
  // A later version may add fields.
  const std::string_view rest = parent.substr(shape.size());
  if (!rest.empty() && (is_zero(field(parent, 'v')) || !rest.starts_with('-'))) return false;
  return field(parent, 'v') != "ff" && !is_zero(field(parent, 't')) && !is_zero(field(parent, 'p'));
}

}  // namespace

std::optional<std::string_view> trace_id_in(const Headers& headers) {
  const auto parent = headers.get(parent_name);
  if (!parent || !is_valid(*parent)) return std::nullopt;
  return field(*parent, 't');
}

void continue_trace(const Headers& cause, Headers& effect) {
  if (!trace_id_in(cause) || effect.get(parent_name)) return;
  effect.add(parent_name, std::string(*cause.get(parent_name)));
  const auto state = cause.get(state_name);
  if (state && !state->empty() && state->size() <= longest_header && !effect.get(state_name)) {
    effect.add(state_name, std::string(*state));
  }
}

}  // namespace ferry::policy
