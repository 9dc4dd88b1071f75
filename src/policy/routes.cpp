#include "policy/routes.hpp"

#include <ferry/detail/rules.hpp>
#include <ferry/error.hpp>

#include "core/text.hpp"

namespace ferry::policy {

Routes::Routes(const std::vector<HandlerDefinition>& handlers) {
  if (handlers.empty()) throw ConfigError("it has no handler");
  for (std::size_t handler = 0; handler < handlers.size(); ++handler) {
    for (const std::string& type : handlers[handler].types) add(type, handler);
    if (!handlers[handler].types.empty()) continue;
    if (default_) throw ConfigError("it has two default handlers");
    default_ = handler;
  }
}

void Routes::add(const std::string& type, std::size_t handler) {
  if (type.empty())
    throw ConfigError("a type is empty: the default handler takes untyped messages");
  if (!detail::is_pattern(type)) {
    if (exact_.emplace(type, handler).second) return;
    throw ConfigError("it has two handlers for " + core::quote(type));
  }
  for (const auto& [earlier, _] : patterns_) {
    if (detail::shadows(earlier, type)) {
      throw ConfigError("the pattern " + core::quote(type) + " is never reached, because " +
                        core::quote(earlier) + " comes first");
    }
  }
  patterns_.emplace_back(type, handler);
}

std::optional<std::size_t> Routes::find(const std::string& type) const {
  if (type.empty()) return default_;
  if (const auto found = exact_.find(type); found != exact_.end()) return found->second;
  for (const auto& [pattern, handler] : patterns_) {
    if (detail::matches(pattern, type)) return handler;
  }
  return default_;
}

}  // namespace ferry::policy
