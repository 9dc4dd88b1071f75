#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "rig/eventually.hpp"
#include "typed/pipeline.hpp"

namespace shop {

struct OfCustomer {
  std::string customer;
};
BOOST_DESCRIBE_STRUCT(OfCustomer, (), (customer))

namespace {

using ferry::DeliveryResult;
using ferry::Message;
using ferry::on;
using ferry::per_message;
using ferry::per_worker;
using Note = std::function<void(std::string)>;

struct Tenant {
  std::string name;
};

/// Notes each step of its life. It cannot be moved, as a real one mostly cannot.
template <int Number>
class Transaction {
 public:
  explicit Transaction(Note note) : note_(std::move(note)) { say("begin"); }
  ~Transaction() { say("end"); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void finish(const DeliveryResult& result) {
    say(result.succeeded() ? "commit" : "rollback");
    if (conflicts) throw std::runtime_error("conflict");
  }

  bool conflicts = false;

 private:
  void say(const std::string& step) const { note_(step + std::to_string(Number)); }

  Note note_;
};

class Scopes : public Pipeline {
 protected:
  template <int Number>
  auto transactions() {
    return per_message(
        [this] { return Transaction<Number>([this](const auto& line) { note(line); }); });
  }

  const ferry::ConsumerOptions twice{.retry = ferry::Retry{.attempts = 2}};
};

TEST_F(Scopes, ObjectsAreMadeInOrderOnlyIfNeededAndFinishInReverse) {
  app.consume<"orders">(on([this](Transaction<2>&, const Transaction<1>&) { note("handler"); }),
                        transactions<1>(), transactions<2>(), transactions<3>());
  send("", "");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin2", "begin1", "handler", "commit1", "commit2", "end1", "end2"}));
}

TEST_F(Scopes, AFailedCommitStopsTheAckAndRollsBackTheRest) {
  app.consume<"orders">(twice, transactions<1>(), transactions<2>(),
                        on([](Transaction<1>&, Transaction<2>& inner, const Message& message) {
                          inner.conflicts = message.attempt() == 1;
                        }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin1", "begin2", "commit2", "rollback1", "end2", "end1", "begin1",
                            "begin2", "commit2", "commit1", "end2", "end1"}));
  EXPECT_EQ(app.status().at(0).retried, 1U);
  EXPECT_EQ(app.status().at(0).acked, 1U);
}

TEST_F(Scopes, AreRolledBackBeforeTheErrorHandlerRuns) {
  app.consume<"orders">(transactions<1>(),
                        on([](Transaction<1>&) { return ferry::Outcome::reject(); }),
                        ferry::on_error([this] {
                          note("on_error");
                          return ferry::Disposal::ack;
                        }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin1", "rollback1", "on_error", "end1"}));
  EXPECT_EQ(app.status().at(0).acked, 1U);
}

TEST_F(Scopes, WhatIsReleasedUnderAtMostOnceIsNotCommitted) {
  app.consume<"orders">({.at_most_once = true}, transactions<1>(),
                        on([](Transaction<1>&) { return ferry::Outcome::release(); }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin1", "rollback1", "end1"}));
}

TEST_F(Scopes, NoFactoryRunsForAnInvalidPayloadAndAllShareAValidOne) {
  const Order* seen = nullptr;
  app.consume(
      orders, transactions<1>(), per_message([&](const Order& order) {
        seen = &order;
        return Tenant{order.customer};
      }),
      on<"order.placed", "order.amended">([&](Transaction<1>&, Tenant tenant, const Order& order) {
        EXPECT_EQ(&order, seen);
        note(std::move(tenant.name));
      }),
      on([] {}));
  send("order.placed", R"({"id":"","customer":"","items":[]})");
  send("order.placed", R"({"id":"o-1","customer":"","items":[]})");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin1", "guest", "commit1", "end1"}));
}

TEST_F(Scopes, OneFactoryServesEveryEventThroughAStructOfItsOwn) {
  app.consume(orders, per_message([](const OfCustomer& any) { return Tenant{any.customer}; }),
              on([this](const Tenant& tenant) { note(tenant.name); }));
  send("order.placed", valid_order);
  send("order.cancelled", R"({"id":"o-1","customer":"bob"})");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"ada", "bob"}));
}

TEST_F(Scopes, AFactoryThatThrowsFailsTheAttemptAndOneThatSkipsAcks) {
  app.consume<"orders">(twice, transactions<1>(),
                        per_message([](Transaction<1>&, const Message& message) -> Tenant {
                          if (message.attempt() == 1) throw std::runtime_error("down");
                          throw ferry::Skip("seen before");
                        }),
                        on([this](const Tenant&) { note("handler"); }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"begin1", "rollback1", "end1", "begin1", "commit1", "end1"}));
  EXPECT_EQ(app.status().at(0).acked, 1U);
}

TEST_F(Scopes, ASkipDoesNotHideAPublishThatFailed) {
  harness.fail(ferry::testing::Operation::publish);
  app.consume<"orders">(on([this] {
    app.connection().publish_async({.queue = "out"});
    throw ferry::Skip("done");
  }));
  send("", "");
  run_until_idle();

  EXPECT_EQ(app.status().at(0).retried, 1U);
  EXPECT_EQ(harness.pending("out").size(), 1U);
}

TEST_F(Scopes, EachWorkerKeepsItsOwnObjectUntilTheDrain) {
  struct Database {
    std::thread::id owner = std::this_thread::get_id();
    std::shared_ptr<int> open;
  };
  const auto open = std::make_shared<int>();
  std::atomic<int> made = 0;
  std::atomic<int> running = 0;
  {
    ferry::App own{harness.broker(), quiet};
    own.consume<"orders">({.concurrency = 3}, per_worker([&] {
                            if (made++ == 0) throw std::runtime_error("not yet");
                            return Database{.open = open};
                          }),
                          on([&](Database& database) {
                            EXPECT_EQ(database.owner, std::this_thread::get_id());
                            ++running;
                            EXPECT_TRUE(ferry::rig::eventually([&] { return running >= 3; }));
                          }));
    for (int n = 0; n < 30; ++n) send("", "");
    own.start();
    harness.idle();
    EXPECT_EQ(own.status().at(0).acked, 30U);
    EXPECT_EQ(open.use_count(), 1 + 3);
    own.drain().wait();
    EXPECT_EQ(open.use_count(), 1);
  }
  EXPECT_EQ(made, 1 + 3);
}

struct Desk {
  virtual ~Desk() = default;
  virtual void place(const Order& order) = 0;
};

struct CountingDesk : Desk {
  explicit CountingDesk(Note noting) : note(std::move(noting)) {}
  void place(const Order& order) override {
    note(order.id + " is number " + std::to_string(++count));
  }

  Note note;
  int count = 0;
};

TEST_F(Scopes, AConsumerObjectCanBeMadeForEachMessageBehindAnInterface) {
  app.consume<"orders">(
      twice, on(&Desk::place), per_message([this](const Message& message) -> std::unique_ptr<Desk> {
        if (message.type() == "null") return nullptr;
        return std::make_unique<CountingDesk>([this](const auto& line) { note(line); });
      }));
  for (const char* type : {"a", "b", "null"}) send(type, valid_order);
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"o-1 is number 1", "o-1 is number 1"}));
  EXPECT_EQ(dead_letters(), Lines{"max-attempts after 2: a factory returned a null pointer"});
}

struct NeedsAGroup {
  static NeedsAGroup from_message(const Message& /*message*/) { return {}; }
  static void check_consumer(const ferry::ConsumerOptions& options) {
    if (options.group.empty()) throw ferry::ConfigError("no group");
  }
};

TEST_F(Scopes, AParameterBehindAFactoryMayRefuseItsConsumerAtTheStart) {
  app.consume<"orders">(per_message([](NeedsAGroup) { return Tenant{}; }), on([](Tenant&) {}));
  EXPECT_THAT([&] { app.start(); }, ThrowsMessage<ferry::ConfigError>(HasSubstr("no group")));
}

}  // namespace
}  // namespace shop
