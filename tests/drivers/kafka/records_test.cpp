// Records keep their bytes on the way in, out and through every copy.

#include <algorithm>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <ferry/ferry.hpp>

#include "cluster.hpp"
#include "rig/process.hpp"

namespace ferry::kafka {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using conformance::await;
using conformance::Ids;
using conformance::Journal;
using conformance::message;
using conformance::Service;
using testing::HasSubstr;

Outcome fail(const Message& /*message*/) {
  throw std::runtime_error("no good");
}

RawRecord without_ferrys_headers(RawRecord record) {
  std::erase_if(record.headers,
                [](const auto& each) { return each.first.starts_with("x-ferry-"); });
  return record;
}

class KafkaRecords : public KafkaTest {
 protected:
  KafkaRecords() { use("partitions=1"); }

  std::string kcat(std::vector<std::string> arguments, const std::string& input = {}) {
    arguments.insert(arguments.begin(), {"kcat", "-b", cluster->address(), "-t", trial.queue});
    const auto finished = rig::run(arguments, {.env = {{"LD_PRELOAD", {}}}, .input = input});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }
};

TEST_F(KafkaRecords, KcatReadsWhatFerryWrites) {
  trial.publish(Envelope{.id = "o-1",
                         .type = "order.placed",
                         .key = "customer-7",
                         .body = R"({"city":"Zürich"})",
                         .headers = {{"tenant", "acme"}},
                         .content_type = "application/json"});
  trial.publish(Envelope{.id = "o-2", .key = "", .tombstone = true});
  EXPECT_EQ(kcat({"-C", "-e", "-f", "%K:%k %S:%s %h\\n"}),
            R"(10:customer-7 18:{"city":"Zürich"} x-ferry-id=o-1,x-ferry-type=order.placed,)"
            "content-type=application/json,tenant=acme\n"
            "0: -1: x-ferry-id=o-2\n");
}

TEST_F(KafkaRecords, FerryReadsWhatKcatWritesHoweverItIsCompressed) {
  Service service{trial};
  const std::vector<std::string> codecs{"none", "gzip", "snappy", "lz4", "zstd"};
  const std::string body(2000, 'x');
  for (const auto& codec : codecs) {
    kcat({"-P", "-K:", "-X", "compression.type=" + codec, "-H", "x-ferry-type=note", "-H", "a=b"},
         std::string(codec).append(":").append(body));
  }
  const auto runs = service.await_runs(codecs.size());
  for (std::size_t offset = 0; offset < codecs.size(); ++offset) {
    const Envelope& read = runs[offset].message;
    EXPECT_EQ(read.id, trial.queue + "-0-" + std::to_string(offset));
    EXPECT_EQ(read.type, "note");
    EXPECT_EQ(read.key, codecs[offset]);
    EXPECT_EQ(read.body, body);
    EXPECT_EQ(read.headers, (Headers{{"a", "b"}}));
  }
}

TEST_F(KafkaRecords, NullsEmptiesRepeatsAndBytesSurviveRetryDeadLetterAndRepublishing) {
  const std::vector<RawRecord> sent{
      {.key = "headers",
       .value = "v",
       .headers = {{"via", "b"}, {"\xff", "\xc3\0("s}, {"null", {}}, {"empty", ""}, {"via", "a"}}},
      {.key = "null value"},
      {.key = "empty value", .value = ""},
      {.value = "null key"},
      {.key = "", .value = "empty key"}};
  Service service{trial, fail};
  cluster->write(trial.queue, sent);
  const auto letters = trial.await_dead_letters(sent.size());
  await_commit(std::ssize(sent));
  service.finish();
  for (const DeadLetter& letter : letters) trial.publish(letter.message);

  const auto expect_to_end_with_sent = [&](const std::string& topic) {
    std::vector<RawRecord> stored;
    std::ranges::transform(cluster->read(topic), std::back_inserter(stored),
                           without_ferrys_headers);
    ASSERT_GE(stored.size(), sent.size()) << topic;
    stored.erase(stored.begin(), stored.end() - std::ssize(sent));
    EXPECT_THAT(stored, testing::UnorderedElementsAreArray(sent)) << topic;
  };
  expect_to_end_with_sent(trial.queue + ".dlq");
  expect_to_end_with_sent(trial.queue);
}

TEST_F(KafkaRecords, TheToolListsADeadLetterOfAnyBytesAsValidJson) {
  const Service service{trial, fail};
  cluster->write(trial.queue,
                 {{.key = "k", .headers = {{"via", "\xfe"}, {"null", {}}, {"via", "a"}}}});
  trial.await_dead_letters(1);

  const auto listed = rig::run(
      {FERRY_TOOL, "dlq", "list", trial.queue, "--json", "--url", cluster->broker().url()});
  ASSERT_EQ(listed.status, 0) << listed.err;
  const auto letter = nlohmann::json::parse(listed.out);
  EXPECT_EQ(letter.at("key"), "k");
  EXPECT_TRUE(letter.at("body").is_null());
  EXPECT_THAT(letter.at("headers_base64").dump(),
              HasSubstr(R"(["dmlh","/g=="],["bnVsbA==",""],["dmlh","YQ=="])"));
}

TEST_F(KafkaRecords, ATypedHandlerTellsNullFromEmpty) {
  cluster->create_topic(cluster->own("typed-nulls"), 1);
  const std::vector<RawRecord> sent{
      {.key = "k"}, {.key = "k", .value = ""}, {.value = "v"}, {.key = "", .value = "v"}};
  cluster->write("typed-nulls", sent);

  Journal<RawRecord> seen;
  App app{trial.target.driver(), trial.options};
  app.consume<"typed-nulls">(on([&](const std::optional<std::string>& text, const Message& whole) {
    seen.add({.key = whole.key(), .value = text});
  }));
  app.start();
  await("every record", [&] { return seen.size() >= sent.size(); });
  EXPECT_EQ(seen.entries(), sent);
}

TEST_F(KafkaRecords, HeadersDoNotPileUpOverAHundredRetriesAndTenRounds) {
  trial.consumer.retry = Retry{.attempts = 11, .delay = 1ms, .backoff = Backoff::fixed};
  const Service service{trial, fail};
  Envelope next = message("stubborn");
  std::size_t headers_at_first = 0;
  for (std::size_t round = 1; round <= 10; ++round) {
    trial.publish(next);
    service.await_settled(11 * round);
    next = trial.await_dead_letters(round).back().message;
    if (round == 1) headers_at_first = next.headers.size();
    EXPECT_EQ(next.headers.size(), headers_at_first);
  }
}

TEST_F(KafkaRecords, ARecordAtItsTopicsLimitStillBecomesADeadLetter) {
  cluster->create_topic(trial.queue, 1, {{"max.message.bytes", "1500000"}});
  const std::string body(1'500'000 - 80, 'x');
  cluster->write(trial.queue, {{.value = body}});
  const Service service{trial, fail};
  EXPECT_TRUE(trial.await_dead_letters(1).front().message.body == body);
}

TEST_F(KafkaRecords, ADeadLetterNamesItsGroupPartitionAndOffsetAndNeverExpires) {
  use("partitions=12");
  trial.consumer.group = "billing";
  const Service service{trial, [](const Message& each) {
                          return each.body() == "bad" ? Outcome::retry() : Outcome::ack();
                        }};
  cluster->write(trial.queue,
                 {{.value = "good", .partition = 11}, {.value = "bad", .partition = 11}});

  const auto headers = trial.await_dead_letters(1).front().message.headers;
  EXPECT_EQ(headers.get("x-ferry-consumer-group"), "billing");
  EXPECT_EQ(headers.get("x-ferry-original-partition"), "11");
  EXPECT_EQ(headers.get("x-ferry-original-offset"), "1");
  EXPECT_EQ(headers.get("x-ferry-not-before"), std::nullopt);
  EXPECT_EQ(cluster->setting(trial.queue + ".dlq", "retention.ms"), "-1");
}

TEST_F(KafkaRecords, AKeylessRecordForACompactedTopicIsRefusedAndNotItsBatch) {
  use("rdkafka.linger.ms=500");
  cluster->create_topic(trial.queue, 1, {{"cleanup.policy", "compact"}});
  const auto results = trial.try_publish({{trial.queue, message("before")},
                                          {trial.queue, {.id = "keyless"}},
                                          {trial.queue, message("after")}});
  EXPECT_EQ(results.at(0).status, PublishStatus::confirmed) << results.at(0).error;
  EXPECT_EQ(results.at(1).status, PublishStatus::refused);
  EXPECT_THAT(results.at(1).error, HasSubstr("needs keys"));
  EXPECT_EQ(results.at(2).status, PublishStatus::confirmed) << results.at(2).error;
  EXPECT_EQ(conformance::ids_of(Service{trial}.await_runs(2)), (Ids{"before", "after"}));
}

TEST_F(KafkaRecords, ABystanderIsRefusedRatherThanStoredBehindItsKey) {
  use("rdkafka.linger.ms=500&rdkafka.batch.num.messages=2");
  cluster->create_topic(trial.queue, 1, {{"cleanup.policy", "compact"}});
  const auto results = trial.try_publish({{trial.queue, {.key = "k", .body = "old"}},
                                          {trial.queue, {.body = "keyless"}},
                                          {trial.queue, {.key = "k", .body = "new"}}});
  EXPECT_EQ(results.at(0).status, PublishStatus::refused);
  EXPECT_EQ(results.at(2).status, PublishStatus::confirmed) << results.at(2).error;
  EXPECT_EQ(cluster->read(trial.queue).back().value, "new");
}

TEST_F(KafkaRecords, APublishToAMissingTopicSaysSoAndWorksOnceItIsDeclared) {
  const auto connection = connect(trial.target.driver(), trial.options);
  const Outgoing outgoing{.queue = trial.queue, .message = message("m")};
  EXPECT_THAT([&] { connection.publish(outgoing); },
              testing::ThrowsMessage<PublishRefused>(HasSubstr("declare it first")));
  connection.declare(trial.queue);
  EXPECT_EQ(connection.publish(outgoing).position, (Position{0, 0}));
}

}  // namespace
}  // namespace ferry::kafka
