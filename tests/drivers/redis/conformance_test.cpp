#include <gtest/gtest.h>

#include "drivers/redis/tools.hpp"
#include "ledger/ledger.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::redis {
namespace {

conformance::Target make_target() {
  const auto proxy = std::make_shared<rig::Proxy>(server_url());
  const auto url = proxy->url() + "?poll_interval=20ms";
  const auto key_of = [](const std::string& queue) {
    return '{' + queue.substr(0, queue.rfind(".dlq")) + "}.dlq";
  };
  return {
      .driver = at(url).driver,
      .largest_body = std::size_t{4} << 20U,
      .short_lease_driver = at(url + "&lease=1500ms").driver,
      .break_queue = [=](const std::string& queue) { cli({"SET", key_of(queue), "in the way"}); },
      .mend_queue = [=](const std::string& queue) { cli({"DEL", key_of(queue)}); },
      .cut_links = [proxy] { proxy->cut(); },
      .publish_foreign = [](const std::string& queue,
                            const std::string& body) { cli({"XADD", queue, "*", "body", body}); },
  };
}

const conformance::Suite suite{"Redis", make_target};

TEST(RedisLedger, loses_nothing_to_killed_workers_cut_links_and_restarts) {
  rig::Broker broker{"redis"};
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
}  // namespace ferry::redis
