#include "drivers/kafka/reader.hpp"

#include <utility>

#include "core/text.hpp"

namespace ferry::kafka {

Reader::Reader(const Client& client, std::string topic, std::int32_t partition, OffsetRange range)
    : client_(client), topic_(std::move(topic)), partition_(partition), left_(range) {
  if (left_.begin >= left_.end) return;
  queue_ = client.records_of(topic_, partition);
  const auto list = new_partition_list();
  add_partition(list, topic_, partition, left_.begin);
  const auto error = rd_kafka_assign(client.get(), list.get());
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail(action(), error);
}

Record Reader::next(Deadline deadline) {
  if (left_.begin >= left_.end) return nullptr;
  Record record = await_record(deadline);
  const bool at_end = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (!at_end && record->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    fail(action(), record->err, rd_kafka_message_errstr(record.get()));
  }
  if (record->offset < left_.begin) {
    throw BrokerError("cannot " + action() + ": it was cut short, or made again, meanwhile");
  }
  if (at_end || record->offset >= left_.end) {
    left_.begin = left_.end;
    return nullptr;
  }
  left_.begin = record->offset + 1;
  gauge_.note_read(record->len);
  return record;
}

Record Reader::await_record(Deadline deadline) {
  if (Record record{rd_kafka_consume_queue(queue_.get(), 0)}) return record;
  // These only tell of links, which librdkafka mends by itself, and would pile up.
  while (client_.next_event()) {
  }
  if (gauge_.note_drained(rd_kafka_version())) client_.seek(topic_, partition_, left_.begin);
  Record record(rd_kafka_consume_queue(queue_.get(), milliseconds_until(deadline)));
  if (!record) fail(action(), RD_KAFKA_RESP_ERR__TIMED_OUT);
  return record;
}

std::string Reader::action() const {
  return "read the topic " + core::quote(topic_);
}

}  // namespace ferry::kafka
