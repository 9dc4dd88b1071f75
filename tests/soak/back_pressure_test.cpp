// A publisher that never waits for an answer, and a broker that gives none.

#include <algorithm>
#include <atomic>
#include <iostream>

#include <ferry/connection.hpp>

#include "soak/on_every_driver.hpp"
#include "soak/usage.hpp"

namespace ferry::soak {
namespace {

using namespace std::chrono_literals;

class BackPressure : public OnEveryDriver {
 protected:
  static constexpr std::int64_t body_bytes = 64 << 10;
  /// Text for SQS is slow to encode in a debug build.
  const std::int64_t pending_bytes = GetParam() == "sqs" ? 512 << 10 : 4 << 20;
  const std::int64_t flood_size = 16 * pending_bytes / body_bytes;
  /// What is pending, in the forms that it takes, and what a driver keeps past its deadline.
  const std::int64_t most_heap = 10 * pending_bytes;

  void SetUp() override {
    if (!is_networked(GetParam())) GTEST_SKIP() << "the broker is in the process";
  }

  /// Publishes time out so soon that a short outage is like a very long one.
  [[nodiscard]] Connection connect_impatiently(const Site& site) const {
    Options options = patient_options();
    options.operation_timeout = 200ms;
    options.max_pending_bytes = pending_bytes;
    return connect(site.url(), options);
  }

  void expect_a_confirmation(const Connection& connection) const {
    std::string error;
    EXPECT_TRUE(rig::eventually([&] {
      try {
        connection.publish({queue, {.body = "small"}});
        return true;
      } catch (const PublishError& failure) {
        error = failure.what();
        return false;
      }
    })) << error;
  }

  void expect_a_flood_to_fail_in_bounded_memory(const Connection& connection) {
    failures_ = 0;
    const std::int64_t before = heap_bytes();
    std::int64_t peak = before;
    for (int sent = 0; sent < flood_size; ++sent) {
      connection.publish_async({queue, {.body = std::string(body_bytes, 'x')}})
          .then([this](const PublishResult& result) {
            EXPECT_NE(result.status, PublishStatus::confirmed);
            EXPECT_NE(result.error, "");
            ++failures_;
          });
      peak = std::max(peak, heap_bytes());
    }
    EXPECT_TRUE(rig::eventually([&] { return failures_ == flood_size; })) << failures_;
    std::cout << "[ HEAP KiB ] " << GetParam() << ' ' << (peak - before) / 1024 << '\n';
    EXPECT_LT(peak - before, most_heap);
  }

 private:
  std::atomic<int> failures_ = 0;
};

TEST_P(BackPressure, BoundsAPublisherWhileItsBrokerIsSilentOrGone) {
  Site site{GetParam(), Site::Link::breakable};
  connect(site.url(), patient_options()).declare(queue);
  const Connection connection = connect_impatiently(site);
  expect_a_confirmation(connection);

  site.silence();
  expect_a_flood_to_fail_in_bounded_memory(connection);
  site.restore();
  expect_a_confirmation(connection);

  // Its restart is slow, and its records wait in the same queue either way.
  if (GetParam() == "kafka") return;
  site.take_down();
  expect_a_flood_to_fail_in_bounded_memory(connection);
  site.restore();
  expect_a_confirmation(connection);
}

INSTANTIATE_TEST_SUITE_P(, BackPressure, BackPressure::names(), BackPressure::name_of);

}  // namespace
}  // namespace ferry::soak
