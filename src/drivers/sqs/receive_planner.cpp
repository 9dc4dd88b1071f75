#include "drivers/sqs/receive_planner.hpp"

#include <algorithm>

namespace ferry::sqs {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_parallel = 32;
/// How long a little room waits to become enough for a receive that is worth its price.
constexpr Duration scant_room_wait = 50ms;
/// Keeps a server that ignores the wait from being polled in a hot loop.
constexpr Duration min_empty_interval = 100ms;

}  // namespace

ReceivePlanner::ReceivePlanner(std::size_t window, std::size_t batch,
                               std::chrono::seconds longest_wait)
    : window_(window), batch_(batch), longest_wait_(longest_wait) {}

ReceivePlanner::Decision ReceivePlanner::next(std::size_t held, Deadline now) {
  if (open_ >= parallel_ || held + asked_for_ >= window_) return {};
  if (now < resume_at_) return {.ask_again = resume_at_};
  const auto count = std::min(window_ - held - asked_for_, batch_);
  if (count < std::min(batch_, (window_ + 1) / 2)) {
    if (open_ > 0) return {};
    if (!scant_since_) scant_since_ = now;
    if (now < *scant_since_ + scant_room_wait)
      return {.ask_again = *scant_since_ + scant_room_wait};
  }
  scant_since_.reset();

  if (!quiet_since_) quiet_since_ = now;
  const auto quiet = std::chrono::floor<std::chrono::seconds>(now - *quiet_since_);
  const Receive receive{count, std::clamp(quiet / 4, 1s, longest_wait_), now};
  ++open_;
  asked_for_ += count;
  all_end_by_ = std::max(all_end_by_, now + receive.wait);
  return {.receive = receive};
}

void ReceivePlanner::answered(const Receive& receive, std::size_t messages, Deadline now) {
  ended(receive);
  backoff_.reset();
  if (messages == 0) {
    parallel_ = 1;
    resume_at_ = std::max(resume_at_, receive.started + min_empty_interval);
    return;
  }
  quiet_since_ = now;
  if (messages >= receive.count) parallel_ = std::min(parallel_ + 1, max_parallel);
}

void ReceivePlanner::failed(const Receive& receive, Deadline now, double jitter) {
  ended(receive);
  parallel_ = 1;
  quiet_since_.reset();  // A short receive shows sooner that the link is back.
  if (resume_at_ <= now) resume_at_ = now + backoff_.next(jitter);
}

void ReceivePlanner::ended(const Receive& receive) {
  asked_for_ -= receive.count;
  if (--open_ == 0) all_end_by_ = {};
}

}  // namespace ferry::sqs
