#include "net/client/publications.hpp"

#include <utility>

#include "core/overdue.hpp"

namespace ferry::net {

Publication::Publication(EventLoop& loop, std::vector<Outgoing> outgoing,
                         Driver::PublishCallback done)
    : messages(std::move(outgoing)),
      timeout_(loop),
      done_(std::move(done)),
      stages_(messages.size(), Stage::waiting),
      results_(messages.size()),
      unanswered_(messages.size()) {
  for (const Outgoing& each : messages) weight_ += core::weight_of(each.message);
}

Publication::~Publication() {
  if (overdue_) *overdue_ -= weight_;
}

bool Publication::sending(std::size_t index) {
  if (stages_[index] == Stage::answered) return false;
  stages_[index] = Stage::sent;
  return true;
}

void Publication::answer(std::size_t index, PublishResult result) {
  if (std::exchange(stages_[index], Stage::answered) == Stage::answered) return;
  results_[index] = std::move(result);
  if (--unanswered_ == 0) finish();
}

void Publication::give_up(const std::string& cause) {
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    const bool sent = stages_[index] == Stage::sent;
    answer(index, {sent ? PublishStatus::unknown : PublishStatus::refused, cause});
  }
}

void Publication::finish() {
  timeout_.cancel();
  std::exchange(done_, nullptr)(std::move(results_));
  std::exchange(finished_, nullptr)();
}

Publications::~Publications() {
  for (const auto& publication : std::exchange(open_, {})) {
    publication->give_up("the connection was closed");
  }
}

std::shared_ptr<Publication> Publications::begin(std::vector<Outgoing> messages, Deadline deadline,
                                                 Driver::PublishCallback done) {
  auto publication = std::make_shared<Publication>(loop_, std::move(messages), std::move(done));
  open_.insert(publication);
  publication->finished_ = [this, publication] {
    open_.erase(publication);
    if (open_.empty() && on_idle_) std::exchange(on_idle_, nullptr)();
  };
  // A little late, so that a gate with the same deadline can name a better cause first.
  publication->timeout_.start(deadline + Duration(1), [publication, overdue = overdue_] {
    *overdue += publication->weight_;
    publication->overdue_ = overdue;
    publication->give_up("the broker did not answer in time");
  });
  if (publication->messages.empty()) publication->finish();
  return publication;
}

bool Publications::clogged() const {
  return *overdue_ >= core::max_overdue_weight;
}

void Publications::when_idle(Task task) {
  if (open_.empty()) return task();
  on_idle_ = std::move(task);
}

}  // namespace ferry::net
