#include "drivers/kafka/backlog.hpp"

#include <algorithm>
#include <vector>

#include "core/text.hpp"
#include "drivers/kafka/record.hpp"
#include "drivers/kafka/topics.hpp"

namespace ferry::kafka {
namespace {

/// A partition's records, and how far the group has got with them.
struct Backlog {
  std::int32_t partition = 0;
  OffsetRange stored{};
  std::optional<Commit> commit{};

  /// A commit outside what is stored is void, and reading begins at the oldest record.
  [[nodiscard]] std::int64_t begin() const {
    return commit && commit->offset <= stored.end ? std::max(commit->offset, stored.begin)
                                                  : stored.begin;
  }
};

/// Asks about every partition. `request` fills in the list, whose offsets start as `offset`.
template <class Request>
PartitionList query(const std::string& topic, int partitions, std::int64_t offset,
                    Deadline deadline, Request request) {
  PartitionList list;
  const auto error = persist(deadline, [&] {
    list = new_partition_list();
    for (int partition = 0; partition < partitions; ++partition) {
      add_partition(list, topic, partition, offset);
    }
    return first_error(request(list.get(), milliseconds_until(deadline)), list.get());
  });
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail("read the offsets of " + core::quote(topic), error);
  return list;
}

std::vector<Backlog> backlogs(const Client& client, const std::string& topic, Deadline deadline) {
  const auto count = partition_count(client, topic, deadline);
  if (!count) throw ConfigError("the Kafka topic " + core::quote(topic) + " does not exist");

  const auto locate = [&](auto* list, int timeout) {
    return rd_kafka_offsets_for_times(client.get(), list, timeout);
  };
  const auto commits = query(topic, *count, 0, deadline, [&](auto* list, int timeout) {
    return rd_kafka_committed(client.get(), list, timeout);
  });
  const auto begins = query(topic, *count, RD_KAFKA_OFFSET_BEGINNING, deadline, locate);
  const auto ends = query(topic, *count, RD_KAFKA_OFFSET_END, deadline, locate);

  std::vector<Backlog> found;
  found.reserve(*count);
  for (int partition = 0; partition < *count; ++partition) {
    const auto in = [&](const PartitionList& list) {
      return rd_kafka_topic_partition_list_find(list.get(), topic.c_str(), partition);
    };
    found.push_back({partition, {in(begins)->offset, in(ends)->offset}, commit_of(*in(commits))});
  }
  return found;
}

/// Returns false if `visit` has seen enough.
bool browse_partition(const Client& client, const std::string& topic, const Backlog& backlog,
                      const core::WireNames& names, Duration timeout,
                      const Driver::Visitor& visit) {
  const auto action = "read the topic " + core::quote(topic);
  const Queue queue = client.records_of(topic, backlog.partition);
  const auto list = new_partition_list();
  add_partition(list, topic, backlog.partition, backlog.begin());
  const auto assigned = rd_kafka_assign(client.get(), list.get());
  if (assigned != RD_KAFKA_RESP_ERR_NO_ERROR) fail(action, assigned);

  OffsetTracker tracker(backlog.commit);
  while (true) {
    const Record record(rd_kafka_consume_queue(queue.get(), milliseconds_until(now() + timeout)));
    if (!record) fail(action, RD_KAFKA_RESP_ERR__TIMED_OUT);
    if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return true;
    if (record->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      fail(action, record->err, rd_kafka_message_errstr(record.get()));
    }
    if (record->offset >= backlog.stored.end) return true;
    if (tracker.read(record->offset)) {
      tracker.finish(record->offset);
      Envelope message;
      read_record(*record, names, message);
      if (!visit(message)) return false;
    }
    if (record->offset + 1 == backlog.stored.end) return true;
  }
}

}  // namespace

void start_at_end(const Client& client, const std::string& topic, Deadline deadline) {
  const auto partitions = backlogs(client, topic, deadline);
  if (std::ranges::any_of(partitions,
                          [](const Backlog& each) { return each.commit.has_value(); })) {
    return;
  }
  const auto ends = new_partition_list();
  for (const auto& each : partitions) add_partition(ends, topic, each.partition, each.stored.end);

  const auto error = persist(deadline, [&] {
    const Queue results(rd_kafka_queue_new(client.get()));
    rd_kafka_commit_queue(client.get(), ends.get(), results.get(), nullptr, nullptr);
    const Event result(rd_kafka_queue_poll(results.get(), milliseconds_until(deadline)));
    if (!result) return RD_KAFKA_RESP_ERR__TIMED_OUT;
    const auto outcome = first_error(rd_kafka_event_error(result.get()),
                                     rd_kafka_event_topic_partition_list(result.get()));
    // Only a member may commit for a group that has members.
    const bool in_use = outcome == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
    return in_use ? RD_KAFKA_RESP_ERR_NO_ERROR : outcome;
  });
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail("start at the end of " + core::quote(topic), error);
  if (const auto now_set = backlogs(client, topic, deadline); !now_set.front().commit) {
    throw ConfigError("cannot start at the end of " + core::quote(topic) +
                      " while its group is reading other topics: give it a group of its own");
  }
}

std::uint64_t count_unfinished(const Client& client, const std::string& topic, Deadline deadline) {
  std::int64_t count = 0;
  for (const auto& backlog : backlogs(client, topic, deadline)) {
    const auto within = [&](std::int64_t offset) {
      return std::min(std::max(offset, backlog.begin()), backlog.stored.end);
    };
    count += backlog.stored.end - within(backlog.begin());
    for (const auto& [begin, end] : finished_beyond(backlog.commit.value_or(Commit()))) {
      count -= within(end) - within(begin);
    }
  }
  return count;
}

void browse_unfinished(const Client& client, const std::string& topic, const core::WireNames& names,
                       Duration timeout, const Driver::Visitor& visit) {
  for (const auto& backlog : backlogs(client, topic, now() + timeout)) {
    if (backlog.begin() >= backlog.stored.end) continue;
    if (!browse_partition(client, topic, backlog, names, timeout, visit)) return;
  }
}

}  // namespace ferry::kafka
