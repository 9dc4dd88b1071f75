#include <atomic>
#include <future>
#include <optional>
#include <thread>

#include "rig/eventually.hpp"
#include "typed/pipeline.hpp"

namespace shop {

struct Ask {
  int quantity = 0;
};
BOOST_DESCRIBE_STRUCT(Ask, (), (quantity))

struct Quote {
  int cents = 0;
};
BOOST_DESCRIBE_STRUCT(Quote, (), (cents))

void validate(const Quote& quote, ferry::Issues& issues) {
  if (quote.cents < 0) issues.add("cents", "must not be negative");
}

namespace {

using ferry::Message;
using ferry::on;
using ferry::RequestFailed;
using ferry::rig::eventually;
using ferry::testing::Operation;

constexpr auto quotes = ferry::queue<"quotes">(ferry::request<"quote", Ask, Quote>);

class Requests : public Pipeline {
 protected:
  ~Requests() override {
    go_on = true;
    app.drain().wait();
  }

  void serve(const auto& function, ferry::ConsumerOptions options = {}) {
    if (!options.retry) options.retry = ferry::Retry{.attempts = 2, .delay = 0s};
    app.consume(quotes, std::move(options), on<"quote">(function));
    app.start();
  }

  static Quote price(const Ask& ask) { return {ask.quantity * 100}; }

  auto price_when_told() {
    return [this](const Ask& ask) {
      note("asked");
      EXPECT_TRUE(eventually([this] { return go_on.load(); }));
      return price(ask);
    };
  }

  static auto fails_with(const std::string& reason, const std::string& text) {
    return Throws<RequestFailed>(AllOf(Property(&RequestFailed::reason, reason),
                                       Property(&RequestFailed::what, HasSubstr(text))));
  }

  std::atomic<bool> go_on = false;
  ferry::Connection connection = ferry::connect(harness.broker(), quiet);
  ferry::Requester<decltype(quotes)> pricing = ferry::Caller(connection).requester(quotes);
};

TEST_F(Requests, FromManyThreadsEachGetTheirOwnReply) {
  serve(price, {.concurrency = 4});
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (int n = 100 * caller; n < 100 * caller + 50; ++n) {
        EXPECT_EQ(pricing.request(Ask{n}, {.id = "the same id"}).cents, 100 * n);
      }
    });
  }
}

TEST_F(Requests, AreRetriedWithNoWordToTheCallerUntilTheyFailForGood) {
  serve([](const Ask& ask, const Message& message) {
    if (ask.quantity == 404) throw ferry::StatusError(404, "no such item");
    if (message.attempt() <= ask.quantity) throw std::runtime_error("down");
    return price(ask);
  });

  EXPECT_EQ(pricing.request(Ask{1}).cents, 100);
  EXPECT_THAT([&] { pricing.request(Ask{2}); }, fails_with("max-attempts", "down"));
  EXPECT_THAT([&] { pricing.request(Ask{404}); },
              Throws<RequestFailed>(Property(&RequestFailed::status, Optional(404))));
  harness.idle();
  EXPECT_EQ(harness.dead_letters("quotes").size(), 2U);
}

TEST_F(Requests, ThatNoHandlerCanAnswerFailAtOnce) {
  serve(price);
  const ferry::Caller caller(connection);
  const auto raw = [&](const char* type, const char* body) {
    return [=] { caller.request({.queue = "quotes", .message = {.type = type, .body = body}}); };
  };

  EXPECT_THAT(raw("other", "{}"), fails_with("no-handler", "other"));
  EXPECT_THAT(raw("quote", "{"), fails_with("decode", ""));
  EXPECT_THAT([&] { pricing.request(Ask{-1}); }, fails_with("validation", "cents"));
}

TEST_F(Requests, ThatAreAckedWithNoReplySaySo) {
  serve([] { return ferry::Outcome::ack(); });
  EXPECT_THAT([&] { pricing.request(Ask{}); }, fails_with("no-answer", "without a reply"));
}

TEST_F(Requests, AreNotAnsweredWithWorkThatFailedToCommit) {
  struct Transaction {
    static void finish(const ferry::DeliveryResult& /*result*/) {
      throw ferry::NonRetryable("conflict");
    }
  };
  app.consume(quotes, ferry::per_message([] { return Transaction{}; }),
              on<"quote">([](const Ask& ask, Transaction&) { return price(ask); }));
  app.start();

  EXPECT_THAT([&] { pricing.request(Ask{}); }, fails_with("non-retryable", "conflict"));
}

TEST_F(Requests, EndByTheirDeadlineAndTheirLateRepliesAreDropped) {
  serve(price_when_told());
  const auto late = pricing.request_async(Ask{1}, {.timeout = 20ms, .id = "r-1"});
  std::promise<void> called_back;
  late.then([&] { called_back.set_value(); });
  ASSERT_EQ(called_back.get_future().wait_for(30s), std::future_status::ready);

  go_on = true;
  EXPECT_EQ(pricing.request(Ask{2}, {.id = "r-1"}).cents, 200);
  EXPECT_THAT([&] { late.get(); }, Throws<ferry::NoReply>(Property(&ferry::NoReply::id, "r-1")));
}

TEST_F(Requests, WhoseReplyCannotBeSentAreAckedAndNotRunAgain) {
  serve(price_when_told());
  const auto pending = pricing.request_async(Ask{1});
  harness.fail(Operation::publish);
  go_on = true;
  harness.idle();

  EXPECT_EQ(notes(), Lines{"asked"});
  EXPECT_EQ(app.status().at(0).acked, 1U);
  EXPECT_FALSE(pending.ready());
}

TEST_F(Requests, ThatAreRefusedFailButThoseOfUnknownOutcomeGoOnWaiting) {
  serve(price);
  harness.fail(Operation::publish, {.queue = "quotes"});
  EXPECT_THROW(pricing.request(Ask{1}), ferry::PublishRefused);
  harness.fail(Operation::publish, {.queue = "quotes", .outcome_unknown = true});
  EXPECT_EQ(pricing.request(Ask{2}).cents, 200);
}

TEST_F(Requests, FromAPlainClientAreAnsweredButOtherMessagesWithAnAddressAreNot) {
  app.consume<"orders">(on([] { throw ferry::NonRetryable("no"); }));
  serve(price);
  harness.send(
      "quotes",
      {.type = "quote", .body = R"({"quantity":3})", .correlation_id = "c-1", .reply_to = "back"});
  send({.reply_to = "back"});
  harness.idle();

  ASSERT_EQ(harness.pending("back").size(), 1U);
  EXPECT_EQ(harness.pending("back")[0].body, R"({"cents":300})");
  EXPECT_EQ(harness.pending("back")[0].correlation_id, "c-1");
}

TEST_F(Requests, CanUseADeclaredReplyQueueThatNoHookOrBindingOfTheUsersTouches) {
  ferry::Options options = quiet;
  options.bindings.destinations["answers"] = "elsewhere";
  options.hooks.around_delivery.emplace_back([](const Message& message) {
    if (message.queue() != "quotes") throw std::runtime_error("not a request");
    return nullptr;
  });
  ferry::App both{harness.broker(), options};
  both.consume(quotes, on<"quote">(price));
  both.start();

  const ferry::Caller caller(both.connection(), {.reply_queue = "answers"});
  EXPECT_EQ(caller.requester(quotes).request(Ask{4}).cents, 400);
  EXPECT_EQ(harness.published("answers").size(), 1U);
}

TEST_F(Requests, ThatAHandlerMakesAreStillAnsweredDuringItsAppsDrain) {
  serve(price_when_told());
  ferry::App client{harness.broker(), quiet};
  const auto own = ferry::Caller(client.connection()).requester(quotes);
  client.consume<"orders">(on([&] { note(std::to_string(own.request(Ask{5}).cents)); }));
  client.start();
  send("", "");
  ASSERT_TRUE(eventually([&] { return notes().size() == 1; }));

  const auto drained = client.drain();
  go_on = true;
  EXPECT_TRUE(drained.get().clean());
  EXPECT_EQ(notes(), (Lines{"asked", "500"}));
  EXPECT_THROW(own.request(Ask{}), ferry::PublishRefused);
}

TEST_F(Requests, ThatAHandlerLosesUnnoticedFailItsAttempt) {
  harness.fail(Operation::publish, {.queue = "quotes", .times = 2});
  app.consume<"orders">(on([this](const Message& message) {
    const auto pending = pricing.request_async(Ask{1});
    if (message.attempt() == 2) {
      EXPECT_THROW(pending.get(), ferry::PublishRefused);
    }
  }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(app.status().at(0).retried, 1U);
  EXPECT_EQ(app.status().at(0).acked, 1U);
}

TEST_F(Requests, OfATypeThatTheContractLacksGetTheDefaultHandlersReply) {
  app.consume(quotes, on<"quote">(price), on([] { return std::string("what?"); }));
  app.start();
  EXPECT_EQ(ferry::Caller(connection).request({.queue = "quotes"}).body, "what?");
}

TEST_F(Requests, ThatStillWaitEndWithTheirCallerOrItsApp) {
  const auto closed = ThrowsMessage<ferry::NoReply>(HasSubstr("closed"));
  const auto orphan = ferry::Caller(connection).requester(quotes).request_async(Ask{});
  EXPECT_THAT([&] { orphan.get(); }, closed);

  const auto own = ferry::Caller(app.connection()).requester(quotes);
  const auto pending = own.request_async(Ask{});
  app.drain().wait();
  EXPECT_THAT([&] { pending.get(); }, closed);
}

TEST_F(Requests, MayLoseTheirLastCallerInACallback) {
  serve(price_when_told());
  auto own = std::make_shared<ferry::Requester<decltype(quotes)>>(
      ferry::Caller(connection).requester(quotes));
  const auto gone = std::make_shared<std::atomic<bool>>();
  const auto pending = own->request_async(Ask{1});
  pending.then([own = std::move(own), gone]() mutable {
    own.reset();
    *gone = true;
  });
  go_on = true;

  EXPECT_TRUE(eventually([&] { return gone->load(); }));
  EXPECT_EQ(pending.get().cents, 100);
}

TEST_F(Requests, AreBoundedAndSurviveAFailureToSubscribe) {
  ferry::Options options = quiet;
  options.max_pending_publishes = 2;
  const auto few = ferry::Caller(ferry::connect(harness.broker(), options)).requester(quotes);
  harness.fail(Operation::subscribe);
  EXPECT_THROW(few.request_async(Ask{}), ferry::BrokerError);
  EXPECT_THROW(few.request_async(Ask{}, {.timeout = 0s}), ferry::ConfigError);

  few.request_async(Ask{});
  few.request_async(Ask{});
  EXPECT_THAT([&] { few.request_async(Ask{}); },
              ThrowsMessage<ferry::PublishRefused>(HasSubstr("await replies")));
}

}  // namespace
}  // namespace shop
