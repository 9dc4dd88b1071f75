// The other kinds of handler, which lean on a driver in their own ways: replies and batches.

#include <algorithm>
#include <atomic>

#include <gtest/gtest.h>

#include <ferry/caller.hpp>

#include "conformance/cases.hpp"
#include "conformance/service.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;

/// With a declared reply queue, if the driver makes none.
Caller caller_for(Trial& trial) {
  CallerOptions options{.timeout = patience};
  if (!trial.can.reply_queues) {
    EXPECT_THROW(Caller(trial.connection()).request(trial.outgoing(message("m"))), ConfigError);
    options.reply_queue = trial.new_queue_name();
    trial.connection().declare(options.reply_queue, {.dead_letters = DeadLetters::off()});
  }
  return Caller(trial.connection(), options);
}

Outcome answer(const Message& request) {
  return Outcome::reply({.body = "answer to " + request.id()});
}

void a_request_ends_with_its_own_answer_its_failure_or_its_deadline(Trial& trial) {
  std::atomic<bool> given_up = false;
  const auto handler = [&](const Message& request) {
    if (request.id() == "unknown") throw StatusError(404, "no such order");
    if (request.id() == "flaky" && request.attempt() == 1) {
      return Outcome::retry(trial.stored_delay());
    }
    if (request.id() == "slow") hold(request, [&] { return given_up.load(); });
    return answer(request);
  };
  Service service{trial, {{.run = handler, .replies = true}}};
  const Caller caller = caller_for(trial);
  const auto ask = [&](const std::string& id, Duration timeout = patience) {
    return caller.request_async(trial.outgoing(message(id)), timeout);
  };

  const std::vector<std::string> ids{"flaky", "a", "b", "c"};
  std::vector<PendingReply<Envelope>> replies;
  std::ranges::transform(ids, std::back_inserter(replies), ask);
  try {
    ask("unknown").get();
    ADD_FAILURE() << "a request that failed was answered";
  } catch (const RequestFailed& failure) {
    EXPECT_EQ(failure.status(), 404);
    EXPECT_NE(std::string(failure.what()).find("no such order"), std::string::npos);
  }
  for (std::size_t n = 0; n < ids.size(); ++n) {
    EXPECT_EQ(replies[n].get().body, "answer to " + ids[n]);
  }

  const auto slow = ask("slow", 100ms);
  EXPECT_THROW(slow.get(), NoReply);
  service.await_runs(7);
  const auto next = ask("next");
  given_up = true;
  EXPECT_EQ(next.get().body, "answer to next");
  EXPECT_THROW(slow.get(), NoReply);
  EXPECT_EQ(service.finish().size(), 8U);
}

void a_reply_to_a_caller_that_has_gone_reruns_nothing(Trial& trial) {
  std::atomic<bool> gone = false;
  Service service{trial, [&](const Message& request) {
                    hold(request, [&] { return gone.load(); });
                    return answer(request);
                  }};
  {
    const Caller caller = caller_for(trial);
    caller.request_async(trial.outgoing(message("orphan")));
    service.await_runs(1);
  }
  gone = true;
  service.await_settled(1);
  EXPECT_EQ(service.status().acked, 1U);
  EXPECT_EQ(ids_of(service.finish()), Ids{"orphan"});
}

void requests_are_answered_again_after_a_cut_link(Trial& trial) {
  if (!trial.target.cut_links) throw Skipped("the target cannot cut links");
  const Service service{trial, answer};
  const Caller caller = caller_for(trial);
  EXPECT_EQ(caller.request(trial.outgoing(message("before"))).body, "answer to before");

  trial.target.cut_links();
  int sent = 0;
  await("an answer after the cut", [&] {
    // Either of a request and its reply may go down a dead link.
    const std::string id = "after-" + std::to_string(++sent);
    try {
      EXPECT_EQ(caller.request(trial.outgoing(message(id)), 3s).body, "answer to " + id);
      return true;
    } catch (const NoReply&) {
      return false;
    } catch (const PublishRefused&) {
      return false;
    }
  });
}

void a_request_that_a_cut_catches_ends_by_its_deadline(Trial& trial) {
  if (!trial.target.cut_links) throw Skipped("the target cannot cut links");
  const Service service{trial, [](const Message& request) {
                          hold(request, [] { return false; });
                          return Outcome::release();
                        }};
  const Caller caller = caller_for(trial);
  const auto pending = caller.request_async(trial.outgoing(message("caught")), 3s);
  service.await_runs(1);
  trial.target.cut_links();

  const Instant cut = now();
  EXPECT_THROW(pending.get(), NoReply);
  EXPECT_LT(now() - cut, patience / 2);
}

// The first batch rejects one message and retries another, which then fills the second.
void a_batch_fills_and_each_of_its_messages_has_its_own_outcome(Trial& trial) {
  trial.ignore_partitions();
  const auto sent = messages("m", 9);
  trial.publish(sent);

  Journal<std::size_t> sizes;
  const auto run = [&](std::span<const Message* const> batch) {
    std::vector outcomes(batch.size(), Outcome::ack());
    if (sizes.size() == 0) {
      outcomes.at(1) = Outcome::reject("unwanted");
      outcomes.at(2) = Outcome::retry(trial.stored_delay());
    }
    sizes.add(batch.size());
    return outcomes;
  };
  Service service{trial, {{.batch = BatchDefinition{.batching = {5, patience}, .run = run}}}};
  service.await_settled(10);

  const auto runs = service.finish();
  EXPECT_EQ(sizes.entries(), (std::vector<std::size_t>{5, 5}));
  Ids expected = ids_of(sent);
  expected.insert(runs[2].message.id);
  EXPECT_EQ(ids_of(runs), expected);
  EXPECT_EQ(trial.await_dead_letters(1).front().message.id, runs[1].message.id);
  trial.await_empty();
}

}  // namespace

std::vector<Case> handler_cases() {
  return {
      FERRY_CASE(a_request_ends_with_its_own_answer_its_failure_or_its_deadline),
      FERRY_CASE(a_reply_to_a_caller_that_has_gone_reruns_nothing),
      FERRY_CASE(requests_are_answered_again_after_a_cut_link),
      FERRY_CASE(a_request_that_a_cut_catches_ends_by_its_deadline),
      FERRY_CASE(a_batch_fills_and_each_of_its_messages_has_its_own_outcome),
  };
}

}  // namespace ferry::conformance
