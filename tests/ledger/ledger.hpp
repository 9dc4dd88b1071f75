#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ferry/queue_options.hpp>
#include <ferry/time.hpp>

// Shows that no message is lost while workers are killed and the broker is disturbed.
// Link ferry_ledger.

namespace ferry::ledger {

/// A fault of the caller's. It must leave the broker running and reachable when it returns.
struct Disturbance {
  double at = 0.5;  ///< How far the work has got, from 0 to 1.
  std::function<void()> act{};
};

struct Plan {
  /// Driver options come by URL alone. Give a short lease or session: a killed worker's messages
  /// come back only when that has run out.
  std::string url{};
  std::string worker_url{};  ///< If the workers take another way, such as through a proxy.
  std::string queue{};       ///< A new name. The queue is declared unless it exists.

  int messages = 1000;
  int keys = 100;
  int fail_once_every = 100;    ///< One message in this many fails its first attempt; 0 for none.
  int fail_always_every = 500;  ///< One in this many ends as a dead letter; 0 for none.
  Duration retry_delay{20};

  int workers = 3;
  int concurrency = 4;
  std::optional<int> prefetch{};
  std::optional<Ordering> ordering{};
  /// Requires that no message is first seen before an earlier one of its key.
  bool check_order = false;
  /// Keeps the workers on until the broker counts no message in the queue, so all were settled.
  bool check_empty = false;

  int kills = 5;   ///< Times that a worker gets SIGKILL and is replaced.
  int leaves = 0;  ///< Times that a new worker joins and an old one drains, on SIGTERM.
  std::vector<Disturbance> disturb{};             ///< While the workers consume.
  std::vector<Disturbance> disturb_publishing{};  ///< Before that, while publishes are under way.
  std::uint32_t seed = 1;                         ///< Picks the moments and the victims.

  Duration max_stall =
      std::chrono::seconds(90);  ///< The test fails after so long with no progress.
};

struct Tally {
  int confirmed = 0;
  int republished = 0;  ///< Publishes that were sent again for want of a confirmation.
  int handled = 0;      ///< Distinct messages that a handler finished.
  int dead_lettered = 0;
  int duplicates = 0;  ///< Successes and dead letters beyond the first of each message.
  int lost = 0;
};

/// Publishes every message, then runs the workers until each is handled or dead-lettered. Prints
/// the tally, and fails the current test if a message is lost, damaged or wrongly dead-lettered,
/// or if a worker ends by itself or does not drain cleanly.
Tally run(const Plan& plan);

}  // namespace ferry::ledger
