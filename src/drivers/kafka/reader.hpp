#pragma once

#include <cstdint>
#include <string>

#include "drivers/kafka/client.hpp"
#include "drivers/kafka/settings.hpp"

namespace ferry::kafka {

/// Reads a stretch of one partition for a tool, with a consumer that has not joined its group. A
/// consumer serves one reader at a time. Its members throw `ConfigError` or `BrokerError`.
class Reader {
 public:
  Reader(const Client& client, std::string topic, std::int32_t partition, OffsetRange range);

  /// Null at the end.
  Record next(Deadline deadline);

 private:
  Record await_record(Deadline deadline);
  [[nodiscard]] std::string action() const;

  const Client& client_;
  const std::string topic_;
  const std::int32_t partition_;
  OffsetRange left_;
  Queue queue_;
  BufferGauge gauge_;
};

}  // namespace ferry::kafka
