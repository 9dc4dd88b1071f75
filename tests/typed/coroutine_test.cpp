#include <atomic>
#include <future>
#include <set>
#include <thread>

#include <boost/asio/packaged_task.hpp>
#include <boost/asio/steady_timer.hpp>

#include <ferry/asio.hpp>
#include <ferry/drivers/memory.hpp>

#include "rig/eventually.hpp"
#include "typed/pipeline.hpp"

namespace shop {
namespace {

namespace asio = boost::asio;
using ferry::Message;
using ferry::on;
using ferry::Outcome;
using ferry::rig::eventually;
using Coroutines = Pipeline;

constexpr auto audit = ferry::queue<"audit">(ferry::event<"cancelled", Cancellation>);

asio::awaitable<void> yield() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
}

asio::awaitable<void> wait_for_ever() {
  asio::steady_timer timer(co_await asio::this_coro::executor, 24h);
  co_await timer.async_wait(asio::use_awaitable);
}

TEST_F(Coroutines, ParametersAndCapturesOutliveASuspension) {
  const std::string long_text(64, 'x');
  app.consume(
      orders,
      on<"order.placed", "order.amended">(
          [this, long_text](const Order& order, ferry::Header<"x-tenant"> tenant,
                            const Message& message) -> asio::awaitable<void> {
            co_await yield();
            note(order.id + " " + std::string(*tenant) + " " + message.id() + " " + long_text);
          }),
      on<"order.cancelled">([this](Cancellation gone) -> asio::awaitable<void> {
        co_await yield();
        note(std::move(gone.id));
      }));
  send({.id = "m-1", .type = "order.placed", .body = valid_order, .headers = {{"x-tenant", "a"}}});
  send("order.cancelled", ferry::encode(Cancellation{long_text}));
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"o-1 a m-1 " + long_text, long_text}));
  EXPECT_EQ(app.status().at(0).acked, 2U);
}

TEST_F(Coroutines, AnswerAndAwaitRequestsWithTheirScopeAndTraceIntact) {
  static constexpr auto names =
      ferry::queue<"names">(ferry::request<"name", Cancellation, std::string>);
  constexpr auto traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  struct Tenant {
    std::string name;
  };
  app.consume(names, ferry::per_message([](const Cancellation& gone) { return Tenant{gone.id}; }),
              on<"name">([](const Tenant& tenant) -> asio::awaitable<std::string> {
                co_await yield();
                co_return tenant.name + " in " + Message::current()->trace_id();
              }));
  const auto requester = ferry::Caller(app.connection()).requester(names);
  app.consume<"orders">(on([this, requester]() -> asio::awaitable<void> {
    co_await yield();
    const auto pending = requester.request_async(Cancellation{"acme"});
    note(co_await ferry::answer(pending));
  }));
  send({.headers = {{"traceparent", traceparent}}});
  run_until_idle();

  EXPECT_EQ(notes(), Lines{"acme in 4bf92f3577b34da6a3ce929d0e0e4736"});
}

TEST_F(Coroutines, GiveUpWaitingForAReplyAtTheirTimeout) {
  const ferry::Caller caller(app.connection());
  app.consume<"orders">(on([this, caller]() -> asio::awaitable<void> {
                          const auto pending = caller.request_async({.queue = "nobody"}, 1h);
                          note("asked");
                          co_await ferry::answer(pending);
                        })
                            .timeout(1s)
                            .retry({.attempts = 1}));
  send("", "");
  app.start();
  ASSERT_TRUE(eventually([&] { return !notes().empty(); }));
  harness.skip(1s);
  harness.idle();

  EXPECT_THAT(dead_letters(), ElementsAre(HasSubstr("cancel")));
}

struct Gateway {
  asio::awaitable<Outcome> charge(const Order& /*order*/, const Message& message) const {
    co_await yield();
    if (message.type() == "throws") throw std::runtime_error("down");
    co_return Outcome::reject(verdict);
  }

  std::string verdict;
};

TEST_F(Coroutines, FailAsBlockingHandlersDo) {
  app.consume<"orders">(on(&Gateway::charge, Gateway{"declined"}).retry({.attempts = 2}));
  send("throws", valid_order);
  send("rejects", valid_order);
  send("malformed", "{");
  run_until_idle();

  EXPECT_THAT(dead_letters(),
              UnorderedElementsAre("max-attempts after 2: down", "non-retryable after 1: declined",
                                   StartsWith("decode after 1")));
}

TEST_F(Coroutines, TenThousandWaitAtOnceOnTwoThreads) {
  constexpr int count = 10'000;
  std::mutex mutex;
  std::vector<std::function<void()>> waiting;
  std::set<std::thread::id> threads;
  const auto until_all_have_come = [&](auto resume) {
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
    waiting.emplace_back([kept = std::make_shared<decltype(resume)>(std::move(resume))] {
      asio::post(std::move(*kept));
    });
    if (waiting.size() < count) return;
    for (const auto& wake : waiting) wake();
  };
  app.consume<"orders">({.concurrency = count}, on([&]() -> asio::awaitable<void> {
                          co_await asio::async_initiate<const asio::use_awaitable_t<>&, void()>(
                              until_all_have_come, asio::use_awaitable);
                        }));
  for (int i = 0; i < count; ++i) send({});
  run_until_idle();

  EXPECT_EQ(app.status().at(0).acked, count);
  const std::lock_guard lock(mutex);
  EXPECT_LE(threads.size(), 2U);
}

TEST(CoroutinesOnAnExecutor, RunAndResumeThereAndLeaveItNoWork) {
  asio::thread_pool pool(1);
  std::atomic<int> on_the_pool = 0;
  {
    const ferry::testing::Harness harness;
    ferry::App app(harness.broker(), quiet);
    const auto publisher = app.publisher(audit);
    app.consume<"orders">(on([&]() -> asio::awaitable<void> {
                            on_the_pool += pool.get_executor().running_in_this_thread();
                            const auto pending = publisher.publish_async(Cancellation{});
                            co_await ferry::confirmation(pending);
                            on_the_pool += pool.get_executor().running_in_this_thread();
                          }).run_on(pool.get_executor()));
    harness.send("orders", {});
    app.start();
    harness.idle();
  }
  pool.join();

  EXPECT_EQ(on_the_pool, 2);
}

TEST_F(Coroutines, AConfirmationGivesTheReceiptOrThrows) {
  const auto publisher = app.publisher(audit);
  app.consume<"orders">(on([&]() -> asio::awaitable<void> {
    for (const auto* id : {"a-1", "a-2"}) {
      const auto pending = publisher.publish_async(Cancellation{"o-1"}, {.id = id});
      try {
        const auto receipt = co_await ferry::confirmation(pending);
        note("confirmed " + receipt.id);
      } catch (const ferry::PublishRefused& refusal) {
        note("refused " + refusal.id());
      }
    }
  }));
  harness.fail(ferry::testing::Operation::publish, {.queue = "audit"});
  send({});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"refused a-1", "confirmed a-2"}));
}

TEST_F(Coroutines, AnUnwatchedPublishAfterASuspensionStillDecidesTheAttempt) {
  const auto publisher = app.publisher(audit);
  app.consume<"orders">(on([&](const Message& message) -> asio::awaitable<void> {
    co_await yield();
    note(std::to_string(message.attempt()));
    publisher.publish_async(Cancellation{"o-1"});
  }));
  harness.fail(ferry::testing::Operation::publish, {.queue = "audit"});
  send({});
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"1", "2"}));
  EXPECT_EQ(harness.published("audit").size(), 1U);
}

TEST_F(Coroutines, TheirExecutorMayBeUsedAfterTheAttempt) {
  const auto publisher = app.publisher(audit);
  asio::any_io_executor kept;
  app.consume<"orders">(
      on([&]() -> asio::awaitable<void> { kept = co_await asio::this_coro::executor; }));
  send({});
  run_until_idle();
  asio::post(kept, std::packaged_task<void()>([&] { publisher.publish(Cancellation{"o-1"}); }))
      .get();

  EXPECT_EQ(harness.published("audit").size(), 1U);
}

TEST_F(Coroutines, ATimeoutCancelsWhatIsAwaited) {
  app.consume<"orders">(on([&](const Message& message) -> asio::awaitable<void> {
                          note(std::to_string(message.attempt()));
                          if (message.attempt() == 1) co_await wait_for_ever();
                        }).timeout(1min));
  send({});
  app.start();
  ASSERT_TRUE(eventually([&] { return !notes().empty(); }));
  harness.skip(1min);
  harness.idle();

  EXPECT_EQ(notes(), (Lines{"1", "2"}));
  EXPECT_EQ(app.status().at(0).acked, 1U);
}

TEST(CoroutinesInRealTime, TheDeadlineOfADrainCancelsThemAndTheMessageIsKept) {
  const ferry::memory::Broker broker;
  std::atomic<bool> waiting = false;
  {
    ferry::App app(broker.driver(), quiet);
    app.consume<"orders">(on([&]() -> asio::awaitable<void> {
      waiting = true;
      co_await wait_for_ever();
    }));
    app.start();
    app.connection().publish({.queue = "orders"});
    ASSERT_TRUE(eventually([&] { return waiting.load(); }));
    app.drain(20ms).wait();
  }

  const auto counts = ferry::connect(broker.driver()).count("orders");
  EXPECT_EQ(counts.ready.value() + counts.delayed.value(), 1U);
}

}  // namespace
}  // namespace shop
