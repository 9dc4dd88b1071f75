#include "core/environment.hpp"

#include <cstdlib>

#include <boost/algorithm/string/trim.hpp>

#include <ferry/error.hpp>

namespace ferry::core {

std::optional<std::string> setting_from_environment(const char* name) {
  const char* raw = std::getenv(name);
  if (raw == nullptr) return std::nullopt;
  auto value = boost::trim_copy(std::string(raw), std::locale::classic());
  if (value.empty())
    throw ConfigError(std::string(name) + " is blank: give it a value or unset it");
  return value;
}

}  // namespace ferry::core
