#include "drivers/kafka/window.hpp"

#include <array>
#include <random>

#include <gtest/gtest.h>

namespace ferry::kafka {
namespace {

struct Part {
  std::size_t unread = 0;
  bool retries = false;
  std::size_t holding = 0;
  std::uint64_t last_turn = 0;

  [[nodiscard]] std::size_t held() const { return holding; }
  [[nodiscard]] bool holds_retries() const { return retries; }
  static bool may_have(Timestamp /*time*/) { return true; }
  std::optional<Delivery> take(Timestamp /*time*/) {
    if (unread == 0) return std::nullopt;
    --unread;
    ++holding;
    return Delivery{};
  }
};

using Held = std::vector<std::size_t>;

/// Returns how many each partition holds afterwards.
Held fill(Window<Part>& window, std::vector<Part>& parts) {
  std::vector<Part*> pointers;
  pointers.reserve(parts.size());
  for (Part& part : parts) pointers.push_back(&part);
  std::vector<Delivery> deliveries;
  window.fill(pointers, {}, deliveries);
  Held held;
  for (const Part& part : parts) held.push_back(part.holding);
  return held;
}

TEST(KafkaWindow, SharesItsPlacesEvenly) {
  Window<Part> window(9, Ordering::partition);
  std::vector<Part> parts{{100}, {1}, {100}};
  EXPECT_EQ(fill(window, parts), (Held{4, 1, 4}));
}

TEST(KafkaWindow, AStuckPartitionLeavesRoomForTheOthersAndForRetries) {
  Window<Part> window(8, Ordering::partition);
  std::vector<Part> parts{{100}, {0}, {0, true}};
  EXPECT_EQ(fill(window, parts), (Held{6, 0, 0}));
  parts[1].unread = parts[2].unread = 5;
  EXPECT_EQ(fill(window, parts), (Held{6, 1, 1}));
}

TEST(KafkaWindow, WithNoOrderOnePartitionMayFillIt) {
  Window<Part> window(8, Ordering::none);
  std::vector<Part> parts{{100}, {0}};
  EXPECT_EQ(fill(window, parts), (Held{8, 0}));
}

TEST(KafkaWindow, PartitionsTakeTurnsInASinglePlace) {
  Window<Part> window(1, Ordering::partition);
  std::vector<Part> parts{{100}, {100}, {100}};
  for (int turn = 0; turn < 30; ++turn) {
    fill(window, parts);
    for (Part& part : parts) part.holding = 0;
  }
  for (const Part& part : parts) EXPECT_EQ(part.unread, 90U);
}

TEST(KafkaWindow, NeverOverfillsAndNeverLeavesAnIdlePartitionWaitingBesideAFreePlace) {
  constexpr std::array orderings{Ordering::none, Ordering::key, Ordering::partition};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const std::size_t size = 1 + random() % 20;
    Window<Part> window(size, orderings.at(seed % 3));
    std::vector<Part> parts(1 + random() % 12);
    for (Part& part : parts) part.retries = random() % 3 == 0;
    for (int round = 0; round < 50; ++round) {
      parts[random() % parts.size()].unread += random() % 10;
      parts[random() % parts.size()].holding /= 2;
      std::size_t held = 0;
      for (const auto count : fill(window, parts)) held += count;
      ASSERT_LE(held, size) << "seed " << seed;
      for (const Part& part : parts) {
        ASSERT_TRUE(held == size || part.unread == 0 || part.holding > 0) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace ferry::kafka
