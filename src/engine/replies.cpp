#include "engine/replies.hpp"

#include <utility>

#include "engine/session.hpp"
#include "policy/copies.hpp"

namespace ferry::engine {
namespace {

/// Other messages may have a `reply_to` too, whose owner expects nothing of Ferry.
bool is_request(const Job& job) {
  if (job.station.plan.sealed && !job.sealed) return false;  // Anyone may have written its address.
  return (job.handler != nullptr && job.handler->replies) ||
         job.envelope->headers.get(job.station.plan.names.request).has_value();
}

std::optional<int> status_of(const std::exception_ptr& exception) {
  try {
    if (exception) std::rethrow_exception(exception);
    return std::nullopt;
  } catch (const StatusError& error) {
    return error.status();
  } catch (...) {
    return std::nullopt;
  }
}

Envelope report_of(const DeliveryResult& result, const core::WireNames& names) {
  Envelope report;
  report.headers.add(names.failure,
                     result.reason ? std::string(to_string(*result.reason)) : "no-answer");
  report.headers.add(names.error, result.reason ? policy::bounded_error(result.error)
                                                : "the handler ended without a reply");
  if (const auto status = status_of(result.exception)) {
    report.headers.add(names.status, std::to_string(*status));
  }
  return report;
}

std::optional<Envelope> reply_for(const Job& job, const DeliveryResult& result) {
  const auto& answer = job.ending.outcome.answer();
  if (answer && result.succeeded() && !result.exception) return *answer;
  const bool final = result.verdict == Verdict::ack || result.verdict == Verdict::dead_letter;
  if (final && is_request(job)) return report_of(result, job.station.plan.names);
  return std::nullopt;
}

}  // namespace

std::shared_ptr<PublishBatch> send_reply(const Job& job, const DeliveryResult& result) {
  try {
    auto reply = reply_for(job, result);
    if (!reply) return nullptr;
    const Envelope& request = *job.envelope;
    reply->correlation_id = request.correlation_id.empty() ? request.id : request.correlation_id;
    return job.station.session->reply({.queue = request.reply_to, .message = std::move(*reply)});
  } catch (...) {
    log_unsent_reply(job, policy::text_of(std::current_exception()));
    return nullptr;
  }
}

void log_unsent_reply(const Job& job, std::string_view error) {
  job.message.log(LogLevel::warn, "the reply may not have reached the caller",
                  {{"error", policy::bounded_error(error)}});
}

}  // namespace ferry::engine
