#include "typed/parts.hpp"

namespace shop {
namespace {

struct Clerk {
  std::string name;
};

}  // namespace

ferry::Part<decltype(orders), "order.placed", "order.amended"> billing_part(const Note& note) {
  return {ferry::per_worker([] { return Clerk{"ada"}; }),
          ferry::on<"order.amended">([note] { note("amended"); }),
          ferry::on<"order.placed">([note](const Order& order, const Clerk& clerk) {
            note(clerk.name + " bills " + order.id);
          })};
}

ferry::Part<decltype(orders), "order.cancelled"> cancelling_part(const Note& note) {
  return {ferry::per_worker([] { return Clerk{"bob"}; }),
          ferry::on<"order.cancelled">([note](const Cancellation& gone, const Clerk& clerk) {
            note(clerk.name + " cancels " + gone.id);
          })};
}

ferry::Part<decltype(refunds), "refund.asked"> refunding_part(const Note& note) {
  return ferry::on<"refund.asked">([note](const ferry::Message& message) {
           note(message.options().group + " refunds " + message.key().value() + " v" +
                std::to_string(message.version()));
         })
      .versions({.min = 2});
}

}  // namespace shop
