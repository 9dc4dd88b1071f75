#pragma once

#include <functional>
#include <string>

#include "typed/orders.hpp"

namespace shop {

inline constexpr auto refunds = ferry::topic<"refunds">(
    ferry::event<"refund.asked", Cancellation>.version(2).keyed_by(&Cancellation::id));

using Note = std::function<void(std::string)>;

ferry::Part<decltype(orders), "order.placed", "order.amended"> billing_part(const Note& note);
ferry::Part<decltype(orders), "order.cancelled"> cancelling_part(const Note& note);
ferry::Part<decltype(refunds), "refund.asked"> refunding_part(const Note& note);

}  // namespace shop
