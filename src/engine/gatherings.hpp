#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/job.hpp"

namespace ferry::engine {

/// The ready jobs of batch handlers, which wait for each other.
class Gatherings {
 public:
  /// `job` has a batch handler.
  void add(Job& job, Clock::TimePoint now);
  /// Forgets the jobs that are no longer ready.
  void prune();
  void tick(Clock::TimePoint now) { now_ = now; }

  /// The oldest job that heads a batch which is full, or has waited long enough. Null if none does.
  [[nodiscard]] const Job* first_due() const;
  /// Takes the batch that `first_due` heads.
  std::vector<Job*> take();
  [[nodiscard]] std::optional<Clock::TimePoint> next_alarm() const;

 private:
  struct Member {
    Job* job;
    Clock::TimePoint due;
  };
  struct Gathering {
    const policy::Handler* handler;
    std::deque<Member> members;

    [[nodiscard]] std::size_t size_wanted() const { return handler->batch->batching.size; }
  };

  [[nodiscard]] bool is_due(const Gathering& gathering) const;

  std::vector<Gathering> gatherings_;
  Clock::TimePoint now_;
};

}  // namespace ferry::engine
