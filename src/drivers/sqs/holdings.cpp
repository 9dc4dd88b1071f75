#include "drivers/sqs/holdings.hpp"

#include <algorithm>
#include <utility>

#include <ferry/error.hpp>

namespace ferry::sqs {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;

/// Keeps renewals under 70 requests a second, however much is held.
constexpr Duration lease_for_each_held = 3ms;
constexpr seconds longest_lengthened_lease = 5min;
constexpr std::size_t most_at_once = 200;

Duration half_of(seconds lease) {
  return Duration(lease) / 2;
}

}  // namespace

Holdings::Holdings(Service& service, std::string queue, Duration timeout)
    : service_(service),
      queue_(std::move(queue)),
      timeout_(timeout),
      least_lease_(service.client.options().scan_visibility),
      keeper_([this](const std::stop_token& stop) { keep_hidden(stop); }) {}

std::size_t Holdings::size() const {
  const std::lock_guard lock(mutex_);
  return receipts_.size();
}

seconds Holdings::lease() const {
  const std::lock_guard lock(mutex_);
  return lease_while_locked();
}

seconds Holdings::lease_while_locked() const {
  return std::max(least_lease_,
                  std::chrono::floor<seconds>(lease_for_each_held * std::ssize(receipts_)));
}

bool Holdings::add(const Arrival& arrival, seconds lease) {
  const auto now = Loop::now();
  const std::lock_guard lock(mutex_);
  if (receipts_.insert_or_assign(arrival.message_id, arrival.receipt).second) {
    renewals_.emplace(now + half_of(lease), arrival.message_id);
    added_.notify_one();
    return true;
  }
  // Renewals are falling behind. With leases no longer, the pass could meet its own for ever.
  if (now >= lengthened_until_) {
    least_lease_ = std::max(least_lease_, std::min(2 * lease, longest_lengthened_lease));
    lengthened_until_ = now + least_lease_;
  }
  return false;
}

void Holdings::remove(std::span<const std::string> ids) {
  std::vector<std::string> held;
  std::vector<Fields> entries;
  std::unique_lock lock(mutex_);
  for (const auto& id : ids) {
    const auto found = receipts_.find(id);
    if (found == receipts_.end()) continue;
    held.push_back(id);
    entries.push_back(delete_entry(found->second));
  }
  lock.unlock();
  const auto errors = send(&Batchers::deletes, std::move(entries));

  lock.lock();
  for (std::size_t n = 0; n < held.size(); ++n) {
    if (errors[n].empty()) receipts_.erase(held[n]);
  }
  const auto error = std::ranges::find_if_not(errors, &std::string::empty);
  if (error != errors.end()) throw BrokerError(*error);
}

void Holdings::give_back() {
  // A renewal that reached SQS later would hide its message again.
  keeper_.request_stop();
  if (keeper_.joinable()) keeper_.join();

  std::size_t left_hidden = 0;
  while (!receipts_.empty()) {
    std::vector<Fields> entries;
    while (!receipts_.empty() && entries.size() < most_at_once) {
      entries.push_back(visibility_entry(receipts_.extract(receipts_.begin()).mapped(), 0s));
    }
    const auto began = Loop::now();
    const auto errors = send(&Batchers::visibility, std::move(entries));
    left_hidden += errors.size() - std::ranges::count_if(errors, &std::string::empty);
    // SQS is not answering, and the rest would each take as long.
    if (Loop::now() >= began + timeout_) left_hidden += std::exchange(receipts_, {}).size();
  }
  if (left_hidden == 0) return;
  service_.logger.warn("some messages may stay hidden until their visibility timeout ends",
                       {{"queue", queue_}, {"messages", std::to_string(left_hidden)}});
}

// A renewal that fails loses nothing: its message comes back, to this pass or another.
void Holdings::keep_hidden(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto next_due = [&] {
    return renewals_.empty() ? Loop::now() + 1h : renewals_.begin()->first;
  };
  while (!stop.stop_requested()) {
    const auto due = next_due();
    added_.wait_until(lock, stop, due, [&] { return next_due() < due; });

    const auto now = Loop::now();
    const auto lease = lease_while_locked();
    std::vector<Fields> entries;
    while (!stop.stop_requested() && next_due() <= now && entries.size() < most_at_once) {
      auto renewal = renewals_.extract(renewals_.begin());
      const auto held = receipts_.find(renewal.mapped());
      if (held == receipts_.end()) continue;
      entries.push_back(visibility_entry(held->second, lease));
      renewal.key() = now + half_of(lease);
      renewals_.insert(std::move(renewal));
    }
    lock.unlock();
    send(&Batchers::visibility, std::move(entries));
    lock.lock();
  }
}

std::vector<std::string> Holdings::send(BatcherFor batcher, std::vector<Fields> entries) {
  using Errors = std::vector<std::string>;
  if (entries.empty()) return {};
  struct Tally {
    Errors errors;
    std::size_t left;
  };
  const auto errors = service_.client.loop().await<Errors>([&](const auto& done) {
    const auto tally = std::make_shared<Tally>(Tally{Errors(entries.size()), entries.size()});
    for (std::size_t n = 0; n < entries.size(); ++n) {
      (service_.batchers.*batcher)(queue_).add({.fields = std::move(entries[n]),
                                                .deadline = Loop::now() + timeout_,
                                                .done = [tally, done, n](const Reply& reply) {
                                                  tally->errors[n] = reply.error;
                                                  if (--tally->left == 0) done(tally->errors);
                                                }});
    }
  });
  return errors.value_or(Errors(entries.size(), "the SQS driver is closed"));
}

}  // namespace ferry::sqs
