#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <ferry/driver.hpp>

#include "drivers/redis/resp.hpp"

namespace ferry::redis {

/// The entries of a reply. The two lists are in step.
struct Entries {
  std::vector<std::string> ids;
  std::vector<Envelope> messages;
};

/// Sends a command and waits for its reply. Throws `BrokerError`.
using RunCommand = std::function<Entries(const Command&)>;

/// A pass over the stream at `key`. It holds nothing on the server, and names entries by their ids,
/// which are never used again.
std::unique_ptr<Cursor> open_cursor(std::string key, RunCommand run);

}  // namespace ferry::redis
