#pragma once

#include <memory>

#include "drivers/kafka/client.hpp"
#include "drivers/kafka/producer.hpp"
#include "drivers/kafka/settings.hpp"

namespace ferry::kafka {

/// All that a subscription is made from. Its topics exist.
struct SubscriptionParts {
  Options options;
  DriverContext context;
  QueueSpec spec;
  Route route;
  std::shared_ptr<Producer> producer;
  std::unique_ptr<Client> main_client;
  std::unique_ptr<Client> retry_client;  ///< Null if there is no retry topic.
};

/// Joins the groups, and starts the thread that makes every call on `receiver`.
std::unique_ptr<Subscription> start_subscription(SubscriptionParts parts, Receiver& receiver);

}  // namespace ferry::kafka
