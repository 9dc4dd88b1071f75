#include <sstream>

#include <spdlog/sinks/ostream_sink.h>

#include <ferry/ferry.hpp>
#include <ferry/identity.hpp>

#include "engine/fixture.hpp"

namespace ferry {
namespace {

using namespace std::chrono_literals;

struct User {
  std::string name;
};

class Trust : public EngineTest {
 protected:
  std::shared_ptr<Identity> tokens(TokenOptions how = {}) {
    return Identity::token(
        [this](const std::string& token) -> std::optional<User> {
          asked.add(token);
          if (outages-- > 0) throw std::runtime_error("no answer to GET /sessions/" + token);
          if (token != "s3cret" || logged_out) return std::nullopt;
          return User{"ada"};
        },
        std::move(how));
  }

  template <class Parameter = Session<User>>
  void consume(const std::shared_ptr<Identity>& identity) {
    app().consume<"q">({.identity = identity}, ferry::on<"t">([this](const Parameter& user) {
                         trace.add(user ? user->name : "anonymous");
                       }));
    app().start();
  }

  void deliver(const Headers& headers) {
    harness.send("q", {.type = "t", .headers = headers});
    harness.idle();
  }

  std::string refusal_to_start(const std::shared_ptr<Identity>& identity) {
    try {
      consume(identity);
    } catch (const ConfigError& error) {
      return error.what();
    }
    return "none";
  }

  const Headers ada{{"authorization", "Bearer s3cret"}};
  Trace asked;
  std::atomic<int> outages = 0;
  std::atomic<bool> logged_out = false;
};

TEST_F(Trust, AHandlerThatNeedsASessionDoesNotStartWithoutAnIdentity) {
  EXPECT_NE(refusal_to_start(nullptr).find("the consumer has no identity"), std::string::npos);
}

TEST_F(Trust, NorWithSessionsOfAnotherType) {
  EXPECT_NE(refusal_to_start(Identity::service(7)).find("identity gives int"), std::string::npos);
}

TEST_F(Trust, WithNoIdentityATokenCountsForNothing) {
  consume<OptionalSession<User>>(nullptr);
  deliver(ada);
  EXPECT_EQ(trace.lines(), Lines{"anonymous"});
}

TEST_F(Trust, AServiceIsTheSameWhateverTheMessageSays) {
  const auto identity = Identity::service(User{"billing"});
  consume(identity);
  deliver(ada);
  identity->forget("s3cret");
  deliver({});
  EXPECT_EQ(trace.lines(), (Lines{"billing", "billing"}));
}

TEST_F(Trust, ATokenIsLookedUpOnceHoweverItIsWritten) {
  consume(tokens());
  deliver(ada);
  deliver({{"Authorization", " bearer  s3cret "}});
  deliver({{"authorization", "s3cret"}});
  EXPECT_EQ(trace.lines(), Lines(3, "ada"));
  EXPECT_EQ(asked.lines(), Lines{"s3cret"});
}

TEST_F(Trust, TheHeaderAndTheLifetimeAreOptions) {
  consume(tokens({.header = "x-api-key", .lifetime = 0s}));
  deliver(ada);
  deliver({{"x-api-key", "s3cret"}});
  deliver({{"x-api-key", "s3cret"}});
  EXPECT_EQ(trace.lines(), Lines(2, "ada"));
  EXPECT_EQ(asked.lines(), Lines(2, "s3cret"));

  EXPECT_THROW(tokens({.header = ""}), ConfigError);
  EXPECT_THROW(tokens({.cache_size = 0}), ConfigError);
  EXPECT_THROW(tokens({.lifetime = -1s}), ConfigError);
}

TEST_F(Trust, NoSessionIsADeadLetterAtOnce) {
  consume(tokens());
  deliver({});
  deliver({{"authorization", "Bearer "}});
  deliver({{"authorization", "Bearer other"}});
  EXPECT_EQ(trace.lines(), Lines{});
  EXPECT_EQ(asked.lines(), Lines{"other"});
  ASSERT_EQ(harness.dead_letters().size(), 3);
  for (const DeadLetter& letter : harness.dead_letters()) {
    EXPECT_EQ(letter.reason, "unauthorized");
    EXPECT_EQ(letter.attempts, 1);
  }
}

TEST_F(Trust, AnOptionalSessionIsEmptyForAStrangerButNotForAnOutage) {
  consume<OptionalSession<User>>(tokens());
  deliver({});
  deliver({{"authorization", "Bearer other"}});
  outages = 2;
  deliver(ada);
  EXPECT_EQ(trace.lines(), (Lines{"anonymous", "anonymous", "ada"}));
  EXPECT_EQ(harness.settlements().back().attempt, 3);
}

TEST_F(Trust, ALogoutTakesEffectOnceTheTokenIsForgotten) {
  const auto identity = tokens();
  consume<OptionalSession<User>>(identity);
  deliver(ada);
  logged_out = true;
  deliver(ada);
  identity->forget("Bearer s3cret");
  deliver(ada);
  EXPECT_EQ(trace.lines(), (Lines{"ada", "ada", "anonymous"}));
}

TEST_F(Trust, NoTokenReachesALogOrAnErrorText) {
  const auto log = std::make_shared<std::ostringstream>();
  options.log = {
      .level = LogLevel::debug,
      .sink = {new spdlog::sinks::ostream_sink_mt(*log), [log](auto* sink) { delete sink; }}};
  consume(tokens());
  outages = 3;
  deliver(ada);
  logged_out = true;
  deliver(ada);
  app().drain().wait();

  const auto letters = harness.dead_letters();
  ASSERT_EQ(letters.size(), 2);
  EXPECT_EQ(letters[0].reason, "max-attempts");
  const std::string said = log->str() + letters[0].error + letters[1].error;
  EXPECT_NE(log->str().find("the session store threw std::runtime_error"), std::string::npos);
  EXPECT_EQ(said.find("s3cret"), std::string::npos) << said;
}

TEST(TokenHeader, IsKnownInAnyCase) {
  EXPECT_TRUE(is_token_header("Authorization"));
  EXPECT_TRUE(is_token_header("proxy-authorization"));
  EXPECT_FALSE(is_token_header("x-tenant"));
}

}  // namespace
}  // namespace ferry
