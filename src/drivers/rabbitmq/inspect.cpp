#include "drivers/rabbitmq/inspect.hpp"

#include <algorithm>
#include <thread>

#include "core/text.hpp"

namespace ferry::rabbitmq {
namespace {

using namespace std::chrono_literals;
using Need = Declaration::Need;

Deadline after(Duration timeout) {
  return Deadline::clock::now() + timeout;
}

Findings look_at(Runtime& runtime, const std::string& queue, Need need, Deadline deadline) {
  check_name("the queue name", queue);
  const Declaration it{Declaration::Kind::queue, need, queue, plain_queue(QueueType::quorum)};
  return runtime.carry_out(runtime.consuming, {it}, deadline);
}

/// Takes messages from a queue for the calling thread. Its end gives them back.
class Borrower final : private Channel::Listener {
 public:
  Borrower(Runtime& runtime, const std::string& queue, Duration timeout)
      : runtime_(runtime), queue_(queue), timeout_(timeout) {}
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;

  ~Borrower() {
    if (!fault_) ask([this] { channel_ && channel_->is_open() ? channel_->close() : answer(); });
    runtime_.run([this] {
      channel_.reset();
      timer_.reset();
    });
  }

  /// Nothing if the queue is empty.
  std::optional<Content> take() {
    ask([this] {
      Channel::Listener& listener = *this;
      if (channel_) return on_open();
      channel_.emplace(runtime_.consuming, listener);
    });
    if (fault_) throw BrokerError("cannot read " + core::quote(queue_) + ": " + fault_->text);
    return std::exchange(taken_, std::nullopt);
  }

 private:
  /// Runs `request` on the loop, and waits for `answer`.
  void ask(const std::function<void()>& request) {
    runtime_.await([&](const auto& done) {
      answered_ = done;
      if (lost_) return answer();
      timer_.emplace(runtime_.loop);
      timer_->start(timeout_, [this] { on_closed({runtime_.consuming.trouble()}); });
      request();
    });
  }

  void answer() {
    if (!answered_) return;
    timer_.reset();
    fault_ = lost_;
    std::exchange(answered_, nullptr)();
  }

  void on_open() override {
    channel_->send(AMQP_BASIC_GET_METHOD, amqp_basic_get_t{0, borrow(queue_), /*no_ack=*/0});
  }
  void on_method(const Method& /*empty*/) override { answer(); }
  void on_content(Content& content) override {
    taken_ = std::move(content);
    answer();
  }
  void on_closed(const Fault& fault) override {
    lost_ = fault;
    channel_.reset();
    answer();
  }

  Runtime& runtime_;
  const std::string& queue_;
  const Duration timeout_;

  // The loop's.
  std::optional<Channel> channel_;
  std::optional<net::Timer> timer_;
  std::function<void()> answered_;
  std::optional<Fault> lost_;

  // Written only while the caller waits.
  std::optional<Content> taken_;
  std::optional<Fault> fault_;
};

void require_no_delivery_limit(Runtime& runtime, const std::string& queue, Duration timeout) {
  if (runtime.options.no_delivery_limit) return;
  const Findings findings = look_at(runtime, queue, Need::any, after(timeout));
  throw_if(findings.fault);
  if (findings.queues.at(queue).match != Match::unknown) return;
  throw ConfigError("the queue " + core::quote(queue) +
                    " may have a delivery limit, at which looking at a message destroys it: lift "
                    "the limit by a policy, then set no_delivery_limit=true");
}

/// Messages return to their queue a moment after their channel has closed, and the caller's next
/// look should find them. Consumers may take them first, so the wait is short.
void await_return(Runtime& runtime, const std::string& queue, std::uint32_t count,
                  Duration timeout) {
  const Deadline deadline = after(std::min<Duration>(timeout, 1s));
  for (Duration pause = 1ms; after(pause) < deadline; pause *= 2) {
    const Findings findings = look_at(runtime, queue, Need::existing, deadline);
    if (findings.fault || findings.queues.at(queue).ready >= count) return;
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

QueueCounts count_queue(Runtime& runtime, const std::string& queue, Deadline deadline) {
  const Findings findings = look_at(runtime, queue, Need::existing, deadline);
  throw_if(findings.fault);
  return {.ready = findings.queues.at(queue).ready};
}

bool browse_queue(Runtime& runtime, const std::string& queue, Duration timeout,
                  const Driver::Visitor& visit) {
  const Findings findings = look_at(runtime, queue, Need::existing, after(timeout));
  throw_if(findings.fault);
  const std::uint32_t waiting = findings.queues.at(queue).ready;
  if (waiting == 0) return true;
  require_no_delivery_limit(runtime, queue, timeout);
  {
    Borrower borrower(runtime, queue, timeout);
    Pool pool;
    for (std::uint32_t shown = 0; shown < waiting; ++shown) {
      auto content = borrower.take();
      if (!content || !visit(runtime.format->read(*content, queue, pool).message)) break;
    }
  }
  await_return(runtime, queue, waiting, timeout);
  return true;
}

}  // namespace ferry::rabbitmq
