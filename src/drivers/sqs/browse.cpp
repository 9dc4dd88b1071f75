#include "drivers/sqs/browse.hpp"

#include <utility>

#include <ferry/error.hpp>

#include "core/text.hpp"
#include "drivers/sqs/queues.hpp"
#include "drivers/sqs/service.hpp"
#include "drivers/sqs/service_limits.hpp"
#include "drivers/sqs/settings.hpp"

namespace ferry::sqs {
namespace {

using namespace std::chrono_literals;

/// If the process dies, the messages come back after this long.
constexpr std::chrono::seconds hidden_for = 5min;
/// Below the number of messages that SQS lets a queue have in flight.
constexpr std::size_t max_shown = 100'000;

class Browser {
 public:
  Browser(Service& service, std::string queue, Duration timeout)
      : service_(service), queue_(std::move(queue)), timeout_(timeout) {}

  /// Returns false if it stopped at a limit.
  bool show(const Driver::Visitor& visit) {
    const auto reappear_at = Loop::now() + hidden_for;
    while (receipts_.size() < max_shown && Loop::now() + 10s < reappear_at) {
      const auto arrivals = receive();
      if (arrivals.empty()) return true;
      for (const auto& arrival : arrivals) {
        if (!shown_.insert(arrival.message_id).second) continue;
        stopped_ = !visit(service_.format.decode(arrival, /*unwrap_sns=*/false).message);
        if (stopped_) return true;
      }
    }
    return false;
  }

  void give_back() {
    if (receipts_.empty()) return;
    const auto failures = service_.client.loop().await<std::size_t>([&](const auto& done) {
      struct Tally {
        std::size_t left = 0;
        std::size_t failed = 0;
      };
      const auto tally = std::make_shared<Tally>(Tally{receipts_.size()});
      const auto count = [tally, done](const Reply& reply) {
        if (!reply.ok()) ++tally->failed;
        if (--tally->left == 0) done(tally->failed);
      };
      // A millisecond more for each, since many take many requests.
      const auto deadline = Loop::now() + timeout_ + Duration(receipts_.size());
      for (const auto& receipt : receipts_) {
        service_.batchers.visibility(queue_).add(
            {.fields = visibility_entry(receipt, 0s), .deadline = deadline, .done = count});
      }
    });
    if (failures == 0) return;
    service_.logger.warn("some browsed messages stay hidden for up to five minutes",
                         {{"queue", queue_}});
  }

  [[nodiscard]] bool stopped() const { return stopped_; }
  [[nodiscard]] std::size_t shown() const { return shown_.size(); }

 private:
  std::vector<Arrival> receive() {
    // A receive that does not wait asks only some of SQS's servers, and may miss messages.
    const auto reply = service_.client.ask(
        {"ReceiveMessage", queue_, receive_request(max_batch_entries, 1s, hidden_for), 1s},
        Loop::now() + timeout_ + 1s);
    reply.check();
    auto arrivals = read_arrivals(reply.body);
    if (!arrivals) throw BrokerError("the answer to SQS ReceiveMessage is malformed");
    for (const auto& arrival : *arrivals) receipts_.push_back(arrival.receipt);
    return std::move(*arrivals);
  }

  Service& service_;
  std::string queue_;
  Duration timeout_;
  std::vector<std::string> receipts_;
  std::set<std::string> shown_;
  bool stopped_ = false;
};

}  // namespace

bool browse_queue(Service& service, const std::string& queue, Duration timeout,
                  const Driver::Visitor& visit) {
  const auto facts = inspect(service.client, queue, Loop::now() + timeout);
  if (facts.redrive) {
    throw ConfigError("looking at " + core::quote(queue) +
                      " counts as receiving, and its redrive policy would move its messages");
  }
  Browser browser(service, queue, timeout);
  bool reached_end = false;
  try {
    reached_end = browser.show(visit);
  } catch (...) {
    browser.give_back();
    throw;
  }
  browser.give_back();
  // A FIFO group's later messages are out of reach while its first are hidden.
  const bool out_of_reach = is_fifo_queue(queue, service.client.options()) && !browser.stopped() &&
                            browser.shown() < facts.counts.ready.value_or(0);
  return reached_end && !out_of_reach;
}

}  // namespace ferry::sqs
