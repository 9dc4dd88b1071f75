// What a consumer holds depends on its prefetch, and not on how much waits for it.

#include <algorithm>
#include <iostream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <ferry/app.hpp>

#include "soak/on_every_driver.hpp"
#include "soak/usage.hpp"

namespace ferry::soak {
namespace {

using namespace std::chrono_literals;

class Backlog : public OnEveryDriver {
 protected:
  /// The emulator of SQS is slow with both many and large messages.
  const std::int64_t body_bytes = GetParam() == "sqs" ? 12 << 10 : 32 << 10;

  /// The most that the heap grows while a consumer works through a backlog of `count`.
  std::int64_t cost_of(const Site& site, int count) {
    const std::string name = queue + '-' + std::to_string(count);
    fill(site, name, count);

    std::mutex mutex;
    std::vector<bool> handled(count);
    const std::int64_t before = heap_bytes();
    std::int64_t peak = before;
    const auto handle = [&](const Message& message) {
      const std::scoped_lock lock(mutex);
      // A slow start gives a driver that reads ahead without limit the time to do so.
      if (peak == before) await_steady_heap();
      peak = std::max(peak, heap_bytes());
      handled.at(std::stoi(message.id())) = true;
      return Outcome::ack();
    };
    App app{site.url(), patient_options()};
    app.consume({.queue = name, .handlers = {{.run = handle}}});
    app.start();
    EXPECT_TRUE(rig::eventually(
        [&] {
          const std::scoped_lock lock(mutex);
          return std::ranges::count(handled, true) == count;
        },
        2 * rig::patience));
    app.drain().wait();
    return peak - before;
  }

 private:
  void fill(const Site& site, const std::string& name, int count) const {
    const Connection connection = connect(site.url(), patient_options());
    connection.declare(name);
    std::vector<Outgoing> batch;
    for (int number = 0; number < count; ++number) {
      batch.push_back({name, {.id = std::to_string(number), .body = std::string(body_bytes, 'x')}});
      if (batch.size() == 64 || number == count - 1) {
        connection.publish_batch(std::exchange(batch, {}));
      }
    }
  }

  void await_steady_heap() const {
    EXPECT_TRUE(rig::eventually([this] {
      const std::int64_t earlier = heap_bytes();
      std::this_thread::sleep_for(300ms);
      return heap_bytes() < earlier + body_bytes;
    }));
  }
};

TEST_P(Backlog, TenTimesLargerCostsAConsumerNoMoreMemory) {
  if (GetParam() == "memory") GTEST_SKIP() << "the backlog itself is in the process";
  const Site site{GetParam(), Site::Link::direct};
  // Even the small one fills every buffer, of which Kafka's are the largest.
  const int count = GetParam() == "kafka" ? 192 : 32;
  const std::int64_t small = cost_of(site, count);
  const std::int64_t large = cost_of(site, 10 * count);
  std::cout << "[ HEAP KiB ] " << GetParam() << ' ' << small / 1024 << ' ' << large / 1024 << '\n';
  EXPECT_GT(small, body_bytes);
  // How full the buffers get is a matter of timing. To hold it all would take nine times `count`.
  EXPECT_LT(large, small + std::int64_t{2} * count * body_bytes);
}

INSTANTIATE_TEST_SUITE_P(, Backlog, Backlog::names(), Backlog::name_of);

}  // namespace
}  // namespace ferry::soak
