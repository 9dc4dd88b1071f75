#include "drivers/nats/layout.hpp"

#include <random>

#include <gmock/gmock.h>

#include <ferry/error.hpp>

#include "drivers/nats/jetstream.hpp"

namespace ferry::nats {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const core::WireNames names;

/// Seeded texts made of pieces that mean something to NATS or to the encoding.
std::vector<std::string> awkward_texts() {
  const std::vector<std::string> pieces{
      "a", " ", "\t",   "\r\n", {'\0'}, ":",   ".",  "*",           ">",
      "~", "_", "\xff", "é",    "=",    "=41", "?=", "Nats-Msg-Id", "=?unknown-8bit?Q?"};
  std::mt19937 random{1};
  std::vector<std::string> texts(5000);
  for (auto& text : texts) {
    for (auto left = random() % 6; left > 0; --left) text += pieces[random() % pieces.size()];
  }
  return texts;
}

TEST(NatsLayout, any_header_value_comes_back_and_none_can_instruct_the_server) {
  for (const auto& value : awkward_texts()) {
    const Headers headers{{"name", value}};
    const auto written = write_headers({.headers = headers}, names).begin()->value;
    ASSERT_THAT(written, Not(HasSubstr("Nats-Msg-Id")));
    ASSERT_EQ(read_message("NATS/1.0\r\nname: " + written + "\r\n\r\n", "", names)->headers,
              headers);
  }
}

TEST(NatsLayout, any_header_block_that_is_read_can_be_written_again) {
  for (const auto& text : awkward_texts()) {
    auto block = "NATS/1.0\r\n" + text;
    const auto message =
        read_message(block.append(": ").append(text).append("\r\n\r\n"), "", names);
    for (const auto& header : write_headers(*message, names)) {
      ASSERT_THAT(header.name, Not(HasSubstr("Nats-Msg-Id")));
    }
  }
}

TEST(NatsLayout, different_queues_have_different_streams_and_literal_subjects) {
  std::map<std::string, std::string> queue_of;
  for (const auto& queue : awkward_texts()) {
    if (queue.empty()) continue;
    const auto stream = work_stream("ferry", queue);
    ASSERT_THAT(stream.name, ::testing::MatchesRegex("[A-Za-z0-9_=~-]+"));
    ASSERT_THAT(stream.subject, ::testing::MatchesRegex(R"(ferry\.q(\.[A-Za-z0-9_=-]+)+)"));
    ASSERT_EQ(queue_of.try_emplace(stream.name, queue).first->second, queue);
    ASSERT_EQ(queue_of.try_emplace(stream.subject, queue).first->second, queue);
  }
  EXPECT_EQ(work_stream("ferry", "orders.dlq").name, "ferry_q_orders~dlq");
  EXPECT_EQ(work_stream("ferry", "orders.dlq").subject, "ferry.q.orders.dlq");
  EXPECT_THROW(work_stream("ferry", std::string(201, 'q')), ConfigError);
}

TEST(NatsLayout, a_dot_in_a_group_does_not_make_it_another_topics) {
  EXPECT_EQ(group_source("ferry", "a.b", "c").work.name, "ferry_g_a~b~c");
  EXPECT_EQ(group_source("ferry", "a", "b.c").work.name, "ferry_g_a~b=2Ec");
}

TEST(NatsLayout, reads_both_forms_of_an_ack_subject) {
  for (const auto* subject : {"$JS.ACK.ferry_q_orders.ferry.3.17.20.1700.0",
                              "$JS.ACK.hub.ACCOUNT.ferry_q_orders.ferry.3.17.20.1700.0.x"}) {
    const auto origin = Origin::of(subject).value();
    EXPECT_EQ(origin.deliveries, 3U);
    EXPECT_EQ(origin.id(), "1700-17");
  }
  EXPECT_FALSE(Origin::of("_INBOX.reply"));
  EXPECT_FALSE(Origin::of("$JS.ACK.stream.ferry.0.17.20.1700.0"));
  EXPECT_FALSE(Origin::of("$JS.ACK.stream.ferry.4294967296.17.20.1700.0"));
}

TEST(NatsReply, ADuplicateOfWhatWasNeverStoredIsNoConfirmation) {
  const auto status = [](const char* body) { return publish_result({.body = body}).status; };
  EXPECT_EQ(status(R"({"stream":"s","seq":7})"), PublishStatus::confirmed);
  EXPECT_EQ(status(R"({"stream":"s","seq":7,"duplicate": true})"), PublishStatus::confirmed);
  EXPECT_EQ(status(R"({"stream":"s","seq":0,"duplicate": true})"), PublishStatus::unknown);
}

}  // namespace
}  // namespace ferry::nats
