// Members and the broker die, freeze and answer with errors.

#include <algorithm>
#include <list>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "cluster.hpp"
#include "rig/process.hpp"

namespace ferry::kafka {
namespace {

using namespace std::chrono_literals;
using conformance::await;
using conformance::message;
using conformance::messages;
using conformance::Service;

void await_running(const Service& service) {
  await("the consumer to run", [&] { return service.status().state == ConsumerState::running; });
}

void await_cause(const Service& service, const std::string& cause) {
  await("the consumer to be down with: " + cause, [&] {
    const auto status = service.status();
    return status.state == ConsumerState::connecting &&
           status.cause.find(cause) != std::string::npos;
  });
}

using KafkaFrozen = KafkaTest;

TEST_F(KafkaFrozen, ABrokerShowsLongBeforeTheSessionEnds) {
  use("silence_timeout=2s&rdkafka.session.timeout.ms=120000");
  const Service service{trial};
  await_running(service);
  cluster->broker().freeze();
  await_cause(service, "no answer from its leader");
  cluster->broker().thaw();
  await_running(service);
}

TEST_F(KafkaFrozen, ABrokerHoldsNoProcessPastItsDrainDeadline) {
  std::list<rig::Process> workers;
  const auto hire = [&](const std::string& topic) -> const rig::Process& {
    return workers.emplace_back(std::vector<std::string>{
        KAFKA_WORKER, cluster->broker().url() + "?rdkafka.session.timeout.ms=60000", topic});
  };
  for (const std::string type : {"idle", "ack-at-drain", "publish-at-drain"}) {
    const auto topic = trial.new_queue_name();
    trial.connection().declare(topic);
    trial.connection().publish({topic, {.id = "begun", .type = type}});
    ASSERT_TRUE(hire(topic).wait_for_output("begun")) << workers.back().err();
  }
  cluster->broker().freeze();
  EXPECT_TRUE(hire(trial.queue).wait_for_output("starting"));
  conformance::watch_for_a_moment();

  for (const auto& worker : workers) worker.signal(SIGTERM);
  // Room for a busy machine, and far less than any of librdkafka's own timeouts.
  const auto all_ended = [&] { return std::ranges::none_of(workers, &rig::Process::running); };
  EXPECT_TRUE(rig::eventually(all_ended, 2s + 5s));
  cluster->broker().thaw();
  for (const auto& worker : workers) {
    const int status = worker.wait();
    EXPECT_TRUE(status == exit_code::clean || status == exit_code::abandoned) << status << '\n'
                                                                              << worker.err();
  }
}

TEST_F(KafkaFrozen, AMemberThatWakesAfterLosingItsPartitionMovesNoCommitBack) {
  use("partitions=1");
  trial.publish(Envelope{.id = "frozen", .type = "freeze"});
  const rig::Process worker{
      {KAFKA_WORKER,
       cluster->broker().url() +
           "?rdkafka.session.timeout.ms=2000&rdkafka.heartbeat.interval.ms=200",
       trial.queue}};
  ASSERT_TRUE(worker.wait_for_output("frozen")) << worker.err();
  trial.publish(messages("m", 5));
  Service heir{trial};
  await_commit(6);
  heir.finish();

  worker.signal(SIGCONT);
  trial.publish(message("later"));
  await("the woken member to rejoin", [&] {
    const auto offset = cluster->committed(trial.queue).offset;
    EXPECT_GE(offset, 6);
    return offset == 7;
  });
}

/// librdkafka's mock cluster, for errors that a real broker cannot be made to give.
class KafkaErrors : public testing::Test {
 protected:
  static constexpr std::int32_t leader = 2;
  static constexpr std::int16_t produce_request = 0;
  static constexpr std::int16_t fetch_request = 1;
  static constexpr std::int16_t commit_request = 8;

  KafkaErrors() {
    trial.consumer.retry = Retry{.attempts = 1};
    trial.consumer.dead_letters = DeadLetters::off();
    rd_kafka_mock_topic_create(mock.get(), trial.queue.c_str(), 1, 1);
    rd_kafka_mock_partition_set_leader(mock.get(), trial.queue.c_str(), 0, leader);
    rd_kafka_mock_coordinator_set(mock.get(), "group", ("ferry." + trial.queue).c_str(), 1);
  }

  void inject(std::int16_t request, const std::vector<rd_kafka_resp_err_t>& errors) {
    rd_kafka_mock_push_request_errors_array(mock.get(), request, errors.size(), errors.data());
  }

  Client host{RD_KAFKA_PRODUCER, {}, Logger(), now() + conformance::patience};
  Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> mock{
      rd_kafka_mock_cluster_new(host.get(), 2)};
  std::string url = "kafka://" + std::string(rd_kafka_mock_cluster_bootstraps(mock.get()));
  conformance::Trial trial{{.driver = drivers_for(url)}};
};

TEST_F(KafkaErrors, ARefusedCommitIsMadeAgain) {
  inject(commit_request,
         {RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
          RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS});
  trial.publish(message("m"));
  Service service{trial};
  await("the commit", [&] { return trial.connection().count(trial.queue).ready == 0U; });
  EXPECT_EQ(service.finish().size(), 1U);
}

TEST_F(KafkaErrors, NoWorkStartsAfterASessionWithoutACommitUntilOneIsTaken) {
  trial.target.driver = drivers_for(url, "rdkafka.session.timeout.ms=3000");
  trial.publish(message("first"));
  const Service service{trial, [&](const Message& each) {
                          if (each.id() == "first") {
                            inject(commit_request,
                                   std::vector(2000, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED));
                          }
                          return Outcome::ack();
                        }};
  await("the stall to show",
        [&] { return service.status().cause.find("no commit") != std::string::npos; });
  const auto before = service.runs().size();

  trial.publish(message("second"));
  conformance::watch_for_a_moment();
  EXPECT_EQ(service.runs().size(), before);
  rd_kafka_mock_clear_request_errors(mock.get(), commit_request);
  EXPECT_EQ(service.await_runs(before + 1).back().message.id, "second");
}

TEST_F(KafkaErrors, ALeaderThatIsGoneShowsThoughTheCoordinatorAnswers) {
  trial.target.driver = drivers_for(url, "silence_timeout=2s");
  const Service service{trial};
  await_running(service);
  rd_kafka_mock_broker_set_down(mock.get(), leader);
  await_cause(service, "no answer from its leader");
  rd_kafka_mock_broker_set_up(mock.get(), leader);
  await_running(service);
}

TEST_F(KafkaErrors, FetchesThatFailShowUntilOneWorksThoughNoRecordComes) {
  trial.publish(message("m"));
  const Service service{trial};
  service.await_settled(1);
  inject(fetch_request, std::vector(2000, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED));
  await_cause(service, "cannot read partition 0");
  rd_kafka_mock_clear_request_errors(mock.get(), fetch_request);
  await_running(service);
}

TEST_F(KafkaErrors, PublishingGoesOnAfterAFatalError) {
  const auto status_of_one = [&] {
    return trial.try_publish({{trial.queue, message("m")}}).at(0).status;
  };
  ASSERT_EQ(status_of_one(), PublishStatus::confirmed);
  inject(produce_request, {RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER});
  EXPECT_NE(status_of_one(), PublishStatus::confirmed);
  await("a confirmation", [&] { return status_of_one() == PublishStatus::confirmed; });
}

}  // namespace
}  // namespace ferry::kafka
