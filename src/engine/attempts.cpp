#include "engine/attempts.hpp"

#include <limits>
#include <stdexcept>
#include <utility>

#include "core/text.hpp"
#include "policy/limits.hpp"

namespace ferry::engine {
namespace {

DeliveryResult refusal_for(Reason reason, const std::exception_ptr& exception) {
  DeliveryResult result = policy::failed_for_good(reason, policy::text_of(exception));
  result.exception = exception;
  return result;
}

/// Nothing if another process, or another try, may be able to open the message.
std::optional<DeliveryResult> refusal_of_unreadable(const Job& job) {
  if (!job.station.plan.sealed || job.sealed) return refusal_for(Reason::decode, job.unreadable);
  try {
    std::rethrow_exception(job.unreadable);
  } catch (const NonRetryable&) {
    return refusal_for(Reason::sealed, job.unreadable);
  } catch (...) {
    return std::nullopt;
  }
}

/// Why no handler anywhere should see this message, if there is a reason.
std::optional<DeliveryResult> refusal_of(const Job& job) {
  const policy::Plan& plan = job.station.plan;
  if (job.suspect && job.crashes >= plan.options.crash_limit)
    return policy::crash_loop(job.crashes);
  if (auto excess = policy::excess(*job.envelope, job.message.limits(), plan.names)) {
    return policy::failed_for_good(Reason::decode, std::move(*excess));
  }
  if (job.unreadable) return refusal_of_unreadable(job);
  if (job.handler == nullptr) {
    const std::string& type = job.envelope->type;
    return policy::failed_for_good(Reason::no_handler,
                                   type.empty()
                                       ? "the message has no type, and there is no default handler"
                                       : "no handler takes the type " + core::quote(type));
  }
  // A broker's own counter includes releases and crashes, so it condemns no message unheard.
  if (job.attempt > job.handler->retry.attempts && !plan.can.counts_attempts) {
    return policy::failed_for_good(Reason::max_attempts, "the message has no attempt left");
  }
  return std::nullopt;
}

/// Null if the handler takes the message's version.
std::exception_ptr version_mismatch(const Job& job, const Versions& taken) {
  const auto text = job.envelope->headers.get(job.station.plan.names.version);
  if (!text) return nullptr;
  const auto version = core::parse_integer(*text);
  if (version && (*version == 0 || (*version >= taken.min && *version <= taken.max))) {
    return nullptr;
  }
  const bool open_ended = taken.max == std::numeric_limits<int>::max();
  const std::string why = "the message's version is " + core::quote(*text) +
                          ", and the handler takes " + std::to_string(taken.min) +
                          (open_ended ? " or later" : " to " + std::to_string(taken.max));
  return taken.skip_others && version ? std::make_exception_ptr(Skip(why))
                                      : std::make_exception_ptr(Error(ErrorCode::version, why));
}

bool joins_batch(Job& job) {
  const InDelivery scope(job.message);
  if (!begin_attempt(job)) return false;
  try {
    if (const auto& admit = job.handler->batch->admit) admit(job.message);
    return true;
  } catch (...) {
    job.ending.exception = std::current_exception();
    return false;
  }
}

/// What the handler publishes belongs to the first message, but its failure is that of all.
void run_together(const std::vector<Job*>& jobs) {
  Job& first = *jobs.front();
  const InDelivery scope(first.message);
  try {
    std::vector<const Message*> messages;
    messages.reserve(jobs.size());
    for (const Job* job : jobs) messages.push_back(&job->message);
    std::vector<Outcome> outcomes = first.handler->batch->run(messages);
    if (outcomes.size() != jobs.size()) {
      throw std::logic_error("the handler returned " + std::to_string(outcomes.size()) +
                             " outcomes for " + std::to_string(jobs.size()) + " messages");
    }
    for (std::size_t n = 0; n < jobs.size(); ++n) jobs[n]->ending.outcome = std::move(outcomes[n]);
  } catch (...) {
    for (Job* job : jobs) job->ending.exception = std::current_exception();
  }
  if (const std::exception_ptr unseen = await_publishes(first)) {
    for (Job* job : jobs) {
      if (policy::is_success(job->ending)) job->ending.exception = unseen;
    }
  }
}

}  // namespace

bool begin_attempt(Job& job) {
  if (job.station.is_watched()) job.began = std::chrono::steady_clock::now();
  job.for_another = false;
  job.repeats_failure = false;
  try {
    for (const auto& hook : job.station.options.hooks.around_delivery) {
      if (auto after = hook(job.message)) job.after.push_back(std::move(after));
    }
  } catch (...) {
    job.ending.exception = std::current_exception();
    return false;
  }

  job.refusal = refusal_of(job);
  if (job.refusal) return false;
  if (job.unreadable) {
    job.ending.exception = job.unreadable;
  } else if (job.handler->versions) {
    job.ending.exception = version_mismatch(job, *job.handler->versions);
  }
  job.for_another = job.ending.exception != nullptr;
  return !job.for_another;
}

void run_handler(Job& job) {
  try {
    job.ending.outcome = job.handler->run(job.message);
  } catch (...) {
    job.ending.exception = std::current_exception();
  }
}

void start_handler(Job& job, const HandlerDefinition::Finish& finish) {
  try {
    job.handler->start(job.message, finish);
  } catch (...) {
    finish(Outcome::ack(), std::current_exception());
  }
}

std::vector<DeliveryResult> attempt_batch(const std::vector<Job*>& jobs) {
  std::vector<Job*> members;
  for (Job* job : jobs) {
    if (joins_batch(*job)) members.push_back(job);
  }
  if (!members.empty()) run_together(members);

  std::vector<DeliveryResult> results;
  results.reserve(jobs.size());
  bool has_failed = false;
  for (Job* job : jobs) {
    const InDelivery scope(job->message);
    results.push_back(conclude_attempt(*job));
    job->repeats_failure = job->met_outage && std::exchange(has_failed, true);
  }
  return results;
}

}  // namespace ferry::engine
