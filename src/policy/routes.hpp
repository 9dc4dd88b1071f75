#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ferry/consumer_definition.hpp>

namespace ferry::policy {

/// Picks a message's handler: its exact type, then the patterns in order, then the default.
class Routes {
 public:
  /// Throws `ConfigError` if there is no handler, or one that could never be picked.
  explicit Routes(const std::vector<HandlerDefinition>& handlers);

  /// The handler's place in the list.
  [[nodiscard]] std::optional<std::size_t> find(const std::string& type) const;

 private:
  void add(const std::string& type, std::size_t handler);

  std::unordered_map<std::string, std::size_t> exact_;
  std::vector<std::pair<std::string, std::size_t>> patterns_;
  std::optional<std::size_t> default_;
};

}  // namespace ferry::policy
