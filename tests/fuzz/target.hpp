#pragma once

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry::fuzz {

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  std::vector<std::string> seeds;
};

using Targets = std::vector<Target>;

Targets codec_targets();
Targets header_targets();
Targets kafka_targets();
Targets nats_targets();
Targets rabbitmq_targets();
Targets redis_targets();
Targets sealing_targets();
Targets setting_targets();
Targets sqs_targets();
Targets tool_targets();

inline void require(bool holds, std::string_view property) {
  if (holds) return;
  std::cerr << "it is not true that " << property << '\n';
  std::abort();
}

/// Nothing if `read` throws `Refusal`. Any other exception ends the program, and so is a finding.
template <class Refusal, class Read>
std::optional<std::invoke_result_t<Read>> unless(Read read) {
  try {
    return read();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline constexpr char part_separator = '\x1F';

/// Removes the first of an input's parts, and returns it. Those past the last are empty.
inline std::string take_part(std::string_view& input, char separator = part_separator) {
  const auto part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(part.size() + 1, input.size()));
  return std::string(part);
}

/// A seed of several parts.
inline std::string parts(std::initializer_list<std::string_view> all) {
  std::string input;
  for (const auto part : all) input.append(part).append(1, part_separator);
  input.pop_back();
  return input;
}

}  // namespace ferry::fuzz
