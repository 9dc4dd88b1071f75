#pragma once

#include <array>
#include <csignal>
#include <stop_token>
#include <thread>

namespace ferry::cli {

/// While this lives, a first SIGINT or SIGTERM only asks for a stop. Another ends the process as
/// usual. One may live at a time.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }
  /// 128 plus the signal's number, or zero if none has come.
  [[nodiscard]] int exit_code() const;

 private:
  std::array<struct sigaction, 2> before_{};
  std::stop_source source_;
  std::thread relay_;  ///< A signal's handler may not request a stop, which takes locks.
};

}  // namespace ferry::cli
