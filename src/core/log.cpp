#include <algorithm>
#include <array>
#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <ferry/error.hpp>
#include <ferry/log.hpp>

#include "core/environment.hpp"
#include "core/text.hpp"

namespace ferry {
namespace {

constexpr std::array<std::string_view, 5> level_names{"debug", "info", "warn", "error", "off"};
constexpr std::array<std::string_view, 2> format_names{"text", "json"};
constexpr std::array spdlog_levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err, spdlog::level::off};

template <class Enum>
Enum choose(std::optional<Enum> given, const char* variable,
            std::span<const std::string_view> names, Enum fallback) {
  if (given) return *given;
  const auto value = core::setting_from_environment(variable);
  if (!value) return fallback;
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return core::equal_ignoring_case(name, *value); });
  if (found == names.end()) {
    throw ConfigError(fmt::format("{} is {}: use one of {}", variable, core::quote(*value),
                                  fmt::join(names, ", ")));
  }
  return static_cast<Enum>(found - names.begin());
}

/// A JSON string too, since `printable` leaves only these two characters to escape.
std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  return out + '"';
}

std::string as_text(std::string_view level, std::string_view text,
                    std::span<const LogField> fields) {
  auto line = fmt::format("{:<5} {}", level, printable(text));
  for (const auto& field : fields) {
    // Quotes keep a value from passing for further fields.
    const bool bare =
        !field.value.empty() && field.value.find_first_of(" \"=") == std::string::npos;
    line += fmt::format(" {}={}", printable(field.name),
                        bare ? printable(field.value) : in_quotes(field.value));
  }
  return line;
}

std::string as_json(std::string_view level, std::string_view text,
                    std::span<const LogField> fields) {
  auto line = fmt::format(R"("level":"{}","message":{})", level, in_quotes(text));
  for (const auto& field : fields) {
    line += fmt::format(",{}:{}", in_quotes(field.name),
                        field.numeric ? field.value : in_quotes(field.value));
  }
  return line;
}

}  // namespace

struct Logger::Output {
  Output(spdlog::sink_ptr sink, LogFormat line_format)
      : logger("ferry", std::move(sink)), format(line_format) {
    logger.set_pattern(format == LogFormat::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",%v})"
                                                 : "%Y-%m-%dT%H:%M:%S.%eZ %v",
                       spdlog::pattern_time_type::utc);
    logger.set_level(spdlog::level::debug);
    logger.flush_on(spdlog::level::debug);  // The process may end by `_Exit` at any line.
  }

  spdlog::logger logger;
  LogFormat format;
};

Logger::Logger(const LogOptions& options)
    : output_(std::make_shared<Output>(
          options.sink ? options.sink : std::make_shared<spdlog::sinks::stderr_sink_mt>(),
          choose(options.format, "FERRY_LOG_FORMAT", format_names, LogFormat::text))),
      level_(choose(options.level, "FERRY_LOG_LEVEL", level_names, LogLevel::info)) {}

void Logger::write(LogLevel level, std::string_view text, std::span<const LogField> fields) const {
  if (level == LogLevel::off || !enabled(level)) return;
  const auto index = static_cast<std::size_t>(level);
  const auto render = output_->format == LogFormat::json ? as_json : as_text;
  output_->logger.log(spdlog_levels.at(index),
                      spdlog::string_view_t(render(level_names.at(index), text, fields)));
}

}  // namespace ferry
