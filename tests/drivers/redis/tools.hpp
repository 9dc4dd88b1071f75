#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/drivers/redis.hpp>

#include "net/client/support.hpp"
#include "rig/broker.hpp"
#include "rig/process.hpp"

namespace ferry::redis {

inline std::string server_url() {
  return rig::Broker{"redis"}.url();
}

inline conformance::Target at(const std::string& url) {
  return {.driver = [url] { return driver(parse_url(url)); }};
}

/// Runs redis-cli. Returns the reply, with a line for each value.
inline std::string cli(std::vector<std::string> words, const std::string& url = server_url()) {
  words.insert(words.begin(), {"redis-cli", "-e", "-u", url});
  auto finished = rig::run(std::move(words));
  if (finished.status != 0) throw std::runtime_error("redis-cli: " + finished.out + finished.err);
  if (finished.out.ends_with('\n')) finished.out.pop_back();
  return finished.out;
}

}  // namespace ferry::redis
