// Where crash marks are kept, and who is a suspect in a queue that does not count deliveries.

#include "drivers/rabbitmq/marks.hpp"

#include <atomic>

#include "drivers/rabbitmq/fixture.hpp"

namespace ferry::rabbitmq {
namespace {

class ClassicMarks : public RabbitTest {
 protected:
  ClassicMarks() { options.queue_type = QueueType::classic; }

  [[nodiscard]] std::string marks_of(const std::string& id) const {
    return marks_queue(queue, outgoing(id).message);
  }
  [[nodiscard]] bool is_marked(const std::string& id) const {
    try {
      return box.raw().look_at(marks_of(id)).message_count > 0;
    } catch (const std::runtime_error&) {
      return false;
    }
  }
  /// Takes the first message, and goes without settling it.
  void drop_first() const {
    const RawClient client = box.raw();
    amqp_basic_get(client.get(), RawClient::channel, borrow(queue), /*no_ack=*/0);
  }
};
INSTANTIATE_TEST_SUITE_P(On, ClassicMarks, both_versions(), broker_name);

TEST_P(ClassicMarks, WhatAnotherProcessDroppedRunsUnderAMarkThatThenGoes) {
  publish_numbers(2);
  drop_first();
  await_ready(queue, 2);
  Worker worker{*this, [&](const Message& message) {
                  EXPECT_EQ(is_marked(message.id()), message.id() == "0");
                  return Outcome::ack();
                }};
  ASSERT_TRUE(eventually([&] { return worker.status().acked == 2; }));
  EXPECT_THROW(static_cast<void>(box.raw().look_at(marks_of("0"))), std::runtime_error);
}

TEST_P(ClassicMarks, AReconnectMakesNoSuspects) {
  publish("0");
  std::atomic<bool> cut = false;
  Worker worker{*this, [&](const Message& message) {
                  hold(message, [&] { return cut.load(); });
                  EXPECT_FALSE(is_marked("0"));
                  return Outcome::ack();
                }};
  worker.await_seen(1);
  box.proxy.cut();
  ASSERT_TRUE(eventually([&] { return worker.status().reconnects > 0; }));
  cut = true;
  EXPECT_TRUE(eventually([&] { return worker.status().acked == 1; }));
}

TEST_P(ClassicMarks, AUserWhoMayNotMarkIsWarnedAndKeepsItsChannel) {
  publish("0");
  drop_first();
  await_ready(queue, 1);
  const std::string user = rig::unique_name("worker");
  box.broker.ctl({"add_user", user, "s3cret"});
  const Undo undo{box.broker, {"delete_user", user}};
  box.broker.ctl({"set_permissions", user, "^$", "^$", queue});
  options.credentials = {user, "s3cret"};
  const Worker worker{*this};
  ASSERT_TRUE(eventually([&] { return worker.status().acked == 1; }));
  EXPECT_THAT(worker.ids(), ElementsAre("0"));
  EXPECT_THAT(log(), AllOf(HasSubstr("crash mark was not stored"), HasSubstr("ACCESS_REFUSED")));
}

TEST(MarksQueue, FitsItsLimitAndTellsQueuesAndMessagesApart) {
  const std::string longest(255, 'q');
  const Envelope message{.id = "1", .body = "a"};
  EXPECT_EQ(marks_queue(longest, message).size(), 255U);
  EXPECT_NE(marks_queue(longest, message), marks_queue(longest.substr(1), message));
  EXPECT_NE(marks_queue("q", message), marks_queue("q", {.id = "1", .body = "b"}));
}

}  // namespace
}  // namespace ferry::rabbitmq
