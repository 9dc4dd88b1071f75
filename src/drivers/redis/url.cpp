#include "net/url.hpp"

#include <limits>

#include <ferry/drivers/redis.hpp>
#include <ferry/error.hpp>

#include "core/wire.hpp"

namespace ferry::redis {

Options parse_url(std::string_view url) {
  auto parts = net::parse_url(url, {"redis", "rediss"});
  if (parts.hosts.size() > 1) throw ConfigError("a Redis URL names one server: the primary");
  if (parts.user && !parts.password) {
    throw ConfigError("a Redis URL takes USER:PASSWORD@, or :PASSWORD@ for the default user");
  }

  Options options{.host = parts.hosts.front().host,
                  .user = parts.user.value_or(""),
                  .password = parts.password.value_or("")};
  if (parts.hosts.front().port != 0) options.port = parts.hosts.front().port;
  if (!parts.path.empty()) {
    const auto database = core::parse_integer(parts.path);
    if (!database || *database < 0 || *database > std::numeric_limits<int>::max()) {
      throw ConfigError("the path of a Redis URL must be a database's number, as in /2");
    }
    options.database = static_cast<int>(*database);
  }

  auto& parameters = parts.parameters;
  options.tls = parameters.take_tls(parts.scheme == "rediss");
  options.lease = parameters.take_duration("lease").value_or(options.lease);
  options.poll_interval = parameters.take_duration("poll_interval").value_or(options.poll_interval);
  options.request_timeout =
      parameters.take_duration("request_timeout").value_or(options.request_timeout);
  options.body_field = parameters.take_text("body_field").value_or(options.body_field);
  parameters.refuse_rest();
  return options;
}

}  // namespace ferry::redis
