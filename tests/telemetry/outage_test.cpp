#include <gtest/gtest.h>

#include <ferry/app.hpp>

#include "rig/broker.hpp"
#include "rig/eventually.hpp"
#include "rig/scratch.hpp"
#include "telemetry/http.hpp"

namespace ferry {
namespace {

TEST(BrokerOutage, FailsReadinessButNeverLivenessAndCountsTheReconnect) {
  rig::Broker redis("redis");
  const Metrics metrics;
  App app{redis.url(), {.log = {.level = LogLevel::off}, .hooks = metrics.hooks()}};
  const Listener listener{app, {.port = 0, .metrics = metrics}};
  const std::string queue = rig::unique_name("outage");
  app.consume({.queue = queue,
               .options = {.name = "q"},
               .handlers = {{.types = {"t"}, .run = [](auto&) { return Outcome::ack(); }}}});
  app.start();

  const auto readiness_becomes = [&](int status) {
    return rig::eventually([&] {
      EXPECT_EQ(get(listener, "/healthz").status, 200);
      return get(listener, "/readyz").status == status;
    });
  };
  const auto value = [&](const char* series) {
    return sample(get(listener, "/metrics").body, series);
  };
  ASSERT_TRUE(readiness_becomes(200));
  EXPECT_EQ(value(R"(ferry_reconnects_total{consumer="q"})"), 0);

  redis.kill();
  ASSERT_TRUE(readiness_becomes(503));
  const std::string body = get(listener, "/readyz").body;
  EXPECT_TRUE(body.starts_with(
      R"({"ok":false,"problems":[{"consumer":"q","problem":"connecting","cause":")"))
      << body;
  EXPECT_EQ(value(R"(ferry_consumer_up{consumer="q"})"), 0);

  redis.start();
  ASSERT_TRUE(readiness_becomes(200));
  EXPECT_EQ(value(R"(ferry_consumer_up{consumer="q"})"), 1);
  EXPECT_GE(value(R"(ferry_reconnects_total{consumer="q"})"), 1);

  app.connection().publish({.queue = queue, .message = {.type = "t"}});
  EXPECT_TRUE(rig::eventually([&] {
    return value(R"(ferry_deliveries_total{consumer="q",handler="t",outcome="ack"})") == 1;
  }));
}

}  // namespace
}  // namespace ferry
