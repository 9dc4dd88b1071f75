#pragma once

#include <memory>
#include <string>

#include <ferry/driver.hpp>

namespace ferry::sqs {

class Loop;
struct Service;

/// See `Driver::scan`. SQS has no way to look without receiving, so the cursor hides each message
/// that it meets, and gives back at the end those that were not removed.
std::unique_ptr<Cursor> scan_queue(std::shared_ptr<Loop> loop, std::shared_ptr<Service> service,
                                   const std::string& queue, Duration timeout);

}  // namespace ferry::sqs
