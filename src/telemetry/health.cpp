#include "telemetry/health.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "telemetry/labels.hpp"

namespace ferry::telemetry {
namespace {

using Json = nlohmann::ordered_json;

const char* problem_with(const ConsumerStatus& consumer) {
  if (consumer.state == ConsumerState::failed) return "failed";
  if (consumer.stuck > 0) return "stuck";
  if (consumer.state == ConsumerState::created) return "not started";
  if (consumer.state == ConsumerState::connecting) return "connecting";
  return consumer.state == ConsumerState::draining ? "draining" : "stopped";
}

Json describe(const ConsumerStatus& consumer) {
  Json problem{{"consumer", exportable(consumer.name)}, {"problem", problem_with(consumer)}};
  if (consumer.stuck > 0) problem["stuck"] = consumer.stuck;
  if (!consumer.cause.empty()) problem["cause"] = exportable(consumer.cause, 1024);
  return problem;
}

Health report(const Json& problems) {
  return {problems.empty(), Json{{"ok", problems.empty()}, {"problems", problems}}.dump() + '\n'};
}

Health judge(std::span<const ConsumerStatus> consumers, const auto& is_problem) {
  Json problems = Json::array();
  for (const ConsumerStatus& consumer : consumers) {
    if (is_problem(consumer)) problems.push_back(describe(consumer));
  }
  return report(problems);
}

}  // namespace

Health liveness(std::span<const ConsumerStatus> consumers) {
  return judge(consumers, [](const ConsumerStatus& consumer) {
    return consumer.state == ConsumerState::failed || consumer.stuck > 0;
  });
}

Health readiness(std::span<const ConsumerStatus> consumers) {
  if (consumers.empty()) return report(Json::array({Json{{"problem", "no consumers"}}}));
  const auto stopped = [](const auto& consumer) {
    return consumer.state == ConsumerState::stopped;
  };
  // While others run, one that has stopped was removed on purpose.
  const bool all_stopped = std::ranges::all_of(consumers, stopped);
  return judge(consumers, [&](const ConsumerStatus& consumer) {
    return !consumer.healthy() && (all_stopped || !stopped(consumer));
  });
}

}  // namespace ferry::telemetry
