#include "target.hpp"

#include <cstdlib>
#include <utility>

namespace ferry::cli {

Broker Target::broker() const {
  return url ? Broker(*url) : env_url_or("sqlite:ferry.db");
}

Connection Target::connect() const {
  auto quiet = options;
  if (std::getenv("FERRY_LOG_LEVEL") == nullptr) quiet.log.level = LogLevel::warn;
  return ferry::connect(broker(), std::move(quiet));
}

}  // namespace ferry::cli
