#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <ferry/broker.hpp>
#include <ferry/drivers/memory.hpp>
#include <ferry/error.hpp>
#ifdef FERRY_WITH_KAFKA
#include <ferry/drivers/kafka.hpp>
#endif
#ifdef FERRY_WITH_NATS
#include <ferry/drivers/nats.hpp>
#endif
#ifdef FERRY_WITH_RABBITMQ
#include <ferry/drivers/rabbitmq.hpp>
#endif
#ifdef FERRY_WITH_REDIS
#include <ferry/drivers/redis.hpp>
#endif
#ifdef FERRY_WITH_SQLITE
#include <ferry/drivers/sqlite.hpp>
#endif
#ifdef FERRY_WITH_SQS
#include <ferry/drivers/sqs.hpp>
#endif

#include "core/environment.hpp"
#include "core/text.hpp"

namespace ferry {
namespace {

struct Scheme {
  std::string_view name;
  std::string_view driver;
};

constexpr std::array<Scheme, 9> schemes{{{"memory", "memory"},
                                         {"sqlite", "sqlite"},
                                         {"amqp", "rabbitmq"},
                                         {"amqps", "rabbitmq"},
                                         {"kafka", "kafka"},
                                         {"sqs", "sqs"},
                                         {"redis", "redis"},
                                         {"rediss", "redis"},
                                         {"nats", "nats"}}};

std::string_view driver_for(std::string_view url) {
  const auto colon = url.find(':');
  const auto* scheme = std::ranges::find_if(schemes, [&](const Scheme& candidate) {
    return core::equal_ignoring_case(candidate.name, url.substr(0, colon));
  });
  if (colon == std::string_view::npos || scheme == schemes.end()) {
    // The URL itself may hold a password.
    throw ConfigError(
        "the broker URL must start with memory:, sqlite:, amqp://, amqps://, kafka://, sqs://, "
        "redis://, rediss:// or nats://");
  }
  return scheme->driver;
}

std::shared_ptr<Driver> open_memory(std::string_view url) {
  if (!core::equal_ignoring_case(url, "memory:")) throw ConfigError("nothing may follow memory:");
  static const memory::Broker shared_by_the_process;
  return shared_by_the_process.driver();
}

}  // namespace

std::shared_ptr<Driver> open_driver(std::string_view url) {
  const auto name = driver_for(url);
  if (name == "memory") return open_memory(url);
#ifdef FERRY_WITH_KAFKA
  if (name == "kafka") return kafka::driver(kafka::parse_url(url));
#endif
#ifdef FERRY_WITH_NATS
  if (name == "nats") return nats::driver(nats::parse_url(url));
#endif
#ifdef FERRY_WITH_RABBITMQ
  if (name == "rabbitmq") return rabbitmq::driver(rabbitmq::parse_url(url));
#endif
#ifdef FERRY_WITH_REDIS
  if (name == "redis") return redis::driver(redis::parse_url(url));
#endif
#ifdef FERRY_WITH_SQLITE
  if (name == "sqlite") return sqlite::driver(sqlite::parse_url(url));
#endif
#ifdef FERRY_WITH_SQS
  if (name == "sqs") return sqs::driver(sqs::parse_url(url));
#endif
  throw ConfigError("this build of Ferry has no " + std::string(name) +
                    " driver: install its client library and build again");
}

Broker env_url() {
  return Broker([] {
    const auto url = core::setting_from_environment("FERRY_URL");
    if (!url) throw ConfigError("FERRY_URL is not set: give it a URL such as sqlite:ferry.db");
    return open_driver(*url);
  });
}

Broker env_url_or(std::string fallback) {
  return Broker([fallback = std::move(fallback)] {
    return open_driver(core::setting_from_environment("FERRY_URL").value_or(fallback));
  });
}

}  // namespace ferry
