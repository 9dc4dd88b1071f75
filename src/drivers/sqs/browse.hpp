#pragma once

#include <string>

#include <ferry/driver.hpp>

namespace ferry::sqs {

struct Service;

/// See `Driver::browse`. SQS has no way to look without receiving, so this hides each message that
/// it shows, and gives them all back at the end.
bool browse_queue(Service& service, const std::string& queue, Duration timeout,
                  const Driver::Visitor& visit);

}  // namespace ferry::sqs
