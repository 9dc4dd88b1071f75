#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <ferry/driver.hpp>

namespace ferry::sqlite {

/// The messages of one call to `Driver::publish`.
struct Publication {
  std::uint64_t serial = 0;
  std::vector<Outgoing> messages{};
};

/// The publishes that await an answer. Each gets one by its deadline, even if the writer is stuck
/// behind a lock or on a disk that does not respond. Thread-safe.
class PublishQueue {
 public:
  /// `file` names the file in errors.
  explicit PublishQueue(std::string file) : file_(std::move(file)) {}

  void push(std::vector<Outgoing> messages, Deadline deadline, Driver::PublishCallback done);
  [[nodiscard]] bool has_waiting() const;
  /// All that wait, in order. From now on, their outcome is unknown until they are answered.
  std::vector<Publication> take();
  /// Does nothing if the publication has had its answer.
  void answer(std::uint64_t serial, PublishStatus status, const std::string& error = {});

  /// Refuses later publishes.
  void close();
  /// Answers every publish as if its deadline had come.
  void abandon();

 private:
  struct Pending {
    std::vector<Outgoing> messages;  ///< Until they are taken.
    std::size_t count;
    Driver::PublishCallback done;
    Clock::Timer timer;
  };

  void give_up_on(std::uint64_t serial);
  void finish_late(const Pending& pending, bool taken);
  void finish(const Pending& pending, PublishStatus status, const std::string& error);

  const std::string file_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Pending> pending_;
  std::uint64_t last_pushed_ = 0;
  std::uint64_t last_taken_ = 0;
  bool closed_ = false;
  std::shared_ptr<Clock> clock_ = real_clock();  ///< Last, so that its thread ends first.
};

}  // namespace ferry::sqlite
