// A message that fails for good is kept, with the reason.

#include <gtest/gtest.h>

#include <ferry/dead_letter_queue.hpp>

#include "conformance/cases.hpp"
#include "conformance/service.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

Outcome reject(const Message& /*message*/) {
  return Outcome::reject("unwanted");
}

Outcome fail_as_typed(const Message& message) {
  if (message.type() == "non-retryable") throw NonRetryable("card declined");
  if (message.type() == "validation") throw ValidationError({Issue{"total", "is negative"}});
  throw std::runtime_error("gateway down");
}

void dead_letters_say_why_and_where(Trial& trial) {
  struct Expected {
    std::string reason;
    std::string error;
    int attempts;
  };
  const std::vector<Expected> failures{{"max-attempts", "gateway down", 3},
                                       {"no-handler", "", 1},
                                       {"non-retryable", "card declined", 1},
                                       {"validation", "is negative", 1}};
  for (const Expected& failure : failures) {
    Envelope envelope = message(failure.reason);
    envelope.type = failure.reason;
    trial.publish(envelope);
  }
  Service service{
      trial, {{.types = {"max-attempts", "non-retryable", "validation"}, .run = fail_as_typed}}};
  service.await_settled(5);

  const auto letters = trial.await_dead_letters(failures.size());
  ASSERT_EQ(letters.size(), failures.size());
  for (std::size_t n = 0; n < letters.size(); ++n) {
    const DeadLetter& letter = letters[n];
    SCOPED_TRACE(failures[n].reason);
    EXPECT_EQ(letter.reason, failures[n].reason);
    EXPECT_NE(letter.error.find(failures[n].error), std::string::npos) << letter.error;
    EXPECT_EQ(letter.attempts, failures[n].attempts);
    EXPECT_EQ(letter.queue, trial.queue);
    EXPECT_TRUE(letter.failed_at);
    EXPECT_EQ(letter.message.type, failures[n].reason);
    EXPECT_EQ(letter.message.body, message(failures[n].reason).body);
    EXPECT_EQ(letter.message.headers.get("x-ferry-attempt").value_or("1"), "1");
  }
  EXPECT_EQ(service.finish().size(), 5U);
  trial.await_empty();
}

void a_huge_or_binary_error_text_still_makes_a_dead_letter(Trial& trial) {
  trial.publish({message("binary"), message("huge"), message("silent")});
  const Service service{trial, [](const Message& message) {
                          if (message.id() == "silent") return Outcome::reject();
                          if (message.id() == "binary") return Outcome::reject("oops\r\n\0\xff "s);
                          return Outcome::reject("oops" + std::string(1'000'000, '!'));
                        }};
  service.await_settled(3);

  const auto letters = trial.await_dead_letters(3);
  EXPECT_TRUE(letters[0].error.starts_with("oops"));
  EXPECT_TRUE(letters[1].error.starts_with("oops!"));
  EXPECT_LT(letters[1].error.size(), 65'536U);
}

void dead_letters_go_to_a_chosen_queue_that_can_be_consumed(Trial& trial) {
  Trial reader{trial.target};
  reader.consumer.dead_letters = DeadLetters::off();
  trial.consumer.dead_letters = DeadLetters::to(reader.queue);
  trial.publish(message("failed"));
  Service service{trial, [](const Message&) { return Outcome::retry(); }};
  service.await_settled(3);
  EXPECT_EQ(service.status().dead_letter_queue, reader.queue);
  EXPECT_EQ(trial.await_dead_letters(1).front().message.id, "failed");

  // Browsing shows up in a broker's own counter.
  const Run run = Service{reader}.await_runs(1).front();
  EXPECT_EQ(run.message.id, "failed");
  EXPECT_TRUE(run.attempt == 1 || reader.can.counts_attempts) << "attempt " << run.attempt;
}

void with_dead_letters_off_a_failed_message_is_dropped(Trial& trial) {
  trial.consumer.dead_letters = DeadLetters::off();
  trial.publish(message("dropped"));
  Service service{trial, reject};
  service.await_settled(1);
  EXPECT_EQ(service.status().dead_letter_queue, "");

  watch_for_a_moment();
  EXPECT_EQ(ids_of(service.finish()), Ids{"dropped"});
  trial.await_empty();
}

void a_failing_dead_letter_queue_loses_nothing_and_makes_no_hot_loop(Trial& trial) {
  if (!trial.target.break_queue || !trial.target.mend_queue) {
    throw Skipped("the target cannot break a queue");
  }
  Service service{trial, reject};
  const std::string dead_letter_queue = service.status().dead_letter_queue;
  trial.target.break_queue(dead_letter_queue);
  trial.publish(message("kept"));
  const auto runs = service.await_runs(3);
  EXPECT_GE(waited(runs[0].began, runs[2].began), 2 * trial.options.requeue_delay.count());

  // Mending may delete the queue, and RabbitMQ confirms what is on its way to one that is deleted.
  service.consumer().pause();
  await("the last copy to be refused", [&] { return service.status().in_flight == 0; });
  trial.target.mend_queue(dead_letter_queue);
  service.consumer().resume();
  EXPECT_EQ(trial.await_dead_letters(1).front().message.body, message("kept").body);
  service.await_settled(3);
  service.finish();
  trial.await_empty();
}

void browsing_destroys_no_dead_letter(Trial& trial) {
  const auto sent = messages("m", 12);
  trial.publish(sent);
  Service{trial, reject}.await_settled(sent.size());
  trial.await_dead_letters(sent.size());

  // More often than the 20 deliveries after which some brokers drop a message by default.
  for (int look = 0; look < 22; ++look) {
    int shown = 0;
    const auto stop_at_once = [&](const DeadLetter&) {
      ++shown;
      return false;
    };
    trial.connection().dead_letters(trial.queue, trial.consumer).browse(stop_at_once);
    ASSERT_LE(shown, 1) << "browsing went on after the visitor had returned false";
  }

  Ids kept;
  for (const DeadLetter& letter : trial.await_dead_letters(sent.size())) {
    kept.insert(letter.message.id);
  }
  EXPECT_EQ(kept, ids_of(sent));
}

}  // namespace

std::vector<Case> dead_letter_cases() {
  return {
      FERRY_CASE(dead_letters_say_why_and_where),
      FERRY_CASE(a_huge_or_binary_error_text_still_makes_a_dead_letter),
      FERRY_CASE(dead_letters_go_to_a_chosen_queue_that_can_be_consumed),
      FERRY_CASE(with_dead_letters_off_a_failed_message_is_dropped),
      FERRY_CASE(a_failing_dead_letter_queue_loses_nothing_and_makes_no_hot_loop),
      FERRY_CASE(browsing_destroys_no_dead_letter),
  };
}

}  // namespace ferry::conformance
