#pragma once

#include <memory>

#include "engine/job.hpp"

// The user's code in the life of a job. A worker calls these with no lock held. None throws.

namespace ferry::engine {

/// The job's message with the id, key and type that the consumer derives.
std::shared_ptr<const Envelope> read(Job& job);

/// Runs the first halves of the hooks. Returns false if the handler is not to be run.
bool begin_attempt(Job& job);

void run_handler(Job& job);
/// Begins an asynchronous handler, which calls `finish`. If it throws, this does.
void start_handler(Job& job, const HandlerDefinition::Finish& finish);

/// Awaits the attempt's publishes, judges its ending, and tells the error handler, the hooks and
/// the log.
DeliveryResult conclude_attempt(Job& job);

}  // namespace ferry::engine
