// Consumers share work, hold it, and give it back.

#include <algorithm>
#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "conformance/cases.hpp"
#include "conformance/probe.hpp"
#include "conformance/service.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;

/// A handler that notes each id, and is slow enough for a backlog to form.
Service::Handler slowly_note_in(Journal<std::string>& handled) {
  return [&handled](const Message& message) {
    std::this_thread::sleep_for(5ms);
    handled.add(message.id());
    return Outcome::ack();
  };
}

bool has_all(const Journal<std::string>& handled, const std::vector<Envelope>& sent) {
  const auto ids = handled.entries();
  return std::ranges::includes(Ids(ids.begin(), ids.end()), ids_of(sent));
}

void runs_as_many_handlers_as_the_concurrency_allows(Trial& trial) {
  trial.ignore_partitions();
  trial.consumer.concurrency = 3;
  const auto sent = messages("m", 6);
  trial.publish(sent);
  std::atomic<bool> go_on = false;
  Service service{trial, [&](const Message& message) {
                    hold(message, [&] { return go_on.load(); });
                    return Outcome::ack();
                  }};
  service.await_runs(3);
  watch_for_a_moment();
  EXPECT_EQ(service.runs().size(), 3U);

  go_on = true;
  service.await_runs(sent.size());
  EXPECT_EQ(ids_of(service.finish()), ids_of(sent));
}

void competing_consumers_share_the_work(Trial& trial) {
  trial.consumer.prefetch = 2;
  Journal<std::string> handled;
  Service one{trial, slowly_note_in(handled)};
  Service two{trial, slowly_note_in(handled)};
  const auto work_through = [&](const std::vector<Envelope>& sent) {
    trial.publish(sent);
    await("every message to be handled", [&] { return has_all(handled, sent); });
  };

  // While a broker is still dividing the work, it may deliver a message twice.
  int round = 0;
  await("both consumers to get work", [&] {
    work_through(messages("warm-up-" + std::to_string(++round), 16));
    return !one.runs().empty() && !two.runs().empty();
  });
  const auto sent = messages("m", 30);
  work_through(sent);

  const auto ids = handled.entries();
  for (const Envelope& envelope : sent) {
    EXPECT_EQ(std::ranges::count(ids, envelope.id), 1) << envelope.id;
  }
}

void renews_the_leases_of_running_and_waiting_messages(Trial& trial) {
  const bool short_lease = trial.use_short_lease();
  Probe rival{trial, false};
  const Duration lease = rival.subscription().info().lease;
  if (lease == 0ms) throw Skipped("the broker has no leases");
  if (!short_lease) throw Skipped("the target has no short lease");

  const auto sent = messages("m", 3);
  trial.publish(sent);
  std::atomic<bool> go_on = false;
  Service service{trial, [&](const Message& message) {
                    hold(message, [&] { return go_on.load(); });
                    return Outcome::ack();
                  }};
  await("one message to run and two to wait", [&] { return service.status().in_flight == 3; });
  rival.subscription().set_fetching(true);
  EXPECT_FALSE(holds_within(lease * 5 / 2, [&] { return rival.unread() > 0; }))
      << "another consumer got a message that was still held";

  go_on = true;
  service.await_settled(sent.size());
  EXPECT_EQ(service.status().lost_settlements, 0U);
  EXPECT_EQ(ids_of(service.finish()), ids_of(sent));
}

void pauses_and_resumes(Trial& trial) {
  Service service{trial};
  auto sent = messages("m", 5);
  trial.publish(message("before"));
  service.await_settled(1);

  service.consumer().pause();
  trial.publish(sent);
  watch_for_a_moment();
  EXPECT_EQ(service.runs().size(), 1U);

  service.consumer().resume();
  sent.push_back(message("before"));
  service.await_runs(sent.size());
  EXPECT_EQ(ids_of(service.finish()), ids_of(sent));
  trial.await_empty();
}

void a_drain_finishes_what_runs_and_gives_back_the_rest(Trial& trial) {
  const auto sent = messages("m", 6);
  trial.publish(sent);
  Service first{trial, [](const Message& message) {
                  hold(message, [] { return false; });
                  return Outcome::ack();
                }};
  first.await_runs(1);
  await("more messages to be held", [&] { return first.status().in_flight > 1; });
  Ids handled = ids_of(first.finish());
  EXPECT_EQ(handled.size(), 1U);

  Service second{trial};
  second.await_runs(sent.size() - 1);
  const auto runs = second.finish();
  handled.merge(ids_of(runs));
  EXPECT_EQ(handled, ids_of(sent));
  if (!trial.can.counts_attempts) {
    EXPECT_EQ(attempts_of(runs), std::vector(runs.size(), 1));
  }
  trial.await_empty();
}

void loses_nothing_when_started_and_stopped_under_load(Trial& trial) {
  trial.consumer.concurrency = 2;
  trial.consumer.prefetch = 4;
  std::vector<Envelope> sent;
  Journal<std::string> handled;
  for (int round = 0; round < 6; ++round) {
    const auto more = messages("round-" + std::to_string(round), 10);
    trial.publish(more);
    sent.insert(sent.end(), more.begin(), more.end());
    Service service{trial, slowly_note_in(handled)};
    service.await_runs(round % 3);
    service.finish();
  }
  const Service last{trial, slowly_note_in(handled)};
  await("every message to be handled", [&] { return has_all(handled, sent); });
}

}  // namespace

std::vector<Case> consumer_cases() {
  return {
      FERRY_CASE(runs_as_many_handlers_as_the_concurrency_allows),
      FERRY_CASE(competing_consumers_share_the_work),
      FERRY_CASE(renews_the_leases_of_running_and_waiting_messages),
      FERRY_CASE(pauses_and_resumes),
      FERRY_CASE(a_drain_finishes_what_runs_and_gives_back_the_rest),
      FERRY_CASE(loses_nothing_when_started_and_stopped_under_load),
  };
}

}  // namespace ferry::conformance
