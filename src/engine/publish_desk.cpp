#include "engine/publish_desk.hpp"

#include <utility>

namespace ferry::engine {
namespace {

/// The room that callbacks hold is freed by this thread, so it must never wait for that room.
thread_local const PublishDesk* desk_of_this_thread = nullptr;

}  // namespace

PublishDesk::PublishDesk(const Options& options, Logger app_logger, std::shared_ptr<Clock> clock)
    : logger(std::move(app_logger)),
      listeners(options.hooks.on_publish),
      capacity_{options.max_pending_publishes, options.max_pending_bytes},
      clock_(std::move(clock)) {}

bool PublishDesk::admit(Load load, Deadline deadline) {
  const auto has_room = [&] {
    if (desk_of_this_thread == this) return unanswered_ < capacity_.messages;
    // A load that is larger than the whole capacity goes alone.
    return taken_.messages == 0 || (taken_.messages + load.messages <= capacity_.messages &&
                                    taken_.bytes + load.bytes <= capacity_.bytes);
  };
  std::unique_lock lock(mutex_);
  if (!released_.wait_until(lock, deadline, has_room)) return false;
  taken_.messages += load.messages;
  taken_.bytes += load.bytes;
  unanswered_ += load.messages;
  clock_->work_began();
  return true;
}

void PublishDesk::answered(Load load) {
  const std::lock_guard lock(mutex_);
  unanswered_ -= load.messages;
  released_.notify_all();
}

void PublishDesk::release(Load load) {
  const std::lock_guard lock(mutex_);
  taken_.messages -= load.messages;
  taken_.bytes -= load.bytes;
  clock_->work_ended();
  released_.notify_all();
}

std::size_t PublishDesk::flush(Deadline deadline) {
  std::unique_lock lock(mutex_);
  released_.wait_until(lock, deadline, [this] {
    return (desk_of_this_thread == this ? unanswered_ : taken_.messages) == 0;
  });
  return unanswered_;
}

bool PublishDesk::await_callbacks(Deadline deadline) {
  std::unique_lock lock(mutex_);
  return desk_of_this_thread == this ||
         released_.wait_until(lock, deadline, [this] { return taken_.messages == unanswered_; });
}

void PublishDesk::post(std::function<void()> task) {
  thread_->call_at({}, [this, task = std::move(task)] {
    desk_of_this_thread = this;
    task();
  });
}

}  // namespace ferry::engine
