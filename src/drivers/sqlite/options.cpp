#include "drivers/sqlite/options.hpp"

#include <ferry/error.hpp>

#include "core/text.hpp"
#include "net/url.hpp"

namespace ferry::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view scheme = "sqlite:";

void check_range(std::string_view name, Duration value, Duration least) {
  constexpr Duration most = 24h;
  if (value >= least && value <= most) return;
  throw ConfigError("the SQLite option " + std::string(name) + " must be from " +
                    core::describe(least) + " to " + core::describe(most));
}

void read_parameters(std::string_view query, Options& options) {
  try {
    auto given = net::parse_url("sqlite://file?" + std::string(query), {"sqlite"}).parameters;
    options.lease = given.take_duration("lease").value_or(options.lease);
    options.poll_interval = given.take_duration("poll_interval").value_or(options.poll_interval);
    options.lock_timeout = given.take_duration("lock_timeout").value_or(options.lock_timeout);
    given.refuse_rest();
  } catch (const ConfigError& error) {
    throw ConfigError(std::string(error.what()) +
                      ". If the ? belongs to the file's path, end the URL with another ?");
  }
}

}  // namespace

void check(const Options& options) {
  if (options.path.empty()) throw ConfigError("SQLite needs a file's path, as in sqlite:ferry.db");
  if (options.path.find('\0') != std::string::npos) {
    throw ConfigError("the SQLite file's path holds a NUL character");
  }
  if (options.path == ":memory:") {
    throw ConfigError("SQLite needs a file; for queues in memory, use the URL memory:");
  }
  check_range("lease", options.lease, 100ms);
  check_range("poll_interval", options.poll_interval, 1ms);
  check_range("lock_timeout", options.lock_timeout, 1ms);
}

Options parse_url(std::string_view url) {
  if (!core::equal_ignoring_case(url.substr(0, scheme.size()), scheme)) {
    throw ConfigError("a SQLite URL must start with sqlite:");
  }
  url.remove_prefix(scheme.size());
  // Taken as a path, sqlite://ferry.db would be a file in the root folder.
  if (url.starts_with("//") && !url.starts_with("///")) {
    throw ConfigError("a SQLite URL has no host: write sqlite:ferry.db or sqlite:/data/ferry.db");
  }

  const auto mark = url.rfind('?');
  Options options{.path = std::string(url.substr(0, mark))};
  if (mark != std::string_view::npos) read_parameters(url.substr(mark + 1), options);
  check(options);
  return options;
}

}  // namespace ferry::sqlite
