#pragma once

#include <vector>

#include "engine/job.hpp"

// The user's code in the life of a job. A worker calls these with no lock held. None throws.

namespace ferry::engine {

/// Opens the job's message, and gives it the id, key and type that the consumer derives.
Reading read(Job& job);

/// Runs the first halves of the hooks. Returns false if the handler is not to be run.
bool begin_attempt(Job& job);

void run_handler(Job& job);
/// Begins an asynchronous handler, which calls `finish`. If it throws, this does.
void start_handler(Job& job, const HandlerDefinition::Finish& finish);

/// Awaits the attempt's publishes, judges its ending, tells the error handler, the hooks and
/// the log, and sends the reply.
DeliveryResult conclude_attempt(Job& job);

/// All of the above, for jobs that share a batch handler.
std::vector<DeliveryResult> attempt_batch(const std::vector<Job*>& jobs);

}  // namespace ferry::engine
