#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "conformance/service.hpp"
#include "drivers/kafka/client.hpp"
#include "rig/broker.hpp"

namespace ferry::kafka {

/// A record as any Kafka client sees it.
struct RawRecord {
  using Bytes = std::optional<std::string>;

  Bytes key{};
  Bytes value{};
  std::vector<std::pair<std::string, Bytes>> headers{};
  std::int32_t partition = 0;

  bool operator==(const RawRecord&) const = default;
};

/// The test broker, seen through plain librdkafka calls. Each throws if it fails.
class Cluster {
 public:
  Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  /// Deletes the test's topics, as each would slow the broker's next start.
  ~Cluster();

  [[nodiscard]] rig::Broker& broker() { return broker_; }
  /// "host:port".
  [[nodiscard]] std::string address() const;
  /// Counts every topic whose name holds `name` as the test's.
  std::string own(const std::string& name) { return owned_.emplace_back(name); }

  void create_topic(const std::string& topic, int partitions, const Properties& settings = {});
  void delete_topic(const std::string& topic);
  /// Moves the start of partition 0, as retention does.
  void delete_records_before(const std::string& topic, std::int64_t offset);
  /// Replaces all of a topic's settings with this one, and returns once it is in force.
  void configure(const std::string& topic, const std::string& name, int value);
  [[nodiscard]] std::string setting(const std::string& topic, const std::string& name) const;

  void write(const std::string& topic, const std::vector<RawRecord>& records) const;
  enum class Ending { commit, abort };
  void transact(const std::string& topic, const std::vector<RawRecord>& records,
                Ending ending) const;
  /// All of partition 0.
  [[nodiscard]] std::vector<RawRecord> read(const std::string& topic) const;
  /// What the topic's default group has stored. The offset is -1 if nothing.
  [[nodiscard]] Commit committed(const std::string& topic, std::int32_t partition = 0) const;
  /// Stores an offset of partition 0 for the topic's default group, which must have no members.
  void commit(const std::string& topic, std::int64_t offset) const;

  /// Shuts this process's sockets to the broker, since Kafka clients go round a proxy.
  void cut_links() const;

 private:
  [[nodiscard]] Client client(rd_kafka_type_t type, Properties properties = {}) const;

  rig::Broker broker_{"kafka"};
  Client admin_;
  std::vector<std::string> owned_;
};

/// Makes drivers whose new topics have two partitions, unless `parameters` of a URL say otherwise.
conformance::Target::MakeDriver drivers_for(const std::string& url,
                                            const std::string& parameters = {});
conformance::Target target_on(const std::shared_ptr<Cluster>& cluster);

/// A test with a topic of its own, `trial.queue`.
class KafkaTest : public testing::Test {
 protected:
  /// Gives URL parameters to the drivers made from now on.
  void use(const std::string& parameters) {
    trial.target.driver = drivers_for(cluster->broker().url(), parameters);
  }
  void await_commit(std::int64_t offset) const;

  std::shared_ptr<Cluster> cluster = std::make_shared<Cluster>();
  conformance::Trial trial{target_on(cluster)};
};

}  // namespace ferry::kafka
