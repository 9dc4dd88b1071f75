#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "drivers/memory/queues.hpp"

namespace ferry::memory {

/// Shows the ready messages in order, then the delayed ones. It holds none of them.
class QueueCursor final : public Cursor {
 public:
  /// `group` is empty unless `queue` names a topic.
  QueueCursor(std::shared_ptr<Queues> queues, std::string queue, std::string group = {});

  std::vector<Envelope> next(std::size_t most) override;
  void remove(std::span<const std::size_t> places) override;
  bool close() override { return true; }

 private:
  std::shared_ptr<Queues> queues_;
  std::string queue_;
  std::string group_;

  std::uint64_t passed_ = 0;
  std::uint64_t newest_ = 0;
  std::deque<Entry> delayed_;
  /// The places of the retries among those, which may come due and be met among the ready.
  std::set<std::uint64_t> retries_;
  std::vector<Entry> page_;
};

}  // namespace ferry::memory
