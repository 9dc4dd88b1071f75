// From the end of a handler to the decision that the broker will hear.

#include <utility>

#include "engine/attempts.hpp"
#include "engine/replies.hpp"
#include "policy/copies.hpp"

namespace ferry::engine {
namespace {

const Hooks& hooks_of(const Job& job) {
  return job.station.options.hooks;
}

std::string redacted(const Job& job, std::string error) {
  if (!hooks_of(job).redact_error) return error;
  try {
    error = hooks_of(job).redact_error(job.message, std::move(error));
    return error.empty() ? "redacted" : error;
  } catch (...) {
    return "redact_error threw, so the text is withheld";
  }
}

/// For use in a `catch`.
void log_thrown(const Job& job, std::string_view text) {
  const std::string error = redacted(job, policy::text_of(std::current_exception()));
  job.message.log(LogLevel::error, text, {{"error", policy::bounded_error(error)}});
}

/// Runs a user's function and waits for its publishes, whose failure counts as its own.
void run_to_the_end(Job& job, const auto& function) {
  try {
    function();
  } catch (...) {
    await_publishes(job);
    throw;
  }
  if (const auto failure = await_publishes(job)) std::rethrow_exception(failure);
}

bool error_handler_acks(Job& job, const DeliveryResult& result) {
  const auto& on_error = job.station.plan.on_error;
  if (!on_error) return false;
  try {
    Disposal disposal = Disposal::dead_letter;
    run_to_the_end(job, [&] {
      disposal = on_error({*result.reason, result.error, result.exception}, job.message);
    });
    return disposal == Disposal::ack;
  } catch (...) {
    log_thrown(job, "the error handler failed");
    return false;
  }
}

DeliveryResult judge(Job& job, const policy::Ending& ending) {
  const policy::Plan& plan = job.station.plan;
  const Retry& retry = job.handler != nullptr ? job.handler->retry : plan.retry;
  const bool refused = job.refusal.has_value() || job.for_another;
  DeliveryResult result = job.refusal
                              ? *std::exchange(job.refusal, std::nullopt)
                              : policy::judge(ending, retry, job.attempt, job.station.phase);
  job.met_outage =
      !refused && (result.verdict == Verdict::retry || result.reason == Reason::max_attempts);
  if (job.met_outage && job.probing && !plan.options.at_most_once) {
    // It sits out the next probe, so that one bad message cannot keep the circuit open.
    result.verdict = Verdict::retry;
    result.retry_delay = 2 * plan.options.circuit_breaker->pause;
    result.reason.reset();
  }
  if (!result.error.empty()) result.error = redacted(job, std::move(result.error));
  if (job.station.is_watched()) result.elapsed = std::chrono::steady_clock::now() - job.began;
  return result;
}

/// This comes before the error handler, whose own work must not be rolled back with the attempt's.
void finish_objects(Job& job, DeliveryResult& result) {
  for (; !job.finishers.empty(); job.finishers.pop_back()) {
    try {
      run_to_the_end(job, [&] { job.finishers.back()(result); });
    } catch (...) {
      if (result.succeeded()) {
        result = judge(job, {.exception = std::current_exception()});
      } else {
        log_thrown(job, "an object of the delivery failed to finish");
      }
    }
  }
}

void dispose(Job& job, DeliveryResult& result) {
  if (result.verdict == Verdict::dead_letter && error_handler_acks(job, result)) {
    result.verdict = Verdict::ack;
  }
  if (job.station.plan.options.at_most_once) {
    // There is nothing to give back, but the work must not pass for done.
    if (result.verdict == Verdict::release) result.reason = Reason::non_retryable;
    result.verdict = Verdict::ack;
  }
}

void unwind_hooks(Job& job, DeliveryResult& result) {
  for (; !job.after.empty(); job.after.pop_back()) {
    try {
      run_to_the_end(job, [&] { job.after.back()(result); });
    } catch (...) {
      if (result.succeeded()) {
        result = judge(job, {.exception = std::current_exception()});
        dispose(job, result);
        continue;
      }
      log_thrown(job, "a delivery hook failed");
      // What the error handler did in place of a dead letter may have been undone with the hook.
      if (result.verdict == Verdict::ack && !job.station.plan.options.at_most_once) {
        result.verdict = Verdict::dead_letter;
      }
    }
  }
}

void tell_listeners(Job& job, const DeliveryResult& result) {
  for (const auto& listener : hooks_of(job).on_delivery) {
    try {
      run_to_the_end(job, [&] { listener(job.message, result); });
    } catch (...) {
      log_thrown(job, "a delivery listener failed");
    }
  }
}

void destroy_objects(Job& job) {
  try {
    run_to_the_end(job, [&] { job.objects.clear(); });
  } catch (...) {
    log_thrown(job, "a destructor's publish failed");
  }
}

void log_result(const Job& job, const DeliveryResult& result) {
  const Message& message = job.message;
  if (result.succeeded()) return message.log(LogLevel::debug, "handled");
  if (result.verdict == Verdict::release) return message.log(LogLevel::debug, "releasing");

  const LogField error{"error", policy::bounded_error(result.error)};
  if (result.verdict == Verdict::retry) {
    return message.log(LogLevel::warn, "retrying",
                       {{"delay_ms", result.retry_delay.count()}, error});
  }
  const bool kept =
      result.verdict == Verdict::dead_letter && job.station.plan.spec.dead_letters.enabled;
  message.log(result.verdict == Verdict::ack ? LogLevel::warn : LogLevel::error,
              kept ? "dead-lettering" : "dropping a message that failed",
              {{"reason", to_string(*result.reason)}, error});
}

}  // namespace

DeliveryResult conclude_attempt(Job& job) {
  policy::Ending& ending = job.ending;
  const std::exception_ptr unseen = await_publishes(job);
  if (unseen && policy::is_success(ending)) ending.exception = unseen;
  DeliveryResult result = judge(job, ending);
  finish_objects(job, result);
  dispose(job, result);
  unwind_hooks(job, result);
  tell_listeners(job, result);
  if (!job.objects.empty()) destroy_objects(job);
  log_result(job, result);
  if (!job.envelope->reply_to.empty()) job.reply = send_reply(job, result);
  ending = {};
  return result;
}

}  // namespace ferry::engine
