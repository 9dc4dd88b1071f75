#include "ledger/ledger.hpp"

#include <gtest/gtest.h>

#include "drivers/rabbitmq/sandbox.hpp"
#include "rig/scratch.hpp"

namespace ferry::rabbitmq {
namespace {

using RabbitLedger = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(On, RabbitLedger, testing::Values("rabbitmq", "rabbitmq4"),
                         [](const auto& test) { return test.param; });

TEST_P(RabbitLedger, NoConfirmedMessageIsLostThroughKillsAndCuts) {
  Sandbox box{GetParam()};
  const std::string queue = box.own(rig::unique_name("ledger"));
  box.own(queue + ".dlq");
  box.own(queue + ".delay.20");
  const auto cut = [&] { box.proxy.cut(); };
  const auto kill_broker = [&] {
    box.broker.kill();
    box.broker.start();
  };
  const ledger::Tally tally = ledger::run({
      // Every retry goes through a delay queue, so that the kills meet those too.
      .url = box.proxy.url() + "?in_process_delay=0&max_reconnect_delay=500ms",
      .queue = queue,
      .messages = 50'000,
      .prefetch = 128,
      .kills = 5,
      .leaves = 1,
      .disturb = {{0.2, cut}, {0.5, kill_broker}, {0.7, cut}},
      .disturb_publishing = {{0.3, cut}, {0.6, kill_broker}},
      .max_stall = std::chrono::minutes(4),
  });
  EXPECT_EQ(tally.confirmed, 50'000);
  EXPECT_EQ(tally.lost, 0);
}

}  // namespace
}  // namespace ferry::rabbitmq
