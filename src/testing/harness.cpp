#include <limits>
#include <stdexcept>
#include <thread>
#include <utility>

#include <ferry/testing/harness.hpp>

#include "core/random.hpp"
#include "core/text.hpp"
#include "drivers/memory/cursor.hpp"
#include "testing/recorder.hpp"
#include "testing/virtual_clock.hpp"

namespace ferry::testing {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds between_looks{1};

}  // namespace

struct Harness::Parts {
  explicit Parts(const HarnessOptions& options)
      : patience(options.patience),
        queues(std::make_shared<memory::Queues>(
            memory::Options{.in_process_delay = options.in_process_delay, .clock = clock},
            recorder)) {}

  [[noreturn]] void give_up(const std::string& what) const {
    throw std::runtime_error("after " + core::describe(patience) + " of real time, " + what);
  }

  /// Lets everything happen that falls due by `limit`.
  void run_until(Clock::TimePoint limit) const {
    const Deadline deadline = steady_clock::now() + patience;
    do {
      if (!clock->await_quiet(deadline) || steady_clock::now() > deadline) {
        give_up("a handler is still running, or a message keeps coming back");
      }
    } while (clock->jump(limit));
  }

  Duration patience;
  std::shared_ptr<VirtualClock> clock = std::make_shared<VirtualClock>();
  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  std::shared_ptr<memory::Queues> queues;
};

Harness::Harness(HarnessOptions options) : parts_(std::make_shared<Parts>(options)) {}

Broker Harness::broker() const {
  return Broker([queues = parts_->queues] { return memory::driver_on(queues); });
}

std::string Harness::send(const std::string& queue, Envelope message, Duration delay) const {
  return send({queue, std::move(message), delay});
}

std::string Harness::send(Outgoing outgoing) const {
  if (outgoing.message.id.empty()) outgoing.message.id = core::new_id();
  PublishResult result = parts_->queues->publish({outgoing}, true).front();
  result.id = std::move(outgoing.message.id);
  if (result.status == PublishStatus::refused) throw PublishRefused(result);
  return result.id;
}

void Harness::fail(Operation operation, Fault fault) const {
  parts_->recorder->add_fault(operation, std::move(fault));
}

void Harness::idle() const {
  parts_->run_until(Clock::TimePoint::max());
}

void Harness::wait_for(const std::function<bool()>& condition) const {
  const Deadline deadline = steady_clock::now() + parts_->patience;
  while (true) {
    // Quiet is seen before the condition is, or the clock could jump past the moment that it held.
    const bool quiet = parts_->clock->await_quiet(steady_clock::now() + between_looks);
    if (condition()) return;
    if (steady_clock::now() > deadline) parts_->give_up("the condition still does not hold");
    if (quiet && !parts_->clock->jump()) std::this_thread::sleep_for(between_looks);
  }
}

void Harness::advance(Duration time) const {
  const Clock::TimePoint target = parts_->clock->now() + time;
  parts_->run_until(target);
  parts_->clock->move_to(target);
}

void Harness::skip(Duration time) const {
  parts_->clock->move_to(parts_->clock->now() + time);
}

Duration Harness::elapsed() const {
  return parts_->clock->elapsed();
}

std::vector<Settlement> Harness::settlements(const std::string& queue,
                                             const std::string& group) const {
  return parts_->recorder->settlements(queue, group);
}

std::vector<DeadLetter> Harness::dead_letters(const std::string& queue,
                                              const std::string& group) const {
  return parts_->recorder->dead_letters(queue, group);
}

std::vector<Outgoing> Harness::published(const std::string& queue) const {
  return parts_->recorder->published(queue);
}

std::vector<Envelope> Harness::pending(const std::string& queue, const std::string& group) const {
  constexpr auto all = std::numeric_limits<std::size_t>::max();
  return memory::QueueCursor(parts_->queues, queue, group).next(all);
}

}  // namespace ferry::testing
