#include <algorithm>

#include "engine/fixture.hpp"
#include "rig/broker.hpp"
#include "rig/scratch.hpp"
#include "sealing/test_keys.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;

std::string describe(const Message& message) {
  std::string text = message.id() + ' ' + message.type() + ' ' + message.key().value_or("-") + ' ' +
                     (message.envelope().tombstone ? "(tombstone)" : message.body());
  for (const auto& header : message.headers()) {
    if (!header.name.starts_with("x-ferry-")) text += ' ' + header.name + '=' + header.value;
  }
  return text;
}

class SealedOn : public ::testing::TestWithParam<std::string> {};

TEST_P(SealedOn, AMessageOpensAfterEachHopToItsDeadLetter) {
  const rig::Broker broker(GetParam());
  const std::string queue = rig::unique_name("sealed");
  const std::string parked = queue + "-parked";
  const ConsumerOptions work{.retry = Retry{.attempts = 2, .delay = 10ms},
                             .dead_letters = DeadLetters::to(parked)};
  const ConsumerOptions review{.dead_letters = DeadLetters::off(), .sealed_for = queue};

  Trace trace;
  const auto fail = [&](const Message& message) {
    trace.add("work " + describe(message));
    return Outcome::retry();
  };
  const auto file = [&](const Message& message) {
    trace.add("review " + describe(message));
    return Outcome::ack();
  };
  App app(broker.url(), {.log = {.level = LogLevel::off}, .sealer = make_sealer({old_key})});
  app.connection().declare(queue, work);
  app.connection().declare(parked, review);
  app.consume({.queue = queue, .options = work, .handlers = {{.run = fail}}});
  app.consume({.queue = parked, .options = review, .handlers = {{.run = file}}});
  app.start();
  app.connection().publish_batch(
      {{queue, {.id = "1", .type = "t", .body = "\xFF", .headers = {{"a", "\xFE"}, {"a", "2"}}}},
       {queue, {.id = "2", .type = "t", .key = "k", .tombstone = true}}});

  EXPECT_TRUE(rig::eventually([&] { return trace.lines().size() >= 6; }));
  Lines lines = trace.lines();
  std::ranges::sort(lines);
  const std::string first = "1 t - \xFF a=\xFE a=2";
  const std::string second = "2 t k (tombstone)";
  EXPECT_EQ(lines, (Lines{"review " + first, "review " + second, "work " + first, "work " + first,
                          "work " + second, "work " + second}));
}

INSTANTIATE_TEST_SUITE_P(, SealedOn, ::testing::Values(FERRY_BROKER_NAMES),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ferry::test
