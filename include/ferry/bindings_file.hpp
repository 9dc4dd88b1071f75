#pragma once

#include <string>
#include <string_view>

#include <ferry/bindings.hpp>
#include <ferry/error.hpp>

// The TOML form of `Options::bindings`. Link `ferry::bindings`.

namespace ferry {

/// Throws a `ConfigError` that lists the mistakes, each with `origin` and its line.
[[nodiscard]] Bindings parse_bindings(std::string_view toml, std::string_view origin = "bindings");
/// The same for a file.
[[nodiscard]] Bindings read_bindings(const std::string& path);

}  // namespace ferry
