#pragma once

#include <deque>
#include <string>
#include <unordered_map>

namespace ferry::sqs {

/// On a FIFO queue the receive count is the attempt, though a release raises it too. This recalls
/// the latest messages that one consumer released, so that it at least does not charge them.
class UncountedReceives {
 public:
  void add(const std::string& message_id) {
    if (counts_[message_id]++ == 0) order_.push_back(message_id);
    if (order_.size() <= capacity) return;
    counts_.erase(order_.front());
    order_.pop_front();
  }

  [[nodiscard]] int of(const std::string& message_id) const {
    const auto found = counts_.find(message_id);
    return found != counts_.end() ? found->second : 0;
  }

 private:
  static constexpr std::size_t capacity = 10'000;

  std::unordered_map<std::string, int> counts_;
  std::deque<std::string> order_;
};

}  // namespace ferry::sqs
