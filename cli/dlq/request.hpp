#pragma once

#include <optional>

#include <ferry/dead_letter_queue.hpp>

#include "target.hpp"
#include "tokens.hpp"

namespace ferry::cli {

struct DlqRequest {
  Target target{};
  DeadLetterFilter filter{};
  Tokens tokens{};
  bool json = false;
  bool summary = false;
  bool dry_run = false;
  bool yes = false;
  std::optional<RateLimit> rate{};
};

// Each returns the tool's exit code.

int dlq_list(const DlqRequest& request);
int dlq_show(const DlqRequest& request);
int dlq_export(const DlqRequest& request);
int dlq_redrive(const DlqRequest& request);
int dlq_purge(const DlqRequest& request);

}  // namespace ferry::cli
