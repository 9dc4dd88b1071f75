#include "harness/judges.hpp"

#include <algorithm>
#include <span>

namespace ferry::bench {
namespace {

using Field = double Sample::*;

constexpr Field rate = &Sample::messages_per_second;

Spread spread_of(std::size_t rounds, const std::function<double(std::size_t)>& value_in) {
  std::vector<double> values(rounds);
  for (std::size_t round = 0; round < rounds; ++round) values[round] = value_in(round);
  std::ranges::sort(values);
  const double median = (values.at((rounds - 1) / 2) + values.at(rounds / 2)) / 2;
  return {.min = values.front(), .median = median, .max = values.back()};
}

Spread spread_of(const Measured& side, Field field, double unit = 1) {
  return spread_of(side.rounds.size(), [&](auto n) { return side.rounds[n].*field / unit; });
}

Spread ratio_of(const Measured& side, const Measured& other, Field field) {
  return spread_of(side.rounds.size(),
                   [&](auto n) { return side.rounds[n].*field / other.rounds[n].*field; });
}

Sample summarise(const Measured& side) {
  Sample summary{.peak_mib = spread_of(side, &Sample::peak_mib).max};
  for (const Field field :
       {rate, &Sample::cpu_us_per_message, &Sample::broker_cpu_us_per_message, &Sample::figure}) {
    summary.*field = spread_of(side, field).median;
  }
  return summary;
}

Result result_of(const Measured& ferry, std::string metric, Spread ratio, double target,
                 bool lower_is_better) {
  return {.metric = std::move(metric),
          .ratio = ratio,
          .target = target,
          .lower_is_better = lower_is_better,
          .met = lower_is_better ? ratio.median <= target : ratio.median >= target,
          .rounds = ferry.rounds.size(),
          .ferry_run = summarise(ferry)};
}

Result compare(const Measured& ferry, const Measured& baseline, std::string metric, Field field,
               double target) {
  auto result =
      result_of(ferry, std::move(metric), ratio_of(ferry, baseline, field), target, field != rate);
  result.baseline = baseline.name;
  result.baseline_run = summarise(baseline);
  return result;
}

Result compare_rates(const Measured& ferry, const Measured& baseline, double target) {
  return compare(ferry, baseline, "messages per second", rate, target);
}

Result rate_against_peer(const std::vector<Measured>& sides, const Measured& peer,
                         const PeerTargets& targets) {
  auto result = compare_rates(sides[0], peer, targets.rate);
  if (!targets.raw_loop_rate) return result;

  const auto& loop = sides[1];
  const double of_loop = ratio_of(sides[0], loop, rate).median;
  const double loop_of_peer = ratio_of(loop, peer, rate).median;
  const Sample loop_run = summarise(loop);
  const bool broker_is_limit = loop_of_peer < targets.rate &&
                               loop_run.cpu_us_per_message < loop_run.broker_cpu_us_per_message;
  result.met = result.met || (broker_is_limit && of_loop >= *targets.raw_loop_rate);
  result.details = {{"ferry_over_raw_loop", of_loop},
                    {"raw_loop_over_peer", loop_of_peer},
                    {"broker_cores_under_raw_loop",
                     loop_run.broker_cpu_us_per_message * loop_run.messages_per_second / 1e6}};
  return result;
}

}  // namespace

Judge rate_of(double target) {
  return [=](const auto& sides) { return std::vector{compare_rates(sides[0], sides[1], target)}; };
}

Judge share_of_ideal(double ideal_rate, double target, double target_mib) {
  return [=](const std::vector<Measured>& sides) {
    auto result = result_of(sides[0], "messages per second", spread_of(sides[0], rate, ideal_rate),
                            target, false);
    result.baseline = "the ideal " + std::to_string(static_cast<long>(ideal_rate)) + "/s";
    result.met = result.met && result.ferry_run.peak_mib <= target_mib;
    result.details = {{"target_mib", target_mib}};
    return std::vector{result};
  };
}

Judge latency_within(double ratio, double excess_us) {
  return [=](const std::vector<Measured>& sides) {
    auto result = compare(sides[0], sides[1], "p99 latency", &Sample::figure, ratio);
    const auto excess = spread_of(result.rounds, [&](auto n) {
      return sides[0].rounds[n].figure - sides[1].rounds[n].figure;
    });
    result.met = result.met || excess.median <= excess_us;
    result.details = {{"ferry_p99_us", result.ferry_run.figure},
                      {"baseline_p99_us", result.baseline_run->figure},
                      {"excess_us", excess.median},
                      {"target_excess_us", excess_us}};
    return std::vector{result};
  };
}

Judge figure_under(std::string metric, double ceiling) {
  return [metric = std::move(metric), ceiling](const std::vector<Measured>& sides) {
    auto result = result_of(sides[0], metric, spread_of(sides[0], &Sample::figure), ceiling, true);
    result.baseline = "ceiling";
    for (const auto& side : std::span(sides).subspan(1)) {
      result.details.emplace_back(side.name, summarise(side).figure);
    }
    return std::vector{result};
  };
}

Judge against_peers(PeerTargets targets) {
  return [=](const std::vector<Measured>& sides) {
    const auto peers = std::span(sides).subspan(targets.raw_loop_rate ? 2 : 1);
    const auto& fastest = *std::ranges::max_element(
        peers, {}, [](const Measured& peer) { return spread_of(peer, rate).median; });

    std::vector<Result> results;
    const auto add = [&](std::string part, Result result) {
      result.part = std::move(part);
      results.push_back(std::move(result));
    };
    add("rate", rate_against_peer(sides, fastest, targets));
    if (targets.cpu) {
      add("cpu", compare(sides[0], fastest, "CPU for a message", &Sample::cpu_us_per_message,
                         *targets.cpu));
    }
    add("memory", compare(sides[0], fastest, "peak memory", &Sample::peak_mib, targets.memory));
    for (const auto& peer : peers) {
      if (&peer != &fastest) add(peer.name, rate_against_peer(sides, peer, targets));
    }
    return results;
  };
}

}  // namespace ferry::bench
