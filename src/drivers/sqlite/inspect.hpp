#pragma once

#include <string>

#include <ferry/driver.hpp>

// Reading for tools. Each call has a connection of its own, so it never holds up the writer.

namespace ferry::sqlite {

QueueCounts count_messages(const std::string& path, const std::string& queue, Deadline deadline);

/// Shows the messages that no consumer holds, oldest first, up to the newest at the time of the
/// call.
void browse_messages(const std::string& path, const std::string& queue, Duration timeout,
                     const Driver::Visitor& visit);

}  // namespace ferry::sqlite
