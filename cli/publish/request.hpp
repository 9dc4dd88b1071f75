#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <ferry/envelope.hpp>

namespace ferry::cli {

enum class FileFormat { bodies, exported };

struct PublishRequest {
  Outgoing common{};  ///< What the flags say of every message.
  Headers trace{};    ///< The trace that this process is part of.
  std::optional<std::string> body{};
  std::optional<std::string> file{};
  std::optional<FileFormat> format{};
  std::optional<std::string> id_field{};
  std::optional<std::string> key_field{};
  std::optional<std::string> type_field{};
  std::uint64_t from_line = 1;

  /// `common`, in this process's trace unless a flag names another.
  [[nodiscard]] Outgoing new_message() const {
    auto outgoing = common;
    if (common.message.headers.get("traceparent")) return outgoing;
    for (const auto& header : trace) outgoing.message.headers.set(header.name, header.value);
    return outgoing;
  }
};

}  // namespace ferry::cli
