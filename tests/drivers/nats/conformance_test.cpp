#include <gtest/gtest.h>

#include "drivers/nats/tools.hpp"
#include "ledger/ledger.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::nats {
namespace {

conformance::Target make_target() {
  const auto proxy = std::make_shared<rig::Proxy>(server_url());
  return {
      .driver = at(proxy->url() + "?lease=10s").driver,
      .largest_body = 1'040'000,
      .oversized_body = 1'050'000,
      .keeps_header_order = false,
      .short_lease_driver = at(proxy->url() + "?lease=2s").driver,
      .break_queue = [](const auto& queue) { update_stream(queue, R"({"max_msg_size": 1})"); },
      .mend_queue = [](const auto& queue) { update_stream(queue, R"({"max_msg_size": -1})"); },
      .cut_links = [proxy] { proxy->cut(); },
      .publish_foreign = [](const auto& queue,
                            const auto& body) { peer({"publish", "ferry.q." + queue, body}); },
  };
}

const conformance::Suite suite{"Nats", make_target};

TEST(NatsLedger, loses_nothing_to_killed_workers_cut_links_and_restarts) {
  rig::Broker broker{"nats"};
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

}  // namespace
}  // namespace ferry::nats
