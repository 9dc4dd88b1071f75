#include "rig/broker.hpp"

#include <gmock/gmock.h>

#include "rig/process.hpp"
#include "rig/scratch.hpp"

namespace ferry::rig {
namespace {

using testing::HasSubstr;

TEST(Broker, KeepsItsPortAndDataThroughAKill) {
  auto redis = require_broker("redis");
  const auto key = unique_name("key");
  redis.ctl({"set", key, "kept"});
  redis.kill();
  EXPECT_NE(run({"redis-cli", "-u", redis.url(), "ping"}).status, 0);
  redis.start();
  EXPECT_EQ(run({"redis-cli", "-u", redis.url(), "getdel", key}).out, "kept\n");
}

TEST(Broker, IsRestoredByItsDestructor) {
  const auto redis = require_broker("redis");
  require_broker("redis").stop();
  EXPECT_EQ(redis.ctl({"ping"}), "PONG\n");
  require_broker("redis").freeze();
  EXPECT_EQ(redis.ctl({"ping"}), "PONG\n");
}

TEST(Broker, ServesTlsWithTheThrowAwayCa) {
  const auto redis = require_broker("redis");
  const auto ping =
      run({"redis-cli", "-u", redis.tls_url(), "--cacert", tls_file("ca.pem"), "--cert",
           tls_file("client.pem"), "--key", tls_file("client.key"), "ping"});
  EXPECT_EQ(ping.out, "PONG\n") << ping.err;
}

TEST(MissingBroker, SkipsATestButFailsItInCi) {
  const auto run_without_redis = [](const char* ci) {
    return run({"/proc/self/exe", "--gtest_filter=Broker.IsRestoredByItsDestructor"},
               {.env = {{"FERRY_TEST_REDIS_URL", std::nullopt}, {"CI", ci}}});
  };
  const auto at_home = run_without_redis("");
  EXPECT_EQ(at_home.status, 0);
  EXPECT_THAT(at_home.out, HasSubstr("SKIPPED"));

  const auto in_ci = run_without_redis("true");
  EXPECT_EQ(in_ci.status, 1);
  EXPECT_THAT(in_ci.out, HasSubstr("FERRY_TEST_REDIS_URL is not set"));
}

}  // namespace
}  // namespace ferry::rig
