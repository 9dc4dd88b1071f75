#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <ferry/message.hpp>
#include <ferry/outcome.hpp>

#include "work/drain_patience.hpp"
#include "work/http_client.hpp"

namespace ferry::cli {

/// Handles each message by posting it to a service. Thread-safe. The consumer needs a timeout.
class HttpHandler {
 public:
  HttpHandler(Endpoint endpoint, DrainPatience patience);

  Outcome handle(const Message& message);

  /// What the tool should exit with, if the app itself ends cleanly.
  [[nodiscard]] int exit_code() const { return exit_code_; }

 private:
  HttpResponse post(const Message& message);

  Endpoint endpoint_;
  DrainPatience patience_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpClient>> idle_;
  std::atomic<int> exit_code_ = 0;
};

}  // namespace ferry::cli
