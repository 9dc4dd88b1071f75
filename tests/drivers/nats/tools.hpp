#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/drivers/nats.hpp>

#include "drivers/nats/layout.hpp"
#include "net/client/support.hpp"
#include "rig/broker.hpp"
#include "rig/process.hpp"

namespace ferry::nats {

inline std::string server_url() {
  return rig::Broker{"nats"}.url();
}

inline conformance::Target at(const std::string& url) {
  return {.driver = [url] { return driver(parse_url(url)); }};
}

/// Runs peer.py, and returns what it prints.
inline std::string peer(std::vector<std::string> words) {
  words.insert(words.begin(), {rig::python(), SCRIPTS "/peer.py", server_url()});
  auto finished = rig::run(std::move(words));
  if (finished.status != 0) throw std::runtime_error("peer.py: " + finished.err);
  return std::move(finished.out);
}

inline void update_stream(const std::string& queue, const std::string& settings) {
  peer({"update", work_stream("ferry", queue).name, settings});
}

}  // namespace ferry::nats
