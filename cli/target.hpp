#pragma once

#include <optional>
#include <string>

#include <ferry/broker.hpp>
#include <ferry/connection.hpp>
#include <ferry/consumer_definition.hpp>
#include <ferry/options.hpp>

namespace ferry::cli {

/// The queue that a command acts on, and the settings that commands must share to agree on it.
struct Target {
  std::optional<std::string> url{};
  Options options{};
  std::string queue{};
  ConsumerOptions consumer{};

  /// The broker that `--url` names, else `FERRY_URL`, else sqlite:ferry.db.
  [[nodiscard]] Broker broker() const;
  /// Connects for a short command, which logs only warnings unless `FERRY_LOG_LEVEL` is set.
  [[nodiscard]] Connection connect() const;
};

}  // namespace ferry::cli
