#pragma once

// What each command is asked, and the function that does it. Each returns the tool's exit code.

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <ferry/app.hpp>

#include "target.hpp"

namespace ferry::cli {

/// Ends `publish` on bad input, and is how a command of `work` says the same of its message.
inline constexpr int exit_bad_data = 65;
inline constexpr int exit_io_error = 74;

/// What `publish` was given to read cannot be published.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

int declare(const Target& target);

struct PublishRequest {
  Outgoing common{};  ///< What the flags say of every message.
  std::optional<std::string> body{};
  std::optional<std::string> file{};
  std::optional<std::string> id_field{};
  std::optional<std::string> key_field{};
  std::optional<std::string> type_field{};
  std::uint64_t from_line = 1;
};

int publish(const Target& target, PublishRequest request);

struct WorkRequest {
  std::vector<std::string> command{};
  Duration kill_after = std::chrono::seconds(2);  ///< From SIGTERM to SIGKILL.
};

int work(const Target& target, const WorkRequest& request);

/// Which dead letters a `dlq` command acts on.
struct DeadLetterFilter {
  std::optional<std::string> id{};
  std::optional<std::string> reason{};
  std::optional<std::string> type{};
  std::optional<Timestamp> since{};
  std::optional<std::uint64_t> limit{};
};

struct DlqRequest {
  DeadLetterFilter filter{};
  bool json = false;
};

int dlq_list(const Target& target, const DlqRequest& request);

}  // namespace ferry::cli
