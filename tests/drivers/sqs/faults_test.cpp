// An SQS that is slow, busy or broken, played by a server that stands before the emulator.

#include <atomic>

#include <ferry/metrics.hpp>

#include "drivers/sqs/fixture.hpp"

namespace ferry::sqs::test {
namespace {

using conformance::Journal;
using conformance::waited;
using ::testing::ElementsAre;

constexpr const char* sends = "SendMessageBatch";
constexpr const char* receives = "ReceiveMessage";
constexpr const char* deletes = "DeleteMessageBatch";
constexpr const char* visibility = "ChangeMessageVisibilityBatch";

using Answer = std::optional<Response>;

Response error(int status, const std::string& code) {
  return {status, Json{{"__type", "com.amazonaws.sqs#" + code}, {"message", "planned"}}.dump()};
}

/// Gives one action's requests to a script, and passes the others on. It points `options` at
/// itself. Declare it after whatever the script uses, and before the trial.
class Front {
 public:
  /// Gets the request, and how many came before it.
  using Script = std::function<Answer(Json request, int earlier)>;

  Front(Options& options, std::string action, Script script)
      : action_(std::move(action)), script_(std::move(script)) {
    options.endpoint = server_.url();
  }

  [[nodiscard]] std::vector<Json> seen() const { return seen_.entries(); }
  [[nodiscard]] std::vector<Request> all_requests() const { return server_.requests(); }

 private:
  Answer answer(const Request& request) {
    const auto target = request.header("x-amz-target");
    const auto action = target.substr(target.find('.') + 1);
    const auto json = Json::parse(request.body);
    if (action != action_) return sqs_.try_call(action, json);
    seen_.add(json);
    return script_(json, count_++);
  }

  Emulator sqs_;
  std::string action_;
  Script script_;
  Journal<Json> seen_;
  std::atomic<int> count_ = 0;
  HttpServer server_{[this](const Request& request) { return answer(request); }};
};

class SqsFaults : public SqsTest {
 protected:
  /// Carries out a batch but for the entries that `code_for` gives an error's code.
  Response fail_entries(const std::string& action, Json request,
                        const std::function<std::string(const Json&)>& code_for) const {
    auto failed = Json::array();
    for (const auto& entry : std::exchange(request["Entries"], Json::array())) {
      const auto code = code_for(entry);
      if (code.empty()) {
        request["Entries"].push_back(entry);
      } else {
        failed.push_back(
            {{"Id", entry["Id"]}, {"Code", code}, {"SenderFault", code != "InternalError"}});
      }
    }
    auto answer =
        request["Entries"].empty() ? Json() : Json::parse(sqs.try_call(action, request).body);
    answer["Failed"] = failed;
    return {200, answer.dump()};
  }

  /// Entries 3 and 7 of the first batch fail: the first in passing, and the second with `code`.
  [[nodiscard]] Front::Script fail_two(const std::string& action, const std::string& code) const {
    return [=, this](const Json& request, int earlier) {
      return fail_entries(action, request, [&](const Json& entry) -> std::string {
        if (earlier == 0 && entry["Id"] == "3") return "InternalError";
        return earlier == 0 && entry["Id"] == "7" ? code : "";
      });
    };
  }

  static void expect_only_entry_3_repeated(const Front& front, const char* field) {
    const auto seen = front.seen();
    ASSERT_EQ(seen.size(), 2U);
    EXPECT_EQ(seen[0]["Entries"].size(), 10U);
    ASSERT_EQ(seen[1]["Entries"].size(), 1U);
    EXPECT_EQ(seen[1]["Entries"][0][field], seen[0]["Entries"][3][field]);
  }

  static std::vector<Outgoing> batch_for(const Trial& trial, int size) {
    std::vector<Outgoing> batch;
    for (const auto& envelope : messages("m", size)) batch.push_back({trial.queue, envelope});
    return batch;
  }

  static std::vector<Token> take(Probe& probe, std::size_t count) {
    std::vector<Token> tokens;
    while (tokens.size() < count) tokens.push_back(probe.next().token);
    return tokens;
  }
};

TEST_F(SqsFaults, PollingOutlastsSilenceAndServerErrorsAndHealthShowsTheGap) {
  std::atomic<bool> mended = false;
  Journal<Deadline> failures;
  const Front front(options, receives, [&](const Json& request, int earlier) -> Answer {
    if (earlier == 0) return std::nullopt;
    if (mended) return sqs.try_call(receives, request);
    failures.add(now());
    return earlier == 1 ? Response{200, "<html>"} : error(503, "ServiceUnavailable");
  });
  options.request_timeout = 2s;
  auto trial = new_trial();
  trial.publish(message("waiting"));
  Service service{trial};

  await("three failures", [&] { return failures.size() >= 3; });
  EXPECT_EQ(service.status().state, ConsumerState::connecting);
  EXPECT_THAT(service.status().cause, HasSubstr("timed out"));
  EXPECT_GE(waited(failures.entries()[0], failures.entries()[2]), 300);

  mended = true;
  service.await_runs(1);
  EXPECT_EQ(service.status().state, ConsumerState::running);
}

TEST_F(SqsFaults, ThrottlingThatLastsShowsInHealth) {
  const Front front(options, receives, [](const Json&, int) { return error(400, "Throttling"); });
  options.request_timeout = 2s;
  auto trial = new_trial();
  const Service service{trial};
  await("the cause",
        [&] { return service.status().cause.find("Throttling") != std::string::npos; });
  EXPECT_FALSE(service.status().healthy());
  EXPECT_GT(front.seen().size(), 2U);
}

TEST_F(SqsFaults, AConsumerThatIsNotReceivingStillNoticesAnOutageAndItsEnd) {
  std::atomic<bool> broken = false;
  const Front front(options, "GetQueueAttributes", [&](const Json& request, int /*earlier*/) {
    return broken ? error(503, "ServiceUnavailable") : sqs.try_call("GetQueueAttributes", request);
  });
  options.wait_time = 1s;
  auto trial = new_trial();
  const Probe probe{trial, false};
  await("the link", [&] { return probe.up(); });
  broken = true;
  await("the outage", [&] { return !probe.up(); });
  broken = false;
  await("its end", [&] { return probe.up(); });
}

TEST_F(SqsFaults, OnlyTheFailedEntriesOfASendAreRepeatedOrReported) {
  const Front front(options, sends, fail_two(sends, "InvalidMessageContents"));
  auto trial = new_trial();
  const Metrics metrics;
  trial.options.hooks = metrics.hooks();
  const auto results = trial.try_publish(batch_for(trial, 10));
  for (std::size_t n = 0; n < 10; ++n) {
    EXPECT_EQ(results.at(n).status, n == 7 ? PublishStatus::refused : PublishStatus::confirmed);
  }
  EXPECT_THAT(results.at(7).error, HasSubstr("InvalidMessageContents"));
  expect_only_entry_3_repeated(front, "MessageBody");
  EXPECT_EQ(trial.connection().count(trial.queue).ready, 9U);
  const auto series = "ferry_publishes_total{queue=\"" + trial.queue + "\",outcome=";
  EXPECT_THAT(metrics.text(), HasSubstr(series + "\"confirmed\"} 9\n"));
  EXPECT_THAT(metrics.text(), HasSubstr(series + "\"refused\"} 1\n"));
}

TEST_F(SqsFaults, OnlyTheFailedEntriesOfADeleteAreRepeatedOrCounted) {
  std::atomic<int> entries = 0;
  const Front front(options, deletes, [&](const Json& request, int /*earlier*/) {
    return fail_entries(deletes, request, [&](const Json& /*entry*/) {
      const int number = entries++;
      if (number == 3) return "InternalError";
      return number == 7 ? "ReceiptHandleIsInvalid" : "";
    });
  });
  auto trial = new_trial();
  trial.publish(messages("m", 10));
  Service service{trial};
  service.await_settled(10);

  EXPECT_EQ(entries, 11);
  EXPECT_EQ(service.status().acked, 9U);
  EXPECT_EQ(service.status().lost_settlements, 1U);
  EXPECT_EQ(trial.connection().count(trial.queue).in_flight, 1U);
}

TEST_F(SqsFaults, OnlyTheFailedEntriesOfARenewalAreRepeatedOrLost) {
  const Front front(options, visibility, fail_two(visibility, "MessageNotInflight"));
  auto trial = new_trial();
  trial.publish(messages("m", 10));
  Probe probe{trial};
  const auto tokens = take(probe, 10);
  probe.subscription().extend(tokens);
  await("the second request", [&] { return front.seen().size() > 1; });

  for (std::size_t n = 0; n < 10; ++n) {
    EXPECT_EQ(probe.settle({.token = tokens[n]}, Action::ack),
              n == 7 ? StepStatus::stale : StepStatus::done);
  }
  expect_only_entry_3_repeated(front, "ReceiptHandle");
}

TEST_F(SqsFaults, MetricsCountOnlyTheLeaseThatARenewalLost) {
  std::atomic<int> entries = 0;
  const Front front(options, visibility, [&](const Json& request, int /*earlier*/) {
    return fail_entries(visibility, request, [&](const Json& /*entry*/) {
      const int number = entries++;
      if (number == 3) return "InternalError";
      return number == 7 ? "MessageNotInflight" : "";
    });
  });
  options.visibility_timeout = 9s;
  auto trial = new_trial();
  trial.publish(messages("m", 10));
  const Metrics metrics;
  trial.options.hooks = metrics.hooks();
  const auto outlast_a_renewal = [&](const Message& message) {
    conformance::hold(message, [&] { return entries > 10; });
    return Outcome::ack();
  };
  App app{driver(options), trial.options};
  const auto consumer = app.consume({.queue = trial.queue,
                                     .options = {.concurrency = 10},
                                     .handlers = {{.run = outlast_a_renewal}}});
  app.start();

  await("every settlement", [&] {
    const auto status = consumer.status();
    return status.acked + status.lost_settlements == 10;
  });
  EXPECT_EQ(consumer.status().acked, 9U);
  EXPECT_THAT(metrics.text(app),
              HasSubstr("ferry_lost_settlements_total{consumer=\"" + trial.queue + "\"} 1\n"));
}

TEST_F(SqsFaults, ARenewalNeverLandsAfterASettlement) {
  std::atomic<bool> go_on = false;
  Journal<int> applied;
  const Front front(options, visibility, [&](const Json& request, int earlier) {
    if (earlier == 0) conformance::holds_within(patience, [&] { return go_on.load(); });
    applied.add(request["Entries"][0]["VisibilityTimeout"]);
    return sqs.try_call(visibility, request);
  });
  auto trial = new_trial(".fifo");
  trial.publish(message("put-off"));
  Probe probe{trial};
  const auto delivery = probe.next();
  probe.subscription().extend({&delivery.token, 1});
  await("the renewal", [&] { return !front.seen().empty(); });
  probe.begin(delivery, Action::postpone, 10min);
  probe.subscription().extend({&delivery.token, 1});
  conformance::watch_for_a_moment();

  go_on = true;
  await("the settlement", [&] { return applied.size() > 1; });
  probe.subscription().extend({&delivery.token, 1});
  probe.close();
  EXPECT_THAT(applied.entries(), ElementsAre(30, 600));
}

TEST_F(SqsFaults, AnUnansweredRenewalThatLandsLateDoesNotEndAPostponement) {
  const Front front(options, visibility, [&](const Json& request, int earlier) -> Answer {
    return earlier == 0 ? error(504, "GatewayTimeout") : sqs.try_call(visibility, request);
  });
  options.visibility_timeout = 4s;
  auto trial = new_trial(".fifo");
  trial.publish(message("put-off"));
  Probe probe{trial};
  const auto delivery = probe.next();
  probe.subscription().extend({&delivery.token, 1});
  await("the renewal", [&] { return !front.seen().empty(); });
  ASSERT_EQ(probe.settle(delivery, Action::postpone, 10min), StepStatus::done);

  ASSERT_EQ(sqs.try_call(visibility, front.seen().front()).status, 200);
  EXPECT_FALSE(conformance::holds_within(6s, [&] { return probe.unread() > 0; }));
  EXPECT_GT(front.seen().back()["Entries"][0]["VisibilityTimeout"], 500);
}

TEST_F(SqsFaults, APassTellsLatecomersByTheClockOfSqs) {
  const Front front(options, "GetQueueAttributes", [&](const Json& request, int /*earlier*/) {
    auto response = sqs.try_call("GetQueueAttributes", request);
    response.headers = "Date: Mon, 01 Jan 2001 00:00:00 GMT\r\n";
    return response;
  });
  auto trial = new_trial();
  trial.publish(message("sent-after-that"));
  EXPECT_TRUE(trial.connect_driver()->scan(trial.queue, patience)->next(10).empty());
  EXPECT_EQ(trial.connection().count(trial.queue).ready, 1U);
}

TEST_F(SqsFaults, APassWhoseRenewalsFailShowsNothingTwiceAndARefusedRemovalThrows) {
  const Front front(options, visibility, [](const Json&, int) { return error(403, "Denied"); });
  options.scan_visibility = 2s;
  auto trial = new_trial();
  trial.publish(messages("m", 3));
  const auto looker = trial.connect_driver();
  const auto cursor = looker->scan(trial.queue, patience);
  ASSERT_EQ(cursor->next(2).size(), 2U);
  trial.await_ready(3);
  ASSERT_EQ(cursor->next(10).size(), 1U);

  sqs.call("DeleteQueue", trial.queue);
  EXPECT_THROW(cursor->remove(std::vector<std::size_t>{0}), BrokerError);
}

TEST_F(SqsFaults, APassSaysThatItIsPartialIfALostAnswerHidSomeLetters) {
  const Front front(options, receives, [&](const Json& request, int earlier) {
    const auto response = sqs.try_call(receives, request);
    return earlier == 0 ? error(500, "InternalError") : response;
  });
  auto trial = new_trial();
  trial.publish(messages("m", 12));
  const auto looker = trial.connect_driver();
  const auto cursor = looker->scan(trial.queue, patience);
  EXPECT_EQ(cursor->next(100).size(), 2U);
  EXPECT_TRUE(cursor->next(100).empty());
  EXPECT_FALSE(cursor->close());
}

TEST_F(SqsFaults, AThrottledCrashMarkIsRepeatedAndADeniedOneLeavesItsMessageHeld) {
  const Front front(options, "TagQueue", [](const Json& /*request*/, int earlier) {
    if (earlier == 0) return error(400, "RequestThrottled");
    return earlier == 1 ? Response{} : error(403, "AccessDenied");  // AWS's success has no body.
  });
  auto trial = new_trial();
  trial.publish(message("suspect"));
  Probe probe{trial};
  const auto delivery = probe.next();
  EXPECT_EQ(probe.settle(delivery, Action::mark), StepStatus::done);
  const auto denied = probe.result_of(probe.begin(delivery, Action::mark));
  EXPECT_EQ(denied.status, StepStatus::failed);
  EXPECT_THAT(denied.error, HasSubstr("TagQueue"));
  EXPECT_EQ(probe.settle(delivery, Action::ack), StepStatus::done);
}

TEST_F(SqsFaults, CrashMarksSweepTheirExpiredTagsAndStayWithinTheLimit) {
  auto trial = new_trial();
  trial.publish(messages("m", 2));
  Json owners;
  for (int number = 0; number < 49; ++number) owners["own-" + std::to_string(number)] = "1@1";
  sqs.call("TagQueue", trial.queue, {{"Tags", owners}});
  sqs.call("TagQueue", trial.queue, {{"Tags", {{"ferry-crash:long-gone", "1@1000"}}}});

  Probe probe{trial};
  const auto first = probe.next();
  EXPECT_EQ(probe.settle(first, Action::mark), StepStatus::done);
  EXPECT_THAT(probe.result_of(probe.begin(probe.next(), Action::mark)).error, HasSubstr("no room"));
  EXPECT_EQ(probe.settle(first, Action::unmark), StepStatus::done);
  EXPECT_EQ(sqs.call("ListQueueTags", trial.queue)["Tags"], owners);
}

TEST_F(SqsFaults, ThrottledSendsBackOffAndThenGoThrough) {
  Journal<Deadline> tries;
  const Front front(options, sends, [&](const Json& request, int earlier) {
    tries.add(now());
    return earlier < 3 ? error(400, "RequestThrottled") : sqs.try_call(sends, request);
  });
  auto trial = new_trial();
  trial.publish(messages("m", 50));
  EXPECT_EQ(tries.size(), 3U + 5U);
  EXPECT_GE(waited(tries.entries()[0], tries.entries()[3]), 50 + 100 + 200);
  EXPECT_EQ(trial.connection().count(trial.queue).ready, 50U);
}

TEST_F(SqsFaults, ASendIsUnknownOnlyIfSqsMayHaveActedOnIt) {
  const Front front(options, sends, [&](const Json& request, int /*earlier*/) -> Answer {
    if (request["Entries"][0]["MessageBody"] == "denied") return error(403, "AccessDenied");
    return std::nullopt;
  });
  auto trial = new_trial();
  trial.options.operation_timeout = 3s;
  EXPECT_THAT([&] { trial.publish({.body = "denied"}); },
              ThrowsMessage<PublishRefused>(HasSubstr("AccessDenied")));
  EXPECT_THROW(trial.publish({.body = "unanswered"}), PublishUnknown);
}

TEST_F(SqsFaults, AFifoSendWhoseAnswerIsLostIsStoredOnceAndInOrder) {
  const Front front(options, sends, [&](const Json& request, int earlier) {
    const auto response = sqs.try_call(sends, request);
    return earlier == 1 ? error(500, "InternalFailure") : response;
  });
  auto trial = new_trial(".fifo");
  auto sent = messages("m", 25);
  for (auto& envelope : sent) envelope.key = "one";
  trial.publish(sent);
  EXPECT_EQ(trial.connection().count(trial.queue).ready, sent.size());

  Probe probe{trial};
  for (const auto& envelope : sent) {
    const auto delivery = probe.next();
    EXPECT_EQ(delivery.message->id, envelope.id);
    probe.settle(delivery, Action::ack);
  }
}

TEST_F(SqsFaults, ExpiredCredentialsAreFetchedAgainAndTheSendRepeated) {
  std::atomic<bool> expired = false;
  std::atomic<bool> renewed = false;
  options.credentials = [&] {
    renewed = expired.load();
    return Credentials{"id", "secret", expired ? "new" : "old"};
  };
  const Front front(options, sends, [&](const Json& request, int /*earlier*/) {
    expired = true;
    const bool fresh = front.all_requests().back().header("x-amz-security-token") == "new";
    return fresh ? sqs.try_call(sends, request) : error(403, "ExpiredToken");
  });
  auto trial = new_trial();
  trial.publish(message("late"));
  EXPECT_TRUE(renewed);
}

TEST_F(SqsFaults, ARetryOfTwelveHoursIsDelayedAndThenHidden) {
  const Front front(options, sends, [&](Json request, int /*earlier*/) {
    request["Entries"][0].erase("DelaySeconds");  // Skips the first quarter of an hour.
    return sqs.try_call(sends, request);
  });
  auto trial = new_trial();
  trial.publish(message("patient"));
  Service service{trial, [](const Message&) { return Outcome::retry(12h); }};
  await("the copy to be hidden", [&] { return sqs.calls(trial.queue, visibility) > 0; });
  EXPECT_EQ(service.finish().size(), 1U);

  EXPECT_EQ(front.seen().at(1)["Entries"][0]["DelaySeconds"], 900);
  const auto requests = front.all_requests();
  const auto hide = std::ranges::find_if(requests, [](const Request& request) {
    return request.header("x-amz-target").ends_with(visibility);
  });
  EXPECT_GT(Json::parse(hide->body)["Entries"][0]["VisibilityTimeout"], 12 * 3600 - 120);
  EXPECT_EQ(trial.connection().count(trial.queue).in_flight, 1U);
}

TEST_F(SqsFaults, ReceivesOverlapWhileThereIsABacklog) {
  std::atomic<int> started = 0;
  std::atomic<bool> overlapped = false;
  const Front front(options, receives, [&](const Json& request, int earlier) {
    ++started;
    if (earlier == 1) overlapped = conformance::holds_within(5s, [&] { return started > 2; });
    return sqs.try_call(receives, request);
  });
  auto trial = new_trial();
  trial.consumer.prefetch = 30;
  trial.publish(messages("m", 30));
  Probe probe{trial};
  take(probe, 30);
  EXPECT_TRUE(overlapped);
}

TEST_F(SqsFaults, WhatALastReceiveBringsIsGivenBack) {
  std::atomic<bool> taken = false;
  const Front front(options, receives, [&](const Json& request, int /*earlier*/) {
    auto response = sqs.try_call(receives, request);
    taken = true;
    conformance::watch_for_a_moment();
    return response;
  });
  auto trial = new_trial();
  trial.publish(message("crossing"));
  Probe probe{trial};
  await("the receive", [&] { return taken.load(); });
  probe.subscription().set_fetching(false);
  probe.close();
  EXPECT_TRUE(conformance::holds_within(
      15s, [&] { return trial.connection().count(trial.queue).ready == 1U; }));
}

TEST_F(SqsFaults, ADrainEndsAtItsDeadlineThoughSqsIsSilent) {
  const Front front(options, deletes, [](const Json&, int) { return std::nullopt; });
  options.request_timeout = 10min;
  auto trial = new_trial();
  trial.publish(message("stuck"));
  App app{driver(options), trial.options};
  app.consume(
      {.queue = trial.queue, .handlers = {{.run = [](const Message&) { return Outcome::ack(); }}}});
  app.start();
  await("the delete", [&] { return !front.seen().empty(); });

  const auto drained = app.drain(300ms);
  ASSERT_EQ(drained.wait_for(patience), std::future_status::ready);
  EXPECT_EQ(drained.get().unsettled, 1U);
}

TEST_F(SqsFaults, ADrainReportsADeleteThatWasRefused) {
  const Front front(options, deletes, [](const Json&, int) { return error(403, "AccessDenied"); });
  auto trial = new_trial();
  trial.publish(message("undeleted"));
  const Service service{trial, [](const Message& message) {
                          conformance::hold(message, [] { return false; });
                          return Outcome::ack();
                        }};
  service.await_runs(1);
  EXPECT_EQ(service.consumer().stop().get().unsettled, 1U);
}

TEST(SqsConnect, SaysWhetherTheEndpointIsFailingOrIsNotSqs) {
  const auto connect_to = [](int status, Duration timeout) {
    const HttpServer server([&](const Request&) { return Response{status, "<html>"}; });
    driver(options_for(server.url()))->connect({}, now() + timeout);
  };
  EXPECT_THROW(connect_to(502, 1s), BrokerError);
  EXPECT_THAT([&] { connect_to(404, patience); }, ThrowsMessage<ConfigError>(HasSubstr("404")));
  EXPECT_THAT([&] { connect_to(200, patience); }, ThrowsMessage<ConfigError>(HasSubstr("not SQS")));
}

}  // namespace
}  // namespace ferry::sqs::test
