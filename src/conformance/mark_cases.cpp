// Crash marks: what a driver remembers of a message for whoever gets it after a crash.

#include <future>
#include <map>

#include <gtest/gtest.h>

#include "conformance/cases.hpp"
#include "conformance/probe.hpp"

namespace ferry::conformance {
namespace {

/// A consumer that holds two messages, which it knows by their keys.
class Holder {
 public:
  explicit Holder(Trial& trial) : probe_(trial) {
    while (held_.size() < 2) {
      const Delivery delivery = probe_.next();
      held_[delivery.message->key.value_or("")] = delivery;
      renew();
    }
  }

  /// Returns how many marks the message had before.
  int mark(const std::string& key) { return step(key, Action::mark).marks; }
  void unmark(const std::string& key) { step(key, Action::unmark); }

  void ack_all_and_require_nothing_left() {
    EXPECT_EQ(probe_.unread(), 0U) << "a message came again while it was held";
    for (; !held_.empty(); held_.erase(held_.begin())) step(held_.begin()->first, Action::ack);
    probe_.require_nothing_left();
  }

 private:
  StepResult step(const std::string& key, Action action) {
    renew();
    StepResult result = probe_.result_of(probe_.begin(held_.at(key), action));
    EXPECT_EQ(result.status, StepStatus::done) << result.error;
    return result;
  }

  void renew() {
    if (probe_.subscription().info().lease == Duration::zero()) return;
    std::vector<Token> tokens;
    tokens.reserve(held_.size());
    for (const auto& [key, delivery] : held_) tokens.push_back(delivery.token);
    probe_.subscription().extend(tokens);
  }

  Probe probe_;
  std::map<std::string, Delivery> held_;
};

void prepare(Trial& trial) {
  if (!trial.can.crash_marks) throw Skipped("the driver does not declare crash_marks");
  trial.use_short_lease();
  trial.ignore_partitions();
}

std::vector<Envelope> pair() {
  return {message("culprit"), message("neighbour")};
}

/// The queue holds the `pair`.
void check_marks(Trial& trial) {
  {
    Holder crashing{trial};
    EXPECT_EQ(crashing.mark("neighbour"), 0);
    crashing.unmark("neighbour");
    EXPECT_EQ(crashing.mark("culprit"), 0);
    EXPECT_EQ(crashing.mark("culprit"), 1);
  }
  Holder next{trial};
  EXPECT_EQ(next.mark("neighbour"), 0);
  next.unmark("neighbour");
  EXPECT_EQ(next.mark("culprit"), 2);
  next.unmark("culprit");
  EXPECT_EQ(next.mark("culprit"), 0);
  next.unmark("culprit");
  next.ack_all_and_require_nothing_left();
}

void crash_marks_count_up_and_outlast_their_consumer(Trial& trial) {
  prepare(trial);
  trial.publish(pair());
  check_marks(trial);
}

void crash_marks_need_no_message_id(Trial& trial) {
  prepare(trial);
  trial.connection();  // declares the queue
  std::vector<Outgoing> batch;
  for (Envelope& envelope : pair()) {
    envelope.id.clear();
    batch.push_back(trial.outgoing(envelope));
  }

  // Not through the engine, which would give them ids.
  std::promise<std::vector<PublishResult>> answer;
  const auto driver = trial.connect_driver();
  driver->publish(std::move(batch), now() + patience, [&](std::vector<PublishResult> results) {
    answer.set_value(std::move(results));
  });
  const auto results = answer.get_future().get();
  driver->close(now() + patience);
  for (const PublishResult& result : results) {
    ASSERT_EQ(result.status, PublishStatus::confirmed) << result.error;
  }
  check_marks(trial);
}

void crash_marks_belong_to_one_group(Trial& trial) {
  Trial billing = trial.group("billing");
  Trial audit = trial.group("audit");
  prepare(billing);
  prepare(audit);
  audit.connection();
  billing.publish(pair());

  EXPECT_EQ(Holder{billing}.mark("culprit"), 0);
  {
    Holder other_group{audit};
    EXPECT_EQ(other_group.mark("culprit"), 0);
    other_group.unmark("culprit");
  }
  EXPECT_EQ(Holder{billing}.mark("culprit"), 1);
}

}  // namespace

std::vector<Case> mark_cases() {
  return {
      FERRY_CASE(crash_marks_count_up_and_outlast_their_consumer),
      FERRY_CASE(crash_marks_need_no_message_id),
      FERRY_CASE(crash_marks_belong_to_one_group),
  };
}

}  // namespace ferry::conformance
