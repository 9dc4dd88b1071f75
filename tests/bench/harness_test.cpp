#include "harness/harness.hpp"

#include <array>

#include <gmock/gmock.h>

#include "harness/report.hpp"
#include "order.hpp"
#include "rig/scratch.hpp"

namespace ferry::bench {
namespace {

using testing::HasSubstr;

int run_with_filter(const Suite& suite, const char* filter = "") {
  const std::array arguments{"bin/bench_example", filter};
  return run_suite(arguments.size(), arguments.data(), suite);
}

void handle_all(Run& run) {
  run.start();
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) run.arrived(sequence);
  run.wait_for_all();
  run.stop();
}

Round round_of(double ferry_rate, double baseline_rate) {
  return {.ferry = {.messages_per_second = ferry_rate, .peak_mib = 30},
          .baseline = {.messages_per_second = baseline_rate}};
}

TEST(BenchOrder, HasTheSameSizeWhateverItsNumber) {
  EXPECT_EQ(order_json(0).size(), order_json_size);
  EXPECT_EQ(order_json(99'999'999).size(), order_json_size);
  EXPECT_EQ(sequence_of(make_order(7)), 7);
}

TEST(BenchHarness, SidesTakeTurnsAtGoingFirst) {
  const rig::ScratchDir scratch;
  const auto note_side = [&](bench::Run& run) {
    scratch.write("turns", scratch.read("turns") + (run.is_baseline() ? 'b' : 'f'));
  };
  EXPECT_EQ(run_with_filter({.pairs = {{.name = "consume",
                                        .messages = 10,
                                        .prepare = note_side,
                                        .run_ferry = handle_all,
                                        .run_baseline = handle_all}}}),
            0);
  EXPECT_EQ(scratch.read("turns"), "bffbbffbbf");
}

TEST(BenchHarness, ARepeatDoesNotMakeUpForALostMessage) {
  const auto repeat_the_first = [](bench::Run& run) {
    run.start();
    run.arrived(0);
    run.arrived(0);
    run.stop();
  };
  const Pair lossy{.messages = 2, .run_ferry = repeat_the_first, .run_baseline = handle_all};
  EXPECT_EQ(run_with_filter({.pairs = {lossy}}), 1);
}

TEST(BenchHarness, AFilterThatSelectsNothingFails) {
  const auto measure = [](bench::Run& run) {
    run.confirmed(3);
    return 0.3;
  };
  const Suite suite{.figures = {{.name = "calls", .messages = 3, .measure = measure}}};
  EXPECT_EQ(run_with_filter(suite, "call"), 0);
  EXPECT_EQ(run_with_filter(suite, "other"), 1);
}

TEST(BenchReport, JudgesTheMedianOfPairedRatiosAndTheMemory) {
  const std::vector rounds{round_of(10, 20), round_of(90, 100), round_of(40, 10)};
  EXPECT_THAT(report("pair", {.target = 0.9}, rounds, Format::json),
              HasSubstr(R"("ratio":0.9,"target":0.9,"met":true,"ratio_min":0.5,"ratio_max":4.0)"));
  EXPECT_THAT(report("pair", {.target = 1}, rounds, Format::text), HasSubstr("MISSED"));
  EXPECT_THAT(report("pair", {.target = 0.9, .target_mib = 20}, rounds, Format::text),
              HasSubstr("MISSED"));
}

TEST(BenchReport, AFigureMustNotPassItsCeiling) {
  EXPECT_THAT(report("calls", {.ceiling = 0.35}, 0.3, Format::json), HasSubstr(R"("met":true)"));
  EXPECT_THAT(report("calls", {.ceiling = 0.35}, 0.4, Format::json), HasSubstr(R"("met":false)"));
}

}  // namespace
}  // namespace ferry::bench
