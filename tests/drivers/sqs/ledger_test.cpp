#include "ledger/ledger.hpp"

#include <gtest/gtest.h>

#include "drivers/sqs/emulator.hpp"
#include "rig/eventually.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqs::test {
namespace {

class SqsLedger : public ::testing::Test {
 protected:
  [[nodiscard]] ledger::Plan plan_for(const std::string& queue) {
    return {.url = proxy.url() + "&visibility_timeout=4s",
            .queue = queue,
            .messages = 1000,
            .fail_always_every = 250,
            .kills = 4,
            .leaves = 1,
            .disturb = {{.at = 0.3, .act = [this] { proxy.cut(); }},
                        {.at = 0.6, .act = [this, queue] { lose_answers(queue); }}},
            .disturb_publishing = {{.at = 0.5, .act = [this] { proxy.cut(); }}}};
  }

  /// SQS acts on what it is asked, and its clients never hear so.
  void lose_answers(const std::string& queue) {
    proxy.drop_replies();
    const int before = sqs.calls(queue, "all");
    EXPECT_TRUE(rig::eventually([&] { return sqs.calls(queue, "all") > before; }));
    proxy.heal();
    proxy.cut();
  }

  Emulator sqs;
  rig::Proxy proxy{sqs.url()};
};

TEST_F(SqsLedger, AStandardQueueLosesNothingToKilledWorkersAndCutLinks) {
  const auto plan = plan_for(rig::unique_name("ledger"));
  EXPECT_EQ(ledger::run(plan).lost, 0);
  EXPECT_EQ(sqs.calls(plan.queue, "refused"), 0);
}

TEST_F(SqsLedger, AFifoQueueAlsoKeepsEachKeyInOrder) {
  auto plan = plan_for(rig::unique_name("ledger") + ".fifo");
  plan.messages = 600;
  plan.check_order = true;
  EXPECT_EQ(ledger::run(plan).lost, 0);
  EXPECT_EQ(sqs.calls(plan.queue, "refused"), 0);
}

}  // namespace
}  // namespace ferry::sqs::test
