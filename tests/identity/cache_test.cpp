#include <array>
#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "identity/session_cache.hpp"

namespace ferry::detail {
namespace {

using namespace std::chrono_literals;

class Cache : public ::testing::Test {
 protected:
  /// The store numbers its answers, so a session tells which question it came from. Zero is none.
  int find(const std::string& token, Duration at = {}) {
    const AnySession session = cache.find(token, Clock::TimePoint(at));
    return session ? *static_cast<const int*>(session.get()) : 0;
  }

  AnySession answer() {
    AnySession session = known ? std::make_shared<int>(++answers) : nullptr;
    if (meanwhile) meanwhile();
    return session;
  }

  std::atomic<bool> known = true;
  std::atomic<int> answers = 0;
  std::function<void()> meanwhile;  ///< Runs once the store has read its answer.
  SessionCache cache{[this](const std::string&) { return answer(); }, 2, 60s};
};

TEST_F(Cache, ASessionIsTrustedForItsLifetimeHoweverOftenItIsUsed) {
  EXPECT_EQ(find("a"), 1);
  EXPECT_EQ(find("a", 59'999ms), 1);
  EXPECT_EQ(find("a", 60s), 2);
  known = false;
  EXPECT_EQ(find("a", 119s), 2);
  EXPECT_EQ(find("a", 120s), 0);
}

TEST_F(Cache, TheTokenLeastRecentlyUsedMakesRoom) {
  EXPECT_EQ(find("a"), 1);
  EXPECT_EQ(find("b"), 2);
  EXPECT_EQ(find("a"), 1);
  EXPECT_EQ(find("c"), 3);
  EXPECT_EQ(find("a"), 1);
  EXPECT_EQ(find("b"), 4);
}

TEST_F(Cache, NeitherNoSessionNorAnOutageIsKept) {
  known = false;
  EXPECT_EQ(find("a"), 0);
  meanwhile = [] { throw NonRetryable("down"); };
  EXPECT_THROW(find("a"), StatusError);
  meanwhile = [] { throw Unauthorized("expired"); };
  EXPECT_EQ(find("a"), 0);
  meanwhile = nullptr;
  known = true;
  EXPECT_EQ(find("a"), 1);
}

TEST_F(Cache, AnExpiredSessionDoesNotBridgeAnOutage) {
  EXPECT_EQ(find("a"), 1);
  meanwhile = [] { throw 1; };
  EXPECT_THROW(find("a", 60s), StatusError);
}

TEST_F(Cache, ForgettingDropsOneToken) {
  find("a");
  find("b");
  cache.forget("a");
  cache.forget("unknown");
  EXPECT_EQ(find("b"), 2);
  EXPECT_EQ(find("a"), 3);
}

TEST_F(Cache, ForgettingWinsAgainstALookupUnderWay) {
  meanwhile = [this] {
    known = false;
    cache.forget("a");
  };
  EXPECT_EQ(find("a"), 0);
  EXPECT_EQ(answers, 1);
  meanwhile = nullptr;
  EXPECT_EQ(find("a"), 0);
}

TEST_F(Cache, ALookupThatIsAlwaysForgottenEndsAsAnOutage) {
  meanwhile = [this] { cache.forget("a"); };
  EXPECT_THROW(find("a"), StatusError);
  EXPECT_EQ(find("b"), 4);
}

TEST_F(Cache, NoThreadGetsASessionFromBeforeALogoutThatHasReturned) {
  meanwhile = [] { std::this_thread::yield(); };
  std::atomic<int> revoked = 0;
  std::array<std::jthread, 4> threads;
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 300; ++round) {
        const int before = revoked;
        try {
          EXPECT_GT(find("a"), before);
        } catch (const StatusError&) {
          continue;
        }
        const int so_far = answers;
        cache.forget("a");
        revoked = so_far;
      }
    });
  }
}

}  // namespace
}  // namespace ferry::detail
