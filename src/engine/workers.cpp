#include "engine/workers.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace ferry::engine {
namespace {

/// Enough to begin and conclude any number of asynchronous handlers.
constexpr std::size_t threads_besides_blocking_handlers = 2;

}  // namespace

Workers::Occupied::Occupied(Workers& workers, Lock& lock, bool may_block, bool more_work)
    : workers_(workers), lock_(lock), may_block_(may_block) {
  --workers_.looking_;
  if (may_block_) ++workers_.blocking_;
  if (more_work) workers_.summon();
  lock_.unlock();
}

Workers::Occupied::~Occupied() {
  lock_.lock();
  if (may_block_) --workers_.blocking_;
  ++workers_.looking_;
}

void Workers::start(std::size_t limit, std::function<void()> work) {
  limit_ = limit;
  work_ = std::move(work);
  add_thread();
}

void Workers::summon() {
  if (looking_ > 0 || dismissed_) return;
  if (resting_ > 0) {
    --resting_;
    ++looking_;
    ++summons_;
    summoned_.notify_one();
  } else if (threads_.size() < std::min(limit_, blocking_ + threads_besides_blocking_handlers)) {
    try {
      add_thread();
    } catch (const std::system_error&) {
      limit_ = threads_.size();  // The system has no more, so those that exist do all the work.
    }
  }
}

bool Workers::rest(Lock& lock) {
  --looking_;
  ++resting_;
  summoned_.wait(lock, [this] { return summons_ > 0 || dismissed_; });
  if (dismissed_) return false;
  --summons_;
  return true;
}

void Workers::dismiss() {
  dismissed_ = true;
  summoned_.notify_all();
}

void Workers::join() {
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void Workers::add_thread() {
  threads_.emplace_back(work_);
  ++looking_;
}

}  // namespace ferry::engine
