#include "harness/report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ferry::bench {
namespace {

using Json = nlohmann::ordered_json;

Json as_json(const Sample& sample) {
  Json json{{"messages_per_second", sample.messages_per_second},
            {"cpu_us_per_message", sample.cpu_us_per_message},
            {"peak_mib", sample.peak_mib}};
  if (sample.broker_cpu_us_per_message > 0) {
    json["broker_cpu_us_per_message"] = sample.broker_cpu_us_per_message;
  }
  return json;
}

std::string as_json(const std::string& name, const Result& result) {
  Json line{{"name", name},
            {"baseline", result.baseline},
            {"metric", result.metric},
            {"ratio", result.ratio.median},
            {"target", result.target},
            {"met", result.met},
            {"ratio_min", result.ratio.min},
            {"ratio_max", result.ratio.max},
            {"better", result.lower_is_better ? "lower" : "higher"},
            {"rounds", result.rounds},
            {"ferry_run", as_json(result.ferry_run)}};
  if (result.baseline_run) line["baseline_run"] = as_json(*result.baseline_run);
  for (const auto& [key, value] : result.details) line[key] = value;
  return line.dump();
}

std::string as_text(const std::string& name, const Result& result) {
  auto text =
      fmt::format("{}: {:.2f} ({:.2f} to {:.2f} in {} rounds), {}; target {} {:.3g}: {}", name,
                  result.ratio.median, result.ratio.min, result.ratio.max, result.rounds,
                  result.metric, result.lower_is_better ? "at most" : "at least", result.target,
                  result.met ? "met" : "MISSED");
  text += fmt::format("\n  {}  Ferry", report(result.ferry_run));
  if (result.baseline_run) {
    text += fmt::format("\n  {}  {}", report(*result.baseline_run), result.baseline);
  }
  for (const auto& [key, value] : result.details) text += fmt::format("\n  {} {:.2f}", key, value);
  return text;
}

}  // namespace

std::string report(const std::string& benchmark, const Result& result, Format format) {
  const auto name = result.part.empty() ? benchmark : benchmark + '/' + result.part;
  return format == Format::json ? as_json(name, result) : as_text(name, result);
}

std::string report(const Sample& sample) {
  auto text = fmt::format("{:>10.0f}/s {:>7.1f} MiB {:>8.2f} us of CPU a message",
                          sample.messages_per_second, sample.peak_mib, sample.cpu_us_per_message);
  if (sample.broker_cpu_us_per_message > 0) {
    text += fmt::format(", {:>7.2f} in the broker", sample.broker_cpu_us_per_message);
  }
  return text;
}

}  // namespace ferry::bench
