#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace spdlog::sinks {
class sink;  // NOLINT(readability-identifier-naming): spdlog's name.
}

namespace ferry {

enum class LogLevel { debug, info, warn, error, off };
enum class LogFormat { text, json };

struct LogOptions {
  std::optional<LogLevel> level{};    ///< Else `FERRY_LOG_LEVEL`, else `info`.
  std::optional<LogFormat> format{};  ///< Else `FERRY_LOG_FORMAT`, else `text`.
  /// A thread-safe spdlog sink, which Ferry gives its own pattern. Else standard error.
  std::shared_ptr<spdlog::sinks::sink> sink{};
};

struct LogField {
  LogField(std::string_view field, std::string_view text) : name(field), value(text) {}
  LogField(std::string_view field, std::integral auto number)
      : name(field), value(std::to_string(number)), numeric(true) {}

  std::string_view name;
  std::string value;
  bool numeric = false;
};

/// Writes one line for each call, with control characters escaped. Thread-safe and cheap to copy.
/// It leaves spdlog's global logger alone.
class Logger {
 public:
  using Fields = std::initializer_list<LogField>;

  /// A logger that writes nothing.
  Logger() = default;
  /// Throws `ConfigError` if a variable that it reads is blank or unknown.
  explicit Logger(const LogOptions& options);

  [[nodiscard]] bool enabled(LogLevel level) const noexcept { return level >= level_; }
  void write(LogLevel level, std::string_view text, std::span<const LogField> fields) const;

  void debug(std::string_view text, Fields fields = {}) const {
    write(LogLevel::debug, text, fields);
  }
  void info(std::string_view text, Fields fields = {}) const {
    write(LogLevel::info, text, fields);
  }
  void warn(std::string_view text, Fields fields = {}) const {
    write(LogLevel::warn, text, fields);
  }
  void error(std::string_view text, Fields fields = {}) const {
    write(LogLevel::error, text, fields);
  }

 private:
  struct Output;
  std::shared_ptr<Output> output_;
  LogLevel level_ = LogLevel::off;
};

/// `text` with control characters and invalid UTF-8 escaped, so that it is safe on a terminal.
std::string printable(std::string_view text);

}  // namespace ferry
