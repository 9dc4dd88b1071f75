#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <ferry/connection.hpp>

namespace ferry::cli {

/// Publishes a file's lines without waiting for each, so that the driver can batch them, and keeps
/// an exact account of how each one ended.
class Pipeline {
 public:
  /// Lines that ended the same way, with only blank ones between them.
  struct Span {
    PublishStatus status;
    std::uint64_t first;
    std::uint64_t last;
  };

  struct Fault {
    std::uint64_t line;
    std::string error;
  };

  explicit Pipeline(Connection connection) : connection_(std::move(connection)) {}

  /// Waits only while too much is unconfirmed.
  void send(std::uint64_t line, Outgoing message);
  /// Takes in the results that have arrived.
  void collect();
  /// Waits for every result.
  void finish();

  [[nodiscard]] std::uint64_t confirmed() const { return confirmed_; }
  /// The first line that was not confirmed. Send no more once there is one.
  [[nodiscard]] const std::optional<Fault>& fault() const { return fault_; }
  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }

 private:
  struct Sent {
    std::uint64_t line;
    std::size_t bytes;
    PendingPublish result;
  };

  void await_oldest();

  Connection connection_;
  std::deque<Sent> unconfirmed_;
  std::size_t unconfirmed_bytes_ = 0;
  std::uint64_t confirmed_ = 0;
  std::optional<Fault> fault_;
  std::vector<Span> spans_;
};

}  // namespace ferry::cli
