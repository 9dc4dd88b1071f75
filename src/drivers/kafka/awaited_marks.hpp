#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "drivers/kafka/partition.hpp"

namespace ferry::kafka {

/// Steps that changed a crash mark. Each is answered once all that came before it is committed, in
/// every partition of its subscription.
class AwaitedMarks {
 public:
  using Partitions = std::span<Partition* const>;

  void add(const Step& step, int marks, Partitions partitions) {
    Awaited awaited{.result = {.ticket = step.ticket, .marks = marks},
                    .epoch = step.token.epoch,
                    .deadline = now() + timeout};
    for (Partition* partition : partitions) {
      awaited.versions.emplace_back(partition->epoch(), partition->version());
      partition->hurry();
    }
    awaited_.push_back(std::move(awaited));
  }

  /// Appends the results that are known by now.
  void collect(Partitions partitions, std::vector<StepResult>& results) {
    std::erase_if(awaited_, [&](const Awaited& awaited) {
      const auto is_behind = [&](const auto& wanted) {
        const Partition* partition = find_epoch(partitions, wanted.first);
        return partition != nullptr && partition->committed_version < wanted.second;
      };
      StepResult result = awaited.result;
      if (find_epoch(partitions, awaited.epoch) == nullptr) {
        result.status = StepStatus::stale;
      } else if (std::ranges::any_of(awaited.versions, is_behind)) {
        if (now() < awaited.deadline) return false;
        result.status = StepStatus::failed;
        result.error = "the group took no commit in time";
      }
      results.push_back(std::move(result));
      return true;
    });
  }

 private:
  static constexpr Duration timeout = std::chrono::seconds(30);

  struct Awaited {
    StepResult result{};
    std::uint64_t epoch = 0;
    Deadline deadline{};
    std::vector<std::pair<std::uint64_t, std::uint64_t>> versions{};  ///< By epoch.
  };

  std::vector<Awaited> awaited_;
};

}  // namespace ferry::kafka
