// A very short soak, and the rule that judges one.

#include <functional>
#include <vector>

#include <gmock/gmock.h>

#include "rig/process.hpp"
#include "soak/on_every_driver.hpp"
#include "soak/trend.hpp"

namespace ferry::soak {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> grown_in_40_rounds(const std::function<Usage(std::int64_t)>& usage_in) {
  std::vector<Usage> samples(40);
  for (int round = 0; round < 40; ++round) samples[round] = usage_in(round);
  return Trend::of(samples).grown();
}

TEST(SoakTrend, FindsALittleLostInEachRound) {
  EXPECT_THAT(grown_in_40_rounds([](auto round) { return Usage{4000 + 128 * round, 9, 9}; }),
              ElementsAre("memory"));
  EXPECT_THAT(grown_in_40_rounds([](auto round) { return Usage{4000, round / 5, round / 5}; }),
              ElementsAre("threads", "descriptors"));
}

TEST(SoakTrend, ForgivesTheWarmUpAndASpike) {
  EXPECT_THAT(grown_in_40_rounds([](auto round) {
                if (round < 10) return Usage{400 * round, round, round};
                return round == 39 ? Usage{9000, 30, 30} : Usage{4000, 10, 10};
              }),
              IsEmpty());
}

class Soak : public OnEveryDriver {};

TEST_P(Soak, AShortOneLosesNothingAndStaysFlat) {
  if (is_networked(GetParam())) rig::require_broker(GetParam());
  const auto finished = rig::run({SOAK, "8", GetParam()}, {}, 4 * rig::patience);
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_THAT(finished.out, ::testing::EndsWith("| flat |\n"));
}

INSTANTIATE_TEST_SUITE_P(, Soak, Soak::names(), Soak::name_of);

}  // namespace
}  // namespace ferry::soak
