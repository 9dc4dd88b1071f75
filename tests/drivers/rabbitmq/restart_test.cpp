#include "drivers/rabbitmq/fixture.hpp"

namespace ferry::rabbitmq {
namespace {

class Restart : public RabbitTest {};
INSTANTIATE_TEST_SUITE_P(On, Restart, testing::Values("rabbitmq"), broker_name);

TEST_P(Restart, ALongRetryDelayOutlastsAKilledBrokerAndRunsOnce) {
  constexpr Duration delay = 10s;
  options.in_process_delay = 0ms;
  consumer.retry = Retry{.delay = delay, .backoff = Backoff::fixed};
  publish("later");
  // A quorum queue may never elect a leader if the broker is killed moments after making it.
  box.broker.stop();
  box.broker.start();
  const Deadline began = Deadline::clock::now();
  {
    Worker failing{*this, [](const Message&) { return Outcome::retry(); }};
    failing.await_seen(1);
    ASSERT_TRUE(failing.app().drain().get().clean());
  }
  const auto on_time = [&](const Message& message) {
    EXPECT_EQ(message.attempt(), 2);
    EXPECT_GE(Deadline::clock::now() - began, delay);
    return Outcome::ack();
  };
  Worker one{*this, on_time};
  Worker two{*this, on_time};
  box.broker.kill();
  box.broker.start();

  // If the delay ends before the work queue is back, RabbitMQ tries again after three minutes.
  const auto is_acked = [&] { return one.status().acked + two.status().acked > 0; };
  ASSERT_TRUE(rig::eventually(is_acked, 4min)) << log();
  await_ready(queue + ".delay." + std::to_string(delay.count()), 0);
  one.app().drain().wait();
  two.app().drain().wait();
  EXPECT_EQ(one.seen().size() + two.seen().size(), 1U);
  await_ready(queue, 0);
}

}  // namespace
}  // namespace ferry::rabbitmq
