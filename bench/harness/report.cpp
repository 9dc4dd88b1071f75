#include "harness/report.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace ferry::bench {
namespace {

using Json = nlohmann::ordered_json;

struct Spread {
  double min;
  double median;
  double max;
};

Spread spread_of(const std::vector<Round>& rounds, const std::function<double(Round)>& figure) {
  std::vector<double> values(rounds.size());
  std::ranges::transform(rounds, values.begin(), figure);
  std::ranges::sort(values);
  const double median = (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
  return {.min = values.front(), .median = median, .max = values.back()};
}

// The median rate and CPU time of one side, and the most memory that any of its runs took.
Sample summarise(const std::vector<Round>& rounds, Sample Round::* side) {
  const auto spread = [&](double Sample::* figure) {
    return spread_of(rounds, [&](Round round) { return round.*side.*figure; });
  };
  return {.messages_per_second = spread(&Sample::messages_per_second).median,
          .cpu_us_per_message = spread(&Sample::cpu_us_per_message).median,
          .peak_mib = spread(&Sample::peak_mib).max};
}

Json as_json(const Sample& sample) {
  return {{"messages_per_second", sample.messages_per_second},
          {"cpu_us_per_message", sample.cpu_us_per_message},
          {"peak_mib", sample.peak_mib}};
}

std::string as_text(const Sample& sample) {
  return fmt::format("{:>10.0f}/s {:>8.2f} us of CPU a message {:>7.1f} MiB",
                     sample.messages_per_second, sample.cpu_us_per_message, sample.peak_mib);
}

const char* verdict(bool met) {
  return met ? "met" : "MISSED";
}

}  // namespace

std::string report(const std::string& name, const Pair& pair, const std::vector<Round>& rounds,
                   Format format) {
  const Spread ratio = spread_of(rounds, [](Round round) {
    return round.ferry.messages_per_second / round.baseline.messages_per_second;
  });
  const Sample ferry = summarise(rounds, &Round::ferry);
  const Sample baseline = summarise(rounds, &Round::baseline);
  const bool met =
      ratio.median >= pair.target && (!pair.target_mib || ferry.peak_mib <= *pair.target_mib);

  if (format == Format::json) {
    Json line{{"name", name},
              {"baseline", pair.baseline},
              {"metric", "messages per second"},
              {"ratio", ratio.median},
              {"target", pair.target},
              {"met", met},
              {"ratio_min", ratio.min},
              {"ratio_max", ratio.max},
              {"rounds", rounds.size()},
              {"ferry_run", as_json(ferry)},
              {"baseline_run", as_json(baseline)}};
    if (pair.target_mib) line["target_mib"] = *pair.target_mib;
    return line.dump();
  }
  return fmt::format(
      "{}: {:.2f}x ({:.2f} to {:.2f} in {} rounds), target {:g}x{}: {}\n  {}  Ferry\n  {}  {}",
      name, ratio.median, ratio.min, ratio.max, rounds.size(), pair.target,
      pair.target_mib ? fmt::format(" in {:g} MiB", *pair.target_mib) : "", verdict(met),
      as_text(ferry), as_text(baseline), pair.baseline);
}

std::string report(const std::string& name, const Figure& figure, double value, Format format) {
  const bool met = value <= figure.ceiling;
  if (format == Format::json) {
    return Json{{"name", name},   {"baseline", "ceiling"},    {"metric", figure.metric},
                {"ratio", value}, {"target", figure.ceiling}, {"met", met}}
        .dump();
  }
  return fmt::format("{}: {:.3f} {}, at most {:g}: {}", name, value, figure.metric, figure.ceiling,
                     verdict(met));
}

}  // namespace ferry::bench
