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

/// A quorum queue that is busy for this long, as when it takes many messages back, is reported to
/// have no messages and no consumers.
constexpr Duration brokers_patience = 250ms;

/// Asks again while an empty queue may be a busy one.
Findings look_for(Runtime& runtime, const std::string& queue, Need need, Deadline deadline) {
  check_name("the queue name", queue);
  const Declaration it{Declaration::Kind::queue, need, queue, plain_queue(QueueType::quorum)};
  Duration round_trip = forever;
  for (int looks = 1;; ++looks) {
    Findings findings = runtime.carry_out(runtime.consuming, {it}, deadline);
    if (findings.fault) return findings;
    const auto& facts = findings.queues.at(queue);
    if (facts.ready > 0 || facts.consumers > 0 || facts.answered_in < brokers_patience) {
      return findings;
    }
    // On a slow link no answer is quick.
    round_trip = std::min(round_trip, findings.opened_in);
    if (looks >= 3 && facts.answered_in < round_trip + brokers_patience / 4) return findings;
  }
}

Findings::QueueFacts look_at(Runtime& runtime, const std::string& queue, Need need,
                             Deadline deadline) {
  const Findings findings = look_for(runtime, queue, need, deadline);
  throw_if(findings.fault);
  return findings.queues.at(queue);
}

}  // namespace

QueueCounts count_queues(Runtime& runtime, const Layout& layout, Deadline deadline) {
  QueueCounts counts{.ready = look_at(runtime, layout.queue, Need::existing, deadline).ready};
  for (const auto& [delay, name] : layout.delay_queues) {
    const Findings findings = look_for(runtime, name, Need::existing, deadline);
    if (findings.fault && findings.fault->code == AMQP_NOT_FOUND) continue;
    throw_if(findings.fault);
    counts.delayed = counts.delayed.value_or(0) + findings.queues.at(name).ready;
  }
  return counts;
}

Findings::QueueFacts await_quiet(Runtime& runtime, const std::string& queue, Duration timeout) {
  const Deadline enough = after(std::min<Duration>(timeout, 1s));
  for (Duration pause = 1ms;; pause *= 2) {
    const auto facts = look_at(runtime, queue, Need::existing, after(timeout));
    if (facts.consumers == 0 || after(0ms) >= enough) return facts;
    std::this_thread::sleep_until(std::min(enough, after(pause)));
  }
}

void require_safe_to_borrow(Runtime& runtime, const std::string& queue, Duration timeout) {
  const auto facts = look_at(runtime, queue, Need::any, after(timeout));
  if (facts.transient) {
    throw ConfigError("the queue " + core::quote(queue) +
                      " is auto-delete or not durable, so looking at its messages may delete it");
  }
  if (facts.match != Match::unknown || runtime.options.no_delivery_limit) return;
  throw ConfigError("the queue " + core::quote(queue) +
                    " may have a delivery limit, at which looking at a message destroys it: lift "
                    "the limit by a policy, then set no_delivery_limit=true");
}

}  // namespace ferry::rabbitmq
