#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <ferry/detail/mistakes.hpp>
#include <ferry/detail/rules.hpp>

// What the compiler checks of contracts and consumers. A payload type is known here by the place
// of the first event that carries it.

namespace ferry::detail {

struct EventFacts {
  std::string_view type;
  std::size_t payload;
  std::optional<std::size_t> reply;  ///< If it is a request.
  bool codec_fits;
};

enum class Role { handler, error_handler, factory };

/// Of anything that `consume` is given.
struct HandlerFacts {
  std::string_view name{};
  std::span<const std::string_view> types{};
  Role role = Role::handler;
  Mistake mistake = Mistake::none;       ///< In the handler on its own.
  std::optional<std::size_t> payload{};  ///< If it, or a factory that it needs, takes one.
  bool payload_decodes = true;
  std::optional<std::size_t> reply{};  ///< If it returns one.
  bool returns_nothing = false;

  [[nodiscard]] constexpr bool is_default() const { return types.empty() && role == Role::handler; }
};

using AllEvents = std::span<const EventFacts>;
using AllHandlers = std::span<const HandlerFacts>;

constexpr std::size_t index_of_true(std::span<const bool> values) {
  std::size_t index = 0;
  while (!values[index]) ++index;
  return index;
}

constexpr Finding check_contract(std::string_view queue, AllEvents events) {
  if (queue.empty()) return {Mistake::empty_queue, queue};
  if (events.empty()) return {Mistake::no_event, queue};
  for (std::size_t i = 0; i < events.size(); ++i) {
    const auto type = events[i].type;
    if (type.empty() || is_pattern(type)) return {Mistake::bad_event_type, type};
    if (!events[i].codec_fits) return {Mistake::bad_codec, type};
    for (const auto& earlier : events.first(i)) {
      if (earlier.type == type) return {Mistake::duplicate_event, type};
    }
  }
  return {};
}

/// The place of the handler that a message of this type goes to.
constexpr std::optional<std::size_t> route_of(std::string_view type, AllHandlers handlers) {
  std::optional<std::size_t> by_pattern;
  std::optional<std::size_t> by_default;
  for (std::size_t i = 0; i < handlers.size(); ++i) {
    if (handlers[i].is_default()) by_default = i;
    for (const auto handled : handlers[i].types) {
      if (handled == type) return i;
      if (!by_pattern && matches(handled, type)) by_pattern = i;
    }
  }
  return by_pattern ? by_pattern : by_default;
}

constexpr bool names_request(std::span<const std::string_view> types, AllEvents events) {
  for (const auto& event : events) {
    for (const auto type : types) {
      if (event.reply && type == event.type) return true;
    }
  }
  return false;
}

constexpr Finding check_each(std::string_view queue, AllHandlers handlers) {
  std::size_t defaults = 0;
  std::size_t error_handlers = 0;
  bool any_handler = false;
  for (const auto& handler : handlers) {
    if (handler.mistake != Mistake::none) return {handler.mistake, handler.name};
    if (handler.is_default() && ++defaults > 1) return {Mistake::two_defaults, queue};
    if (handler.role == Role::error_handler && ++error_handlers > 1) {
      return {Mistake::two_error_handlers, queue};
    }
    any_handler = any_handler || handler.role == Role::handler;
  }
  if (!any_handler) return {Mistake::no_handler, queue};
  return {};
}

constexpr Finding check_after(std::span<const std::string_view> earlier, std::string_view type) {
  for (const auto other : earlier) {
    if (other == type) return {Mistake::duplicate_type, type};
    if (shadows(other, type)) return {Mistake::unreachable_pattern, type};
  }
  return {};
}

constexpr Finding check_types(std::string_view queue, AllHandlers handlers) {
  for (std::size_t i = 0; i < handlers.size(); ++i) {
    const auto types = handlers[i].types;
    for (std::size_t j = 0; j < types.size(); ++j) {
      if (types[j].empty()) return {Mistake::empty_type, queue};
      if (const auto found = check_after(types.first(j), types[j])) return found;
      for (const auto& earlier : handlers.first(i)) {
        if (const auto found = check_after(earlier.types, types[j])) return found;
      }
    }
  }
  return {};
}

constexpr Finding check_route(const EventFacts& event, const HandlerFacts& handler) {
  if (handler.payload && *handler.payload != event.payload) {
    return {Mistake::wrong_payload, event.type};
  }
  const bool fits =
      handler.reply ? handler.reply == event.reply : !(event.reply && handler.returns_nothing);
  return fits ? Finding{} : Finding{Mistake::wrong_reply, event.type};
}

enum class Coverage { whole, part };

constexpr Finding check_against_contract(AllHandlers handlers, AllEvents events,
                                         Coverage coverage) {
  for (const auto& handler : handlers) {
    for (const auto type : handler.types) {
      bool known = false;
      for (const auto& event : events) known = known || matches(type, event.type);
      if (!known) return {Mistake::unknown_event, type};
    }
  }
  for (const auto& event : events) {
    const auto route = route_of(event.type, handlers);
    if (!route && coverage == Coverage::whole) return {Mistake::unhandled_event, event.type};
    if (const auto found = route ? check_route(event, handlers[*route]) : Finding{}) return found;
  }
  return {};
}

/// `events` is empty for a consumer with no contract.
constexpr Finding check_consumer(std::string_view queue, AllHandlers handlers, AllEvents events,
                                 Coverage coverage = Coverage::whole) {
  if (queue.empty()) return {Mistake::empty_queue, queue};
  if (const auto found = check_each(queue, handlers)) return found;
  if (const auto found = check_types(queue, handlers)) return found;
  for (const auto& handler : handlers) {
    if (!handler.payload_decodes) return {Mistake::unsupplied_parameter, handler.name};
  }
  return events.empty() ? Finding{} : check_against_contract(handlers, events, coverage);
}

constexpr Finding check_part(std::string_view queue, AllHandlers handlers, AllEvents events,
                             std::span<const std::string_view> declared) {
  if (const auto found = check_consumer(queue, handlers, events, Coverage::part)) return found;
  for (const auto& handler : handlers) {
    if (handler.is_default() || handler.role == Role::error_handler) {
      return {Mistake::wrong_part, handler.name};
    }
    for (const auto type : handler.types) {
      bool known = false;
      for (const auto other : declared) known = known || other == type;
      if (!known) return {Mistake::wrong_part, type};
    }
  }
  for (const auto type : declared) {
    // The order of patterns decides their routes, and a declaration need not show it.
    if (is_pattern(type) || !route_of(type, handlers)) return {Mistake::wrong_part, type};
  }
  return {};
}

}  // namespace ferry::detail
