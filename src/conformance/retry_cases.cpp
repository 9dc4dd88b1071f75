// Attempts are counted, delays are kept, and order holds across both.

#include <algorithm>
#include <atomic>
#include <map>

#include <gtest/gtest.h>

#include "conformance/cases.hpp"
#include "conformance/service.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;

/// Longer than any case lasts.
Duration long_delay(const Trial& trial) {
  if (trial.can.max_retry_delay < 5min) throw Skipped("the broker cannot store a long delay");
  return 5min;
}

void retries_in_process_and_then_through_the_broker(Trial& trial) {
  const std::vector<Duration> delays{50ms, trial.stored_delay()};
  trial.consumer.retry = Retry{
      .delay_for = [delays](int attempt) { return attempt == 1 ? delays.front() : delays.back(); }};
  trial.publish(message("flaky"));
  Service service{trial, [](const Message& message) {
                    if (message.attempt() < 3) throw std::runtime_error("not yet");
                    return Outcome::ack();
                  }};
  service.await_runs(3);

  const auto runs = service.finish();
  ASSERT_EQ(attempts_of(runs), (std::vector{1, 2, 3}));
  EXPECT_GE(waited(runs[0].began, runs[1].began), delays[0].count());
  EXPECT_GE(waited(runs[1].began, runs[2].began), delays[1].count());
  trial.await_empty();
}

void a_stored_retry_keeps_its_delay_and_attempt_across_a_restart(Trial& trial) {
  const Duration delay = trial.stored_delay();
  trial.consumer.retry = Retry{.attempts = 100, .delay = delay, .backoff = Backoff::fixed};
  trial.publish(message("flaky"));
  Service first{trial, [](const Message&) { return Outcome::retry(); }};
  first.await_settled(1);
  const Run failed = first.finish().back();

  Service second{trial};
  const Run retried = second.await_runs(1).front();
  EXPECT_EQ(retried.attempt, failed.attempt + 1);
  EXPECT_GE(waited(failed.began, retried.began), delay.count());
  EXPECT_EQ(ids_of(second.finish()), Ids{"flaky"});
  trial.await_empty();
}

void stopping_during_a_wait_in_process_hands_the_message_on(Trial& trial) {
  if (trial.can.in_process_delay == 0ms) throw Skipped("the driver stores every retry delay");
  trial.consumer.retry =
      Retry{.attempts = 100, .delay = trial.can.in_process_delay, .backoff = Backoff::fixed};
  trial.publish(message("waiting"));
  Service first{trial, [](const Message&) { return Outcome::retry(); }};
  first.await_runs(1);
  await("the handler to return", [&] { return first.status().running == 0; });
  first.finish();

  Service second{trial};
  second.await_runs(1);
  EXPECT_EQ(ids_of(second.finish()), Ids{"waiting"});
  trial.await_empty();
}

void a_release_costs_no_attempt(Trial& trial) {
  // More than the 20 deliveries after which some brokers drop a message by default.
  constexpr std::size_t releases = 22;
  trial.options.requeue_delay = 1ms;
  trial.publish(message("released"));
  std::atomic<std::size_t> calls = 0;
  Service service{trial, [&](const Message&) {
                    return ++calls <= releases ? Outcome::release() : Outcome::ack();
                  }};
  for (std::size_t run = 1; run <= releases + 1; ++run) service.await_runs(run);

  const auto attempts = attempts_of(service.finish());
  if (trial.can.counts_attempts && attempts.back() > 1) {
    skip_part("free releases: the broker's own counter serves as the attempt, and counts them");
  } else {
    EXPECT_EQ(attempts, std::vector(releases + 1, 1));
  }
  trial.await_empty();
}

void stored_retries_take_no_place_in_the_window(Trial& trial) {
  const Duration delay = long_delay(trial);
  trial.consumer.prefetch = 2;
  const auto sent = messages("m", 6);
  trial.publish(sent);
  Service service{trial, [&](const Message&) { return Outcome::retry(delay); }};
  service.await_settled(sent.size());

  watch_for_a_moment();
  EXPECT_EQ(ids_of(service.finish()), ids_of(sent));
}

void a_short_retry_overtakes_a_long_one(Trial& trial) {
  const Duration delay = long_delay(trial);
  Service service{trial, [&](const Message& message) {
                    if (message.attempt() > 1) return Outcome::ack();
                    return Outcome::retry(message.id() == "quick" ? trial.stored_delay() : delay);
                  }};
  const auto slow = messages("slow", 6);
  trial.publish(slow);
  service.await_settled(slow.size());
  trial.publish(message("quick"));
  service.await_runs(slow.size() + 2);

  const Run last = service.finish().back();
  EXPECT_EQ(last.message.id, "quick");
  EXPECT_EQ(last.attempt, 2);
}

void keeps_the_order_of_a_key_across_retries(Trial& trial) {
  trial.consumer.ordering = Ordering::key;
  trial.consumer.concurrency = 4;
  try {
    trial.connection();
  } catch (const ConfigError& refusal) {
    if (trial.can.blocks_keys) throw;
    throw Skipped(std::string("the driver refuses key order: ") + refusal.what());
  }

  const std::map<std::string, Duration> fails_once{{"a1", 30ms}, {"b2", trial.stored_delay()}};
  std::vector<PendingPublish> publishes;
  for (const char number : std::string_view("012345")) {
    for (const std::string key : {"a", "b", "c"}) {
      Envelope envelope = message(key + number);
      envelope.key = key;
      publishes.push_back(trial.connection().publish_async(trial.outgoing(envelope)));
    }
  }
  for (const PendingPublish& publish : publishes) publish.get();

  Journal<std::string> handled;
  const Service::Handler handler = [&](const Message& message) {
    handled.add(message.id());
    const auto failure = fails_once.find(message.id());
    const bool fails = failure != fails_once.end() && message.attempt() == 1;
    return fails ? Outcome::retry(failure->second) : Outcome::ack();
  };
  const Service service{trial, handler};
  std::optional<Service> rival;
  if (trial.can.blocks_keys) {
    rival.emplace(trial, handler);
  } else {
    skip_part("order across several consumers: the driver does not declare blocks_keys");
  }
  await("every run", [&] { return handled.size() >= publishes.size() + fails_once.size(); });

  std::map<char, std::string> order;
  for (const std::string& id : handled.entries()) order[id.front()] += id.back();
  EXPECT_EQ(order['a'], "0112345");
  EXPECT_EQ(order['b'], "0122345");
  EXPECT_EQ(order['c'], "012345");
}

void keeps_the_order_of_a_key_in_a_group_while_another_lags(Trial& trial) {
  Trial billing = trial.group("billing");
  trial.group("audit").connection();
  keeps_the_order_of_a_key_across_retries(billing);
}

void keeps_the_order_of_a_partition_or_refuses_to(Trial& trial) {
  if (!trial.can.partitions) {
    trial.connection();
    trial.consumer.ordering = Ordering::partition;
    EXPECT_THROW(Service{trial}, ConfigError);
    skip_part("partition order: the driver declares no partitions, and it is refused");
    return;
  }
  trial.consumer.ordering = Ordering::partition;
  trial.consumer.concurrency = 4;
  const auto sent = messages("m", 24);
  trial.publish(sent);
  Service service{trial};
  service.await_runs(sent.size());

  const auto runs = service.finish();
  EXPECT_EQ(ids_of(runs), ids_of(sent));
  std::map<std::int32_t, std::vector<std::int64_t>> offsets;
  for (const Run& run : runs) {
    ASSERT_TRUE(run.position) << run.message.id;
    offsets[run.position->partition].push_back(run.position->offset);
  }
  for (const auto& [partition, seen] : offsets) {
    EXPECT_TRUE(std::ranges::is_sorted(seen)) << "partition " << partition;
  }
}

}  // namespace

std::vector<Case> retry_cases() {
  return {
      FERRY_CASE(retries_in_process_and_then_through_the_broker),
      FERRY_CASE(a_stored_retry_keeps_its_delay_and_attempt_across_a_restart),
      FERRY_CASE(stopping_during_a_wait_in_process_hands_the_message_on),
      FERRY_CASE(a_release_costs_no_attempt),
      FERRY_CASE(stored_retries_take_no_place_in_the_window),
      FERRY_CASE(a_short_retry_overtakes_a_long_one),
      FERRY_CASE(keeps_the_order_of_a_key_across_retries),
      FERRY_CASE(keeps_the_order_of_a_key_in_a_group_while_another_lags),
      FERRY_CASE(keeps_the_order_of_a_partition_or_refuses_to),
  };
}

}  // namespace ferry::conformance
