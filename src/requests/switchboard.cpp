#include "requests/switchboard.hpp"

#include <utility>

#include <ferry/detail/rules.hpp>

#include "core/random.hpp"
#include "engine/publish_batch.hpp"

namespace ferry::requests {
namespace {

constexpr int reply_prefetch = 256;

Answer answer_in(const Envelope& reply, const core::WireNames& names) {
  const auto reason = reply.headers.get(names.failure);
  if (!reason) return reply;
  const auto status = core::parse_integer(reply.headers.get(names.status).value_or(""));
  return std::make_exception_ptr(
      RequestFailed(printable(*reason),
                    status && std::in_range<int>(*status) ? std::optional(static_cast<int>(*status))
                                                          : std::nullopt,
                    printable(reply.headers.get(names.error).value_or(""))));
}

ConsumerDefinition consumer_of(const std::string& reply_queue, const std::shared_ptr<Calls>& calls,
                               const core::WireNames& names) {
  const auto take = [calls, names](const Message& reply) {
    if (!calls->end(reply.correlation_id(), answer_in(reply.envelope(), names))) {
      reply.log(LogLevel::debug, "dropping a reply that nothing awaits");
    }
    return Outcome::ack();
  };
  return {.queue = reply_queue,
          .options = {.prefetch = reply_prefetch,
                      .retry = Retry{.attempts = 1},
                      .dead_letters = DeadLetters::off(),
                      .crash_limit = 0},
          .handlers = {{.run = take}}};
}

}  // namespace

Switchboard::Switchboard(std::shared_ptr<engine::Session> session, CallerOptions options)
    : session_(std::move(session)),
      options_(std::move(options)),
      reply_queue_(options_.reply_queue.empty() ? std::string(reply_queue_prefix) + core::new_id()
                                                : options_.reply_queue),
      calls_(
          std::make_shared<Calls>(session_->options().max_pending_publishes, session_->logger())) {}

Switchboard::~Switchboard() {
  calls_->close();
  end_consumer();
  calls_->await_callbacks();
}

std::shared_ptr<Call> Switchboard::begin(Outgoing request, std::optional<Duration> timeout) {
  Envelope& message = request.message;
  if (!detail::valid_timeout(timeout.value_or(options_.timeout))) {
    throw ConfigError("a request's timeout must be more than zero, and at most 100 years");
  }
  if (!listening_) listen();

  // A request that is sent again keeps its id, so only a new one can tell its replies apart.
  const std::string correlation_id = message.correlation_id = core::new_id();
  if (message.id.empty()) message.id = correlation_id;
  message.reply_to = reply_queue_;
  message.headers.set(session_->names().request, "1");

  auto call = std::make_shared<Call>(message.id, timeout.value_or(options_.timeout));
  if (auto objection = calls_->add(correlation_id, call)) {
    throw PublishRefused({PublishStatus::refused, std::move(*objection), {}, message.id});
  }
  std::vector<Outgoing> alone;
  alone.push_back(std::move(request));
  const auto sent = call->sent = session_->publish(std::move(alone), false);
  if (engine::Job* job = engine::current_job()) job->scope.add_publish(sent);
  sent->then([calls = calls_, correlation_id](const PublishResult& result) {
    if (result.status != PublishStatus::refused) return;  // Even if unknown, a reply may come.
    calls->end(correlation_id, std::make_exception_ptr(PublishRefused(result)));
  });
  return call;
}

void Switchboard::listen() {
  const std::lock_guard launching(launching_);
  if (listening_) return;
  const Driver& driver = session_->driver();
  if (options_.reply_queue.empty() && !driver.capabilities(reply_queue_).reply_queues) {
    throw ConfigError(std::string(driver.name()) +
                      " makes no queues for replies: declare one for this caller alone, and name "
                      "it in CallerOptions::reply_queue");
  }
  end_consumer();
  launch_consumer();
}

void Switchboard::launch_consumer() {
  const auto consumer = std::make_shared<engine::Consumer>(
      session_, session_->plain_options(), consumer_of(reply_queue_, calls_, session_->names()),
      engine::Gates{}, [this] { listening_ = false; });
  std::unique_lock lock(mutex_);
  consumer_ = consumer;
  lock.unlock();

  session_->add_dependant(weak_from_this());
  consumer->prepare();
  consumer->subscribe();
  consumer->begin();
  listening_ = true;
  if (consumer->status().state == ConsumerState::failed) listening_ = false;
}

void Switchboard::end_consumer() {
  std::unique_lock lock(mutex_);
  const auto consumer = consumer_;
  lock.unlock();
  if (!consumer) return;
  consumer->stop(engine::DrainSchedule(session_->options().drain_timeout));
  consumer->join();
  lock.lock();
  consumer_.reset();
}

void Switchboard::stop(const engine::DrainSchedule& schedule) {
  calls_->close();
  std::unique_lock lock(mutex_);
  const auto consumer = consumer_;
  lock.unlock();
  if (consumer) consumer->stop(schedule).wait();
}

}  // namespace ferry::requests
