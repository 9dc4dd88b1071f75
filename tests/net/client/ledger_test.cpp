#include "ledger/ledger.hpp"

#include "net/client/both_brokers.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::conformance {
namespace {

class Ledger : public OnBothBrokers {};

TEST_P(Ledger, loses_nothing_to_killed_workers_cut_links_and_restarts) {
  rig::Broker broker{GetParam()};
  rig::Proxy proxy{broker.url()};
  const auto cut = [&] { proxy.cut(); };
  const auto restart = [&] {
    broker.kill();
    broker.start();
  };
  const auto tally = ledger::run({
      .url = proxy.url() + "?lease=2s",
      .queue = rig::unique_name("ledger"),
      .messages = 20'000,
      .retry_delay = Duration(1100),
      .prefetch = 64,
      .check_empty = true,
      .kills = 5,
      .leaves = 1,
      .disturb = {{0.2, cut}, {0.5, restart}, {0.7, cut}},
      .disturb_publishing = {{0.3, cut}, {0.6, restart}},
  });
  EXPECT_EQ(tally.lost, 0);
}

INSTANTIATE_TEST_SUITE_P(, Ledger, Ledger::names(), Ledger::name_of);

}  // namespace
}  // namespace ferry::conformance
