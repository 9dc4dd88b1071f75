#pragma once

#include <memory>

#include "engine/job.hpp"

namespace ferry::engine {

/// Sends a request's caller the handler's answer, or the news that there will be none. Null if
/// nothing is sent: the message is no request, or will be tried again. It does not throw.
std::shared_ptr<PublishBatch> send_reply(const Job& job, const DeliveryResult& result);

void log_unsent_reply(const Job& job, std::string_view error);

}  // namespace ferry::engine
