#include "harness/harness.hpp"

#include <filesystem>
#include <numeric>

#include <gmock/gmock.h>

#include "harness/report.hpp"
#include "harness/schedule.hpp"
#include "order.hpp"
#include "rig/scratch.hpp"

namespace ferry::bench {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

int run_with(const std::vector<Benchmark>& suite, std::vector<const char*> arguments = {}) {
  arguments.insert(arguments.begin(), "bin/bench_example");
  return run_suite(static_cast<int>(arguments.size()), arguments.data(), suite);
}

void handle_all(Run& run) {
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) run.arrived(sequence);
  run.wait_for_all();
}

Benchmark pair_named(std::string name, Step prepare = {}) {
  return {.name = std::move(name),
          .messages = 10,
          .sides = {{.run = handle_all}, {"a loop", handle_all}},
          .judge = rate_of(1),
          .prepare = std::move(prepare)};
}

/// Steps run in other processes, so they write to a file.
class Notes {
 public:
  Step add(std::string text) const {
    return [this, text = std::move(text)](Run&) { scratch_.write("notes", all() + text); };
  }
  Step add_side() const {
    return [this](Run& run) { add(run.is_baseline() ? "b" : "f")(run); };
  }
  std::string all() const { return scratch_.read("notes"); }

 private:
  rig::ScratchDir scratch_;
};

Measured side_with(double Sample::* field, const std::vector<double>& values, Sample others = {}) {
  Measured side;
  for (const double value : values) side.rounds.emplace_back(others).*field = value;
  return side;
}

Measured at_rates(const std::vector<double>& rates, Sample others = {}) {
  return side_with(&Sample::messages_per_second, rates, others);
}

Measured with_figure(double figure) {
  return side_with(&Sample::figure, {figure});
}

/// Makes a shell script the peer of this test's benchmarks.
class ScriptedPeer {
 public:
  explicit ScriptedPeer(const std::string& script) {
    const auto path = scratch_.write("peer", "#!/bin/sh\n" + script);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    ::setenv("FERRY_BENCH_PEER", path.c_str(), 1);
  }

 private:
  rig::ScratchDir scratch_;
};

TEST(BenchOrder, HasTheSameSizeWhateverItsNumber) {
  EXPECT_EQ(order_json(0).size(), order_json_size);
  EXPECT_EQ(order_json(99'999'999).size(), order_json_size);
  EXPECT_EQ(sequence_of(make_order(7)), 7);
  EXPECT_EQ(make_order(7, 1000).customer.size() - make_order(7).customer.size(),
            1000 - order_json_size);
}

TEST(BenchHarness, SidesTakeTurnsAtGoingFirstBetweenSetUpAndTearDown) {
  const Notes notes;
  auto pair = pair_named("consume", notes.add_side());
  pair.set_up = notes.add("<");
  pair.tear_down = notes.add(">");
  EXPECT_EQ(run_with({pair}), 0);
  EXPECT_EQ(notes.all(), "<bffbbffbbf>");
}

TEST(BenchHarness, OnceRunsOnlyFerrysSide) {
  const Notes notes;
  EXPECT_EQ(run_with({pair_named("consume", notes.add_side())}, {"--once"}), 0);
  EXPECT_EQ(notes.all(), "f");
}

TEST(BenchHarness, ARepeatDoesNotMakeUpForALostMessage) {
  auto lossy = pair_named("consume");
  lossy.messages = 2;
  lossy.sides[0].run = [](bench::Run& run) {
    run.arrived(0);
    run.arrived(0);
    run.stop();
  };
  EXPECT_EQ(run_with({lossy}), 1);
}

TEST(BenchHarness, AWholeNameSelectsOneBenchmarkAndAPartSelectsAllThatHaveIt) {
  const Notes notes;
  const std::vector suite{pair_named("consume", notes.add("a")),
                          pair_named("consume-16k", notes.add("b"))};
  EXPECT_EQ(run_with(suite, {"--once", "consume"}), 0);
  EXPECT_EQ(run_with(suite, {"--once", "cons"}), 0);
  EXPECT_EQ(notes.all(), "aab");
  EXPECT_EQ(run_with(suite, {"other"}), 1);
  EXPECT_EQ(run_with(suite, {"--rounds=0"}), 1);
}

TEST(BenchHarness, APeerIsWarmedUpAndMustFinishEachRun) {
  const Notes notes;
  auto pair = pair_named("peer", notes.add_side());
  pair.sides[1] = {.peer = {"example"}};

  const ScriptedPeer sound{"while echo ready && read -r run; do echo started; echo finished; done"};
  EXPECT_EQ(run_with({pair}, {"--rounds=1"}), 0);
  EXPECT_EQ(notes.all(), "bbbf");

  const ScriptedPeer dying{"echo ready; read -r run; echo started"};
  EXPECT_EQ(run_with({pair}, {"--rounds=1"}), 1);
}

TEST(BenchSchedule, APercentileIsOneOfTheValues) {
  std::vector<double> values(200);
  std::iota(values.rbegin(), values.rend(), 1);
  EXPECT_EQ(percentile(values, 0.99), 198);
  EXPECT_EQ(percentile({7}, 0.99), 7);
}

TEST(BenchJudges, ARateIsTheMedianOfPairedRatios) {
  const std::vector sides{at_rates({10, 90, 40}), at_rates({20, 100, 10})};
  EXPECT_THAT(report("pair", rate_of(0.9)(sides).at(0), Format::json),
              HasSubstr(R"("ratio":0.9,"target":0.9,"met":true,"ratio_min":0.5,"ratio_max":4.0)"));
  EXPECT_THAT(report("pair", rate_of(1)(sides).at(0), Format::text), HasSubstr("MISSED"));
}

TEST(BenchJudges, AShareOfTheIdealMustFitInItsMemory) {
  const auto judge = share_of_ideal(100, 0.8, 50);
  EXPECT_TRUE(judge({at_rates({80}, {.peak_mib = 50})}).at(0).met);
  EXPECT_FALSE(judge({at_rates({79}, {.peak_mib = 50})}).at(0).met);
  EXPECT_FALSE(judge({at_rates({80}, {.peak_mib = 51})}).at(0).met);
}

TEST(BenchJudges, AFigureMustNotPassItsCeiling) {
  EXPECT_TRUE(figure_under("calls", 0.35)({with_figure(0.3)}).at(0).met);
  EXPECT_FALSE(figure_under("calls", 0.35)({with_figure(0.4)}).at(0).met);
}

TEST(BenchJudges, LatencyMayMeetEitherTheRatioOrTheExcess) {
  const auto judge = latency_within(1.25, 250);
  EXPECT_TRUE(judge({with_figure(5000), with_figure(4000)}).at(0).met);
  EXPECT_TRUE(judge({with_figure(350), with_figure(100)}).at(0).met);
  EXPECT_FALSE(judge({with_figure(800), with_figure(500)}).at(0).met);
}

TEST(BenchJudges, TheFastestPeerSetsTheTargets) {
  auto slow = at_rates({10}, {.cpu_us_per_message = 100, .peak_mib = 100});
  slow.name = "slow";
  const auto fast = at_rates({50}, {.cpu_us_per_message = 2, .peak_mib = 100});
  const auto ferry = at_rates({100}, {.cpu_us_per_message = 1, .peak_mib = 10});
  const auto is = [](const char* part, double ratio, bool met) {
    return AllOf(Field(&Result::part, part), Field(&Result::ratio, Field(&Spread::median, ratio)),
                 Field(&Result::met, met));
  };
  EXPECT_THAT(against_peers({.rate = 1.5, .cpu = 0.33, .memory = 0.2})({ferry, slow, fast}),
              ElementsAre(is("rate", 2, true), is("cpu", 0.5, false), is("memory", 0.1, true),
                          is("slow", 10, true)));
}

TEST(BenchJudges, KeepingUpWithTheRawLoopIsEnoughOnlyWhereTheBrokerIsTheLimit) {
  const auto met = [](double ferry, double loop, double broker_cpu) {
    const Sample cost{
        .cpu_us_per_message = 2, .peak_mib = 1, .broker_cpu_us_per_message = broker_cpu};
    const auto judge = against_peers({.rate = 1.5, .raw_loop_rate = 0.95});
    return judge({at_rates({ferry}, cost), at_rates({loop}, cost), at_rates({100}, cost)})[0].met;
  };
  EXPECT_TRUE(met(118, 120, 10));
  EXPECT_FALSE(met(110, 120, 10));
  EXPECT_FALSE(met(118, 120, 1));
  EXPECT_FALSE(met(148, 152, 10));
}

}  // namespace
}  // namespace ferry::bench
