#include "drivers/kafka/pulse.hpp"

#include <memory>

#include "core/text.hpp"

namespace ferry::kafka {

bool Pulse::is_due() {
  if (!answer_.valid()) return now() >= next_question_;
  if (answer_.wait_for(Duration::zero()) != std::future_status::ready) return false;
  const auto error = answer_.get();
  told_missing_ = told_missing_ || says_missing(error);
  next_question_ = now() + limit_ / 5;
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    last_heard_ = now();
    trouble_.clear();
  } else if (now() - last_heard_ >= limit_) {
    trouble_ = "a partition of " + core::quote(topic_) + " has had no answer from its leader for " +
               core::describe(limit_) + ": " + rd_kafka_err2str(error);
  }
  return false;
}

void Pulse::ask(const std::vector<std::int32_t>& partitions) {
  const std::shared_ptr list = new_partition_list();
  for (const auto partition : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition)->offset =
        RD_KAFKA_OFFSET_END;
  }
  answer_ = client_.in_background([list, deadline = now() + limit_ / 2](rd_kafka_t* client) {
    return first_error(rd_kafka_offsets_for_times(client, list.get(), milliseconds_until(deadline)),
                       list.get());
  });
}

}  // namespace ferry::kafka
