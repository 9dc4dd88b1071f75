#pragma once

#include <cstdint>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "drivers/kafka/client.hpp"

namespace ferry::kafka {

/// Asks the leaders of a member's partitions for a sign of life. librdkafka waits in silence for
/// one that is frozen or gone, for as long as the group's coordinator answers.
class Pulse {
 public:
  /// Leaders that have not answered for `limit` are reported before twice that has passed.
  Pulse(const Client& client, std::string topic, Duration limit)
      : client_(client), topic_(std::move(topic)), limit_(limit) {}

  /// Takes in the last answer, and returns whether it is time to ask again.
  bool is_due();
  /// It does not block.
  void ask(const std::vector<std::int32_t>& partitions);
  /// Whether an answer since the last call said that there is no such topic.
  bool take_news_of_missing() { return std::exchange(told_missing_, false); }

  /// Empty while the leaders answer.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  const Client& client_;
  const std::string topic_;
  const Duration limit_;
  std::future<rd_kafka_resp_err_t> answer_;
  Deadline last_heard_ = now();
  Deadline next_question_ = now() + limit_ / 5;
  std::string trouble_;
  bool told_missing_ = false;
};

}  // namespace ferry::kafka
