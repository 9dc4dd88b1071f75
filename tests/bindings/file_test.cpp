#include <vector>

#include <gtest/gtest.h>

#include <ferry/bindings_file.hpp>

#include "engine/fixture.hpp"
#include "rig/scratch.hpp"

namespace ferry::test {
namespace {

using namespace std::chrono_literals;

std::string refusal_of(const std::string& toml) {
  try {
    static_cast<void>(parse_bindings(toml, "f.toml"));
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "none";
}

TEST(BindingsFile, EverySettingIsRead) {
  const Bindings bindings = parse_bindings(R"(only_listed = true

[consumers."orders.created/billing"]
enabled = true
queue = "prod.orders"
group = "billing-2"
via = "edge"
concurrency = 8
prefetch = 1_000
dead_letters = "parked"
sealed_for = "orders"
retry = { attempts = 5, delay = "1.5s", backoff = "Fixed", factor = 3, max_delay = "2m", jitter = true }

[destinations]
"orders.created" = "prod.orders"
)",
                                           "f.toml");
  EXPECT_TRUE(bindings.only_listed);
  EXPECT_EQ(bindings.destinations,
            (std::map<std::string, std::string>{{"orders.created", "prod.orders"}}));
  ASSERT_EQ(bindings.consumers.size(), 1);
  const ConsumerBinding& binding = bindings.consumers.at("orders.created/billing");
  EXPECT_EQ(binding.origin, "f.toml:3");
  EXPECT_EQ(binding.enabled, true);
  EXPECT_EQ(binding.queue, "prod.orders");
  EXPECT_EQ(binding.group, "billing-2");
  EXPECT_EQ(binding.via, "edge");
  EXPECT_EQ(binding.concurrency, 8);
  EXPECT_EQ(binding.prefetch, 1000);
  EXPECT_TRUE(binding.dead_letters.value().enabled);
  EXPECT_EQ(binding.dead_letters.value().queue, "parked");
  EXPECT_EQ(binding.sealed_for, "orders");
  EXPECT_EQ(binding.retry.attempts, 5);
  EXPECT_EQ(binding.retry.delay, 1500ms);
  EXPECT_EQ(binding.retry.backoff, Backoff::fixed);
  EXPECT_EQ(binding.retry.factor, 3.0);
  EXPECT_EQ(binding.retry.max_delay, 2min);
  EXPECT_EQ(binding.retry.jitter, true);
}

TEST(BindingsFile, WhatIsLeftOutStaysUnset) {
  EXPECT_TRUE(parse_bindings("").consumers.empty());
  const Bindings bindings =
      parse_bindings("[consumers.a]\n[consumers.b]\ndead_letters = false\nretry.factor = 1.5");
  EXPECT_FALSE(bindings.only_listed);
  const ConsumerBinding& a = bindings.consumers.at("a");
  EXPECT_FALSE(a.enabled || a.queue || a.concurrency || a.dead_letters || a.retry.attempts);
  const ConsumerBinding& b = bindings.consumers.at("b");
  EXPECT_FALSE(b.dead_letters.value().enabled);
  EXPECT_EQ(b.retry.factor, 1.5);
  EXPECT_FALSE(b.retry.delay);
}

TEST(BindingsFile, AFileIsReadAsEditorsSaveIt) {
  const rig::ScratchDir folder;
  const auto path =
      folder.write("f.toml", "\xEF\xBB\xBF# Orders\r\n\r\n[consumers.a] \r\n\tprefetch=4\r\n");
  const ConsumerBinding binding = read_bindings(path).consumers.at("a");
  EXPECT_EQ(binding.prefetch, 4);
  EXPECT_EQ(binding.origin, path + ":3");
}

TEST(BindingsFile, AFileThatIsMissingOrBlankIsRefused) {
  const rig::ScratchDir folder;
  EXPECT_THROW(std::ignore = read_bindings(folder.file("none")), ConfigError);
  EXPECT_THROW(std::ignore = read_bindings(folder.write("blank", "\r\n")), ConfigError);
  EXPECT_TRUE(read_bindings(folder.write("meant", "# None.")).consumers.empty());
}

TEST(BindingsFile, AMistakeNamesItsLine) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"prefech = 4", R"("prefech" is not a key here. The keys are enabled, queue,)"},
      {"only_listed = true", R"("only_listed" is not a key here)"},
      {"retry.tries = 4", R"("tries" is not a key here. The keys are attempts,)"},
      {"[consumer.b]", R"("consumer" is not a key here. The keys are only_listed,)"},
      {R"("\u001b" = 1)", R"("\x1b" is not a key here)"},
      {R"([consumers.""])", R"("" must be a key that is not empty)"},
      {"[[consumers.b]]", R"("b" must be a table)"},
      {"[[destinations]]", R"("destinations" must be a table)"},
      {R"(prefetch = "4")", R"("prefetch" must be a whole number)"},
      {"prefetch = 4.5", R"("prefetch" must be a whole number)"},
      {"prefetch = true", R"("prefetch" must be a whole number)"},
      {"concurrency = 0", R"("concurrency" must be a whole number)"},
      {"concurrency = 4294967297", R"("concurrency" must be at most)"},
      {"enabled = 0", R"("enabled" must be true or false)"},
      {R"(queue = " ")", R"("queue" must be a name)"},
      {"group = 7", R"("group" must be a name)"},
      {R"(dead_letters = "")", R"("dead_letters" must be a name)"},
      {"dead_letters = 0", R"("dead_letters" must be a queue's name)"},
      {"retry = false", R"("retry" must be a table, such as { attempts = 1 })"},
      {"retry.delay = 5", R"("delay" must be a duration)"},
      {R"(retry.delay = "5")", R"("delay" must be a duration)"},
      {R"(retry.max_delay = "-1s")", R"("max_delay" must be a duration)"},
      {R"(retry.backoff = "linear")", R"("backoff" must be "fixed" or)"},
      {"retry.factor = 0.5", R"("factor" must be a number)"},
      {"retry.factor = nan", R"("factor" must be a number)"},
      {"retry.factor = inf", R"("factor" must be a number)"},
      {"retry.delay = 5s", "this is not valid TOML"},
      {"[consumers.a]", "this is not valid TOML"},
      {"x" + std::string(5000, ' ') + "= 1", "the line is longer than the limit of 4096 bytes"}};
  for (const auto& [line, why] : mistakes) {
    const auto refusal = refusal_of("[consumers.a]\n\n" + line);
    EXPECT_TRUE(refusal.starts_with("f.toml:3: " + why)) << line << ": " << refusal;
  }
}

TEST(BindingsFile, ANameWithADotIsToldToTakeQuotes) {
  EXPECT_TRUE(refusal_of("[consumers.orders.created]").ends_with(R"(as in [consumers."a.b"])"));
  EXPECT_TRUE(refusal_of("[destinations]\norders.created = 'x'").ends_with(R"("a.b" = "c")"));
}

TEST(BindingsFile, MistakesAreListedTogetherByLineUpToALimit) {
  EXPECT_EQ(refusal_of("[destinations]\nz = 1\n[consumers]\na = 2"),
            "f.toml:2: \"z\" must be a name in quotes, and not a blank one\n"
            "f.toml:4: \"a\" must be a table");
  std::string many;
  for (int line = 0; line < 25; ++line) many += std::to_string(line) + " = 1\n";
  EXPECT_TRUE(refusal_of(many).ends_with("destinations\nand 5 more"));
}

using BoundByFile = EngineTest;

TEST_F(BoundByFile, AConsumerRunsAsTheFileSays) {
  options.bindings = parse_bindings(R"([consumers.q]
queue = "prod.q"
retry = { attempts = 2, delay = "7s" }
dead_letters = "parked")");
  start({}, fail);
  harness.send("prod.q", {.id = "a"});
  harness.idle();
  EXPECT_EQ(trace.lines(), (Lines{"a#1", "a#2"}));
  EXPECT_EQ(harness.settlements().at(0).delay, 7s);
  EXPECT_EQ(harness.pending("parked").size(), 1);
}

TEST_F(BoundByFile, WhatOnlyTheAppCanFindWrongNamesItsLineToo) {
  for (const auto* toml : {"\n[consumers.qq]", "\n[consumers.q]\nconcurrency = 8\nprefetch = 2"}) {
    options.bindings = parse_bindings(toml, "f.toml");
    App bound(harness.broker(), options);
    bound.consume({.queue = "q", .handlers = {{.run = ack}}});
    try {
      bound.start();
      ADD_FAILURE() << toml;
    } catch (const ConfigError& error) {
      EXPECT_NE(std::string(error.what()).find("f.toml:2"), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace ferry::test
