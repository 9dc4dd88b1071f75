#pragma once

#include <memory>
#include <string>

#include "pairs/pairs.hpp"

// The baselines: loops on SQLite's C interface, over Ferry's tables and with its full syncs.

namespace ferry::bench {

inline std::string file_in(const std::string& folder) {
  return folder + "/ferry.db";
}

/// Like Ferry, it deletes one batch and leases the next in a single transaction.
void raw_consume(const Work& work, Run& run);
std::unique_ptr<RawPublisher> raw_publisher(const Work& work, const Run& run, Pace pace);
/// One thread inserts what is due and leases it in the same transaction, so a message waits for
/// one sync and no wake-up.
void raw_relay(const Work& work, Run& run);

}  // namespace ferry::bench
