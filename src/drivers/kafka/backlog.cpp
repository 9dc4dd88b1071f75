#include "drivers/kafka/backlog.hpp"

#include <algorithm>
#include <vector>

#include "core/text.hpp"
#include "drivers/kafka/topics.hpp"

namespace ferry::kafka {
namespace {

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

}  // namespace

std::vector<Backlog> backlogs_of(const Client& client, const std::string& topic,
                                 Deadline deadline) {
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

void start_at_end(const Client& client, const std::string& topic, Deadline deadline) {
  const auto partitions = backlogs_of(client, topic, deadline);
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
  if (const auto now_set = backlogs_of(client, topic, deadline); !now_set.front().commit) {
    throw ConfigError("cannot start at the end of " + core::quote(topic) +
                      " while its group is reading other topics: give it a group of its own");
  }
}

}  // namespace ferry::kafka
