#include <utility>
#include <vector>

#include <ferry/message.hpp>

#include "core/text.hpp"
#include "engine/job.hpp"
#include "policy/trace.hpp"

namespace ferry {
namespace {

thread_local engine::Job* job_of_this_thread = nullptr;

/// An id or a type is the producer's text, and may be of any length.
std::string_view short_enough(std::string_view text) {
  return core::truncate(text, 256);
}

}  // namespace

engine::Job* engine::current_job() noexcept {
  return job_of_this_thread;
}

InDelivery::InDelivery(const Message& message) noexcept
    : outer_(std::exchange(job_of_this_thread, &message.job_)) {}

InDelivery::~InDelivery() {
  job_of_this_thread = outer_;
}

const Message* Message::current() noexcept {
  return job_of_this_thread != nullptr ? &job_of_this_thread->message : nullptr;
}

const Envelope& Message::envelope() const noexcept {
  return *job_.envelope;
}

int Message::version() const {
  const auto version =
      core::parse_integer(headers().get(job_.station.plan.names.version).value_or(""));
  return version && *version > 0 && std::in_range<int>(*version) ? static_cast<int>(*version) : 0;
}

bool Message::has_stable_id() const {
  if (job_.id_source != engine::IdSource::message)
    return job_.id_source == engine::IdSource::derived;
  return !headers().get(job_.station.plan.names.made_up_id);
}

std::string Message::delivery_id() const {
  return job_.scope.id();
}

std::string Message::trace_id() const {
  const auto is_blank = [](const std::string& text) {
    return text.find_first_not_of(" \t\r\n") == std::string::npos;
  };
  if (const auto traced = policy::trace_id_in(headers())) return std::string(*traced);
  if (has_stable_id() && !is_blank(id())) return id();
  return is_blank(correlation_id()) ? delivery_id() : correlation_id();
}

const std::string& Message::group() const noexcept {
  return job_.station.group;
}

const ConsumerOptions& Message::options() const noexcept {
  return job_.station.plan.options;
}

std::string_view Message::handler() const noexcept {
  return job_.handler != nullptr ? job_.handler->name : std::string_view();
}

const std::string& Message::queue() const noexcept {
  return job_.station.plan.spec.queue;
}

std::string_view Message::driver() const noexcept {
  return job_.station.driver;
}

std::optional<Position> Message::position() const noexcept {
  return job_.position;
}

Timestamp Message::received_at() const noexcept {
  return job_.received_at;
}

const Limits& Message::limits() const noexcept {
  return job_.station.options.limits;
}

int Message::attempt() const noexcept {
  return job_.attempt;
}

int Message::max_attempts() const noexcept {
  return (job_.handler != nullptr ? job_.handler->retry : job_.station.plan.retry).attempts;
}

bool Message::redelivered() const noexcept {
  return job_.redelivered;
}

bool Message::draining() const noexcept {
  return job_.station.phase != policy::Phase::serving;
}

std::stop_token Message::stop_token() const {
  return job_.scope.stop_token();
}

void Message::log(LogLevel level, std::string_view text, Logger::Fields fields) const {
  const Logger& logger = job_.station.logger;
  if (!logger.enabled(level)) return;
  std::vector<LogField> all{{"queue", queue()}, {"id", short_enough(id())}};
  if (!type().empty()) all.emplace_back("type", short_enough(type()));
  if (!correlation_id().empty()) all.emplace_back("correlation_id", short_enough(correlation_id()));
  if (const auto traced = policy::trace_id_in(headers())) all.emplace_back("trace_id", *traced);
  all.emplace_back("attempt", attempt());
  all.insert(all.end(), fields);
  logger.write(level, text, all);
}

}  // namespace ferry
