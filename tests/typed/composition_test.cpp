// Handlers that come from elsewhere: other files, ordinary functions, and batches.

#include "typed/parts.hpp"
#include "typed/pipeline.hpp"

namespace shop {
namespace {

using ferry::Message;
using ferry::on;
using ferry::Outcome;

class Composition : public Pipeline {
 protected:
  const Note noting = [this](std::string line) { note(std::move(line)); };
};

TEST_F(Composition, PartsFromOtherFilesJoinOrdinaryHandlers) {
  app.consume(orders, billing_part(noting), on([this] { note("anything else"); }));
  send("order.placed", valid_order);
  send("order.cancelled", "{}");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"ada bills o-1", "anything else"}));
}

TEST_F(Composition, PartsCoverSeveralQueuesAndKeepTheirOwnFactories) {
  const std::vector<ferry::Consumer> consumers = app.consume(
      ferry::queues(orders, refunds).with(refunds, {.group = "finance"}), refunding_part(noting),
      cancelling_part(noting), billing_part(noting),
      ferry::on_error([this](const Message& message) { note(message.queue() + " failed"); }));
  send("order.placed", valid_order);
  send("order.cancelled", R"({"id":"o-2"})");
  send("order.cancelled", "{");
  run_until_idle();
  app.publisher(refunds).publish(Cancellation{"o-3"});
  harness.idle();

  EXPECT_EQ(notes(),
            (Lines{"ada bills o-1", "bob cancels o-2", "orders failed", "finance refunds o-3 v2"}));
  EXPECT_EQ(consumers.at(1).status().name, "refunds/finance");
}

TEST_F(Composition, ATopicsConsumerNeedsAGroup) {
  app.consume(refunds, refunding_part(noting));
  EXPECT_THAT([&] { app.start(); }, ThrowsMessage<ferry::ConfigError>(HasSubstr("needs a group")));
}

TEST_F(Composition, AnOfferedFunctionRunsOnlyWhereABindingGivesItAQueue) {
  ferry::Options options = quiet;
  options.bindings.consumers["audit.record"] = {.queue = "orders"};
  ferry::App bound{harness.broker(), options};
  const auto record = [this](const std::string& who, std::size_t items) {
    note(who + " ordered " + std::to_string(items));
  };
  bound.offer("audit.record", record,
              [](const Order& order) { return std::tuple(order.customer, order.items.size()); });
  bound.offer("audit.unused", noting, [](const Message& message) { return message.body(); });
  send("anything", valid_order);
  send("anything", "{");
  bound.start();
  harness.idle();

  EXPECT_EQ(notes(), Lines{"ada ordered 0"});
  EXPECT_THAT(dead_letters(), ElementsAre(StartsWith("decode after 1")));
  EXPECT_EQ(bound.status().size(), 1U);
}

TEST_F(Composition, ABatchLeavesOutWhatCannotBeReadAndSharesItsConsumer) {
  struct Table {
    int inserts = 0;
  };
  app.consume(
      orders, ferry::per_worker([] { return Table{}; }),
      on<"order.placed", "order.amended">([this](const ferry::Batch<Order>& batch, Table& table) {
        std::vector<Outcome> outcomes;
        ++table.inserts;
        for (const auto& [order, message] : batch) {
          note(std::to_string(table.inserts) + ": " + message.type() + " " + order.id);
          outcomes.push_back(order.id == "o-1" ? Outcome::ack() : Outcome::reject("closed"));
        }
        return outcomes;
      }).batch({.size = 3, .wait = 1h}),
      on<"order.cancelled">([this] { note("alone"); }));
  send("order.placed", valid_order);
  send("order.cancelled", "{}");
  send("order.placed", R"({"id":"","customer":"","items":[]})");
  send("order.amended", R"({"id":"o-2","customer":"","items":[]})");
  run_until_idle();

  EXPECT_EQ(notes(), (Lines{"1: order.placed o-1", "1: order.amended o-2", "alone"}));
  EXPECT_EQ(dead_letters(),
            (Lines{"validation after 1: id: must not be empty", "non-retryable after 1: closed"}));
}

}  // namespace
}  // namespace shop
