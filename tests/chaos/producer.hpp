#pragma once

#include <string>

namespace ferry::chaos {

struct ProducerSettings {
  std::string url;
  std::string queue;
  std::string journal;    ///< Shared with the producers that it follows, so that it can go on.
  std::string allowance;  ///< A file with the number from which it only trickles.
  int first = 0;          ///< It owns the numbers `first`, `first + step` and so on.
  int step = 1;
  int keys = 1;  ///< A multiple of `step`, so that a key has one producer.
  bool failures = true;
};

/// Publishes until SIGTERM. A key's next message is not sent until its last is confirmed.
void produce(const ProducerSettings& settings);

}  // namespace ferry::chaos
