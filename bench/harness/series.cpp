#include "harness/series.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <random>

#include <fmt/core.h>

#include "harness/child.hpp"
#include "harness/peer.hpp"

namespace ferry::bench {
namespace {

constexpr int warm_up_runs = 2;

class UniqueFolder {
 public:
  UniqueFolder() { std::filesystem::create_directory(name); }
  UniqueFolder(const UniqueFolder&) = delete;
  UniqueFolder& operator=(const UniqueFolder&) = delete;
  ~UniqueFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name, ignored);
  }

  const std::string name = fmt::format("bench-{:08x}", std::random_device{}());
};

/// The runs of one benchmark.
class Series {
 public:
  Series(const Benchmark& benchmark, bool smoke) : benchmark_{benchmark}, smoke_{smoke} {
    perform(benchmark_.set_up, plan_for(0, folder_));
  }

  void run(std::size_t side, const std::function<void(const Plan&)>& work) const {
    const UniqueFolder folder;
    const Plan plan = plan_for(side, folder);
    perform(benchmark_.prepare, plan);
    work(plan);
    perform(benchmark_.clean_up, plan);
  }

  void finish() const { perform(benchmark_.tear_down, plan_for(0, folder_)); }

 private:
  Plan plan_for(std::size_t side, const UniqueFolder& folder) const {
    const auto all = benchmark_.sides.at(side).messages.value_or(benchmark_.messages);
    const auto few = std::min(all, std::clamp<std::size_t>(all / 50, 40, 1000));
    return {.name = folder.name,
            .series = folder_.name,
            .messages = smoke_ ? few : all,
            .is_baseline = side > 0};
  }

  static void perform(const Step& step, const Plan& plan) {
    if (!step) return;
    in_child([&] {
      Run run{plan};
      step(run);
    });
  }

  const Benchmark& benchmark_;
  bool smoke_;
  UniqueFolder folder_;
};

}  // namespace

Sample sample_here(const Side& side, const Plan& plan) {
  Run run{plan};
  side.run(run);
  return run.sample();
}

std::vector<Measured> measure(const Benchmark& benchmark, bool smoke) {
  const auto& sides = benchmark.sides;
  const Series series{benchmark, smoke};
  std::vector<std::unique_ptr<Peer>> peers(sides.size());
  const auto sample_side = [&](std::size_t side) {
    Sample sample;
    series.run(side, [&](const Plan& plan) {
      sample = sample_in_child(
          [&] { return peers[side] ? peers[side]->sample(plan) : sample_here(sides[side], plan); });
    });
    return sample;
  };

  std::vector<Measured> measured(sides.size());
  for (std::size_t side = 0; side < sides.size(); ++side) {
    measured[side].name = sides[side].name;
    if (sides[side].peer.empty()) continue;
    peers[side] = std::make_unique<Peer>(sides[side].peer);
    peers[side]->await_ready();
    for (int run = 0; run < warm_up_runs; ++run) sample_side(side);
  }

  for (int round = 0; round < (smoke ? 1 : benchmark.rounds); ++round) {
    // Whichever side ends a round opens the next, so that going first favours none.
    for (std::size_t turn = 0; turn < sides.size(); ++turn) {
      const auto side = round % 2 == 0 ? sides.size() - 1 - turn : turn;
      measured[side].rounds.push_back(sample_side(side));
    }
  }
  series.finish();
  return measured;
}

void once(const Benchmark& benchmark, bool smoke, const std::function<void(const Plan&)>& run) {
  const Series series{benchmark, smoke};
  series.run(0, run);
  series.finish();
}

}  // namespace ferry::bench
