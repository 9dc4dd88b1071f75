#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "drivers/sqs/protocol.hpp"

namespace ferry::sqs {

/// Looks a variable up. Tests give their own, and so never see the machine's AWS settings.
using Environment = std::function<std::optional<std::string>(const char* name)>;

/// One profile's settings from AWS's config and credentials files.
struct Profile {
  std::string name{};
  StringMap values{};

  /// Empty if it is not set.
  [[nodiscard]] std::string get(std::string_view setting) const;
};

/// Reads the profile `name`, or else the environment's. Only "default" may be missing.
/// Throws `ConfigError`.
Profile load_profile(const std::string& name, const Environment& environment);

/// A small file of settings or a token, without its byte-order mark. Nothing if it does not exist;
/// throws `ConfigError` if it cannot be read.
std::optional<std::string> read_settings_file(const std::string& path);

}  // namespace ferry::sqs
