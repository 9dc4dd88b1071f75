#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <ferry/driver.hpp>

namespace ferry::sqlite {

class Store;

/// The messages of one call to `Driver::publish`, or else another change that its caller awaits.
struct Publication {
  std::vector<Outgoing> messages{};
  std::function<void(Store&)> change{};
  std::uint64_t serial = 0;
  std::map<std::size_t, std::string> refusals{};  ///< Why single messages were left out.
};

/// The publishes that await an answer. Each gets one by its deadline, even if the writer is stuck
/// behind a lock or on a disk that does not respond. Thread-safe.
class PublishQueue {
 public:
  /// `file` names the file in errors.
  explicit PublishQueue(std::string file) : file_(std::move(file)) {}

  /// `done` gets one result for each message, or one for a change.
  void push(Publication publication, Deadline deadline, Driver::PublishCallback done);
  [[nodiscard]] bool has_waiting() const;
  /// All that wait, in order. From now on, their outcome is unknown until they are answered.
  std::vector<Publication> take();
  /// Does nothing if the publication has had its answer.
  void answer(const Publication& publication, PublishStatus status, const std::string& error = {});

  /// Refuses later publishes.
  void close();
  /// Answers every publish as if its deadline had come.
  void abandon();

 private:
  struct Pending {
    Publication publication;  ///< Until it is taken.
    std::size_t count;
    Driver::PublishCallback done;
    Clock::Timer timer;
  };

  void give_up_on(std::uint64_t serial);
  void finish_late(const Pending& pending, bool taken);
  void finish(const Pending& pending, PublishStatus status, const std::string& error,
              const std::map<std::size_t, std::string>& refusals = {});

  const std::string file_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Pending> pending_;
  std::uint64_t last_pushed_ = 0;
  std::uint64_t last_taken_ = 0;
  bool closed_ = false;
  std::shared_ptr<Clock> clock_ = real_clock();  ///< Last, so that its thread ends first.
};

}  // namespace ferry::sqlite
