#include "drivers/sqs/cursor.hpp"

#include <algorithm>
#include <utility>

#include <ferry/error.hpp>

#include "core/text.hpp"
#include "drivers/sqs/holdings.hpp"
#include "drivers/sqs/queues.hpp"
#include "drivers/sqs/service_limits.hpp"
#include "drivers/sqs/settings.hpp"

namespace ferry::sqs {
namespace {

using namespace std::chrono_literals;

/// Below the number of messages that SQS lets a queue have in flight.
constexpr std::size_t max_held = 110'000;
constexpr std::size_t page_bytes = std::size_t{8} << 20U;

// A queue that keeps filling never answers that it is empty, but it gives old messages first, by
// and large. So a run of newer ones ends a pass: a short one, if it has seen all that were counted.
constexpr std::size_t short_run = 50;
constexpr std::size_t long_run = 1000;

class HoldingCursor final : public Cursor {
 public:
  HoldingCursor(std::shared_ptr<Loop> loop, std::shared_ptr<Service> service, std::string queue,
                Duration timeout, const QueueFacts& facts)
      : loop_(std::move(loop)),
        service_(std::move(service)),
        queue_(std::move(queue)),
        timeout_(timeout),
        began_(facts.time),
        hidden_at_first_(facts.counts.in_flight.value_or(0) + facts.counts.delayed.value_or(0)),
        counted_(facts.counts.ready.value_or(0) + hidden_at_first_),
        holdings_(*service_, queue_, timeout) {}
  ~HoldingCursor() override { holdings_.give_back(); }
  HoldingCursor(const HoldingCursor&) = delete;
  HoldingCursor& operator=(const HoldingCursor&) = delete;

  std::vector<Envelope> next(std::size_t most) override {
    page_.clear();
    std::vector<Envelope> messages;
    for (std::size_t bytes = 0; !ended_ && messages.size() < most && bytes < page_bytes;) {
      // Only a receive that waits asks all of SQS's servers, and so can show that none is left.
      // Even then a FIFO group may have more, once this page has been removed.
      const auto lease = holdings_.lease();
      const auto arrivals = receive(most - messages.size(), messages.empty() ? 1s : 0s, lease);
      if (arrivals.empty()) {
        if (messages.empty()) end(shown_ < counted_ && is_blocked());
        break;
      }
      for (const auto& arrival : arrivals) {
        if (!holdings_.add(arrival, lease) || !admit(arrival)) continue;
        messages.push_back(service_->format.decode(arrival, /*unwrap_sns=*/false).message);
        bytes += arrival.message.payload_bytes();
      }
      if (latecomers_ >= (shown_ < counted_ ? long_run : short_run)) end(shown_ < counted_);
      if (holdings_.size() >= max_held) end(true);
    }
    return messages;
  }

  void remove(std::span<const std::size_t> places) override {
    std::vector<std::string> ids;
    for (const std::size_t place : places) ids.push_back(page_.at(place));
    holdings_.remove(ids);
  }

  bool close() override {
    ended_ = true;
    holdings_.give_back();
    return !partial_;
  }

 private:
  std::vector<Arrival> receive(std::size_t most, std::chrono::seconds wait,
                               std::chrono::seconds lease) {
    const auto request = receive_request(std::min(most, max_batch_entries), wait, lease);
    const auto reply = service_->client.ask({"ReceiveMessage", queue_, request, wait},
                                            Loop::now() + timeout_ + wait);
    reply.check();
    auto arrivals = read_arrivals(reply.body);
    if (!arrivals) throw BrokerError("the answer to SQS ReceiveMessage is malformed");
    return std::move(*arrivals);
  }

  /// Puts it on the page, unless it was sent after the pass began.
  bool admit(const Arrival& arrival) {
    if (arrival.sent_at > began_) {
      ++latecomers_;
      return false;
    }
    latecomers_ = 0;
    ++shown_;
    page_.push_back(arrival.message_id);
    return true;
  }

  /// Whether there is a reason to trust a count, which is approximate, over an empty receive:
  /// another had some messages, the pass holds the first of a FIFO group, or some have been hidden
  /// since, by another or by a receive whose answer was lost.
  [[nodiscard]] bool is_blocked() const {
    if (hidden_at_first_ > 0) return true;
    if (is_fifo_queue(queue_, service_->client.options()) && holdings_.size() > 0) return true;
    const auto facts = inspect(service_->client, queue_, Loop::now() + timeout_);
    return facts.counts.in_flight.value_or(0) > holdings_.size();
  }

  void end(bool partial) {
    ended_ = true;
    partial_ = partial;
  }

  const std::shared_ptr<Loop> loop_;
  const std::shared_ptr<Service> service_;
  const std::string queue_;
  const Duration timeout_;
  const Timestamp began_;
  const std::uint64_t hidden_at_first_;
  const std::uint64_t counted_;

  Holdings holdings_;
  std::vector<std::string> page_;  ///< SQS's ids.
  std::uint64_t shown_ = 0;
  std::size_t latecomers_ = 0;  ///< In a row.
  bool ended_ = false;
  bool partial_ = false;
};

}  // namespace

std::unique_ptr<Cursor> scan_queue(std::shared_ptr<Loop> loop, std::shared_ptr<Service> service,
                                   const std::string& queue, Duration timeout) {
  const auto facts = inspect(service->client, queue, Loop::now() + timeout);
  if (facts.redrive) {
    throw ConfigError("looking at " + core::quote(queue) +
                      " counts as receiving, and its redrive policy would move its messages: "
                      "remove that policy first");
  }
  return std::make_unique<HoldingCursor>(std::move(loop), std::move(service), queue, timeout,
                                         facts);
}

}  // namespace ferry::sqs
