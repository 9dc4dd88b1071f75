#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

// What Amazon documents of SQS.

namespace ferry::sqs {

inline constexpr std::size_t max_batch_entries = 10;
inline constexpr std::size_t max_attributes = 10;
inline constexpr std::size_t max_tags = 50;
/// Body and attributes together, for one message and also for a whole batch.
inline constexpr std::size_t max_payload_bytes = std::size_t{1} << 20U;
inline constexpr std::chrono::seconds max_send_delay = std::chrono::minutes(15);
inline constexpr std::chrono::seconds max_poll_wait{20};
/// Counted from the receive, and renewals do not restart it.
inline constexpr std::chrono::seconds max_visibility = std::chrono::hours(12);
/// Our clock starts later than SQS's, which refuses a timeout that goes past its limit.
inline constexpr std::chrono::seconds max_hold = max_visibility - std::chrono::minutes(1);
inline constexpr std::chrono::seconds max_retention = std::chrono::days(14);
/// SQS refuses a request that was signed longer ago.
inline constexpr std::chrono::seconds max_request_age = std::chrono::minutes(15);

inline constexpr std::string_view fifo_suffix = ".fifo";

/// Takes a name or a URL.
inline bool is_fifo(std::string_view queue) {
  return queue.ends_with(fifo_suffix);
}

}  // namespace ferry::sqs
