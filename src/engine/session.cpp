#include "engine/session.hpp"

#include <utility>

#include "core/text.hpp"
#include "engine/publish_desk.hpp"
#include "policy/plan.hpp"

namespace ferry::engine {
namespace {

constexpr const char* closed_text = "the connection is closed";

Options without_user_code(Options options) {
  options.defaults = {};
  options.hooks = {};
  return options;
}

}  // namespace

Session::Session(Broker broker, Options options)
    : broker_(std::move(broker)),
      options_(std::move(options)),
      plain_options_(without_user_code(options_)),
      names_(options_.header_prefix) {}

Session::~Session() {
  close(DrainSchedule(options_.drain_timeout));
  await_callbacks(forever);  // They use what the connection's owner is about to destroy.
}

Deadline Session::operation_deadline() const {
  return std::chrono::steady_clock::now() + options_.operation_timeout;
}

const Logger& Session::logger() {
  std::call_once(logger_made_, [this] {
    try {
      logger_ = Logger(options_.log);
    } catch (const ConfigError&) {
      log_mistake_ = std::current_exception();
      logger_ =
          Logger({.level = LogLevel::error, .format = LogFormat::text, .sink = options_.log.sink});
    }
  });
  return logger_;
}

Driver& Session::driver() {
  if (open_) return *driver_;
  const std::lock_guard lock(opening_);
  if (open_) return *driver_;
  const Logger& log = logger();
  if (log_mistake_) std::rethrow_exception(log_mistake_);
  policy::check(options_);
  driver_ = broker_.open();
  if (!driver_) throw ConfigError("the broker has no driver");
  clock_ = driver_->clock();
  desk_ = std::make_shared<PublishDesk>(options_, log, clock_);
  open_ = true;
  return *driver_;
}

std::shared_ptr<Clock> Session::clock() {
  driver();
  return clock_;
}

QueueSpec Session::spec_for(const std::string& queue, const ConsumerOptions& options) {
  return policy::spec_for(queue, options, options_, driver().capabilities(queue));
}

Driver& Session::connected() {
  Driver& link = driver();
  if (closed_) throw BrokerError(closed_text);
  if (connected_) return link;

  const Deadline deadline = std::chrono::steady_clock::now() + options_.connect_timeout;
  std::unique_lock lock(turn_mutex_);
  if (!turn_ended_.wait_until(lock, deadline, [this] { return !connecting_; })) {
    throw BrokerError("the broker was not reached in " + core::describe(options_.connect_timeout));
  }
  if (connected_) return link;
  connecting_ = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    link.connect({.header_prefix = options_.header_prefix, .logger = logger_}, deadline);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  connecting_ = false;
  connected_ = !failure;
  turn_ended_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return link;
}

void Session::add_dependant(std::weak_ptr<Dependant> dependant) {
  const std::lock_guard lock(dependants_mutex_);
  if (closing_) throw BrokerError(closed_text);
  std::erase_if(dependants_, [&](const auto& earlier) {
    const bool same = !earlier.owner_before(dependant) && !dependant.owner_before(earlier);
    return same || earlier.expired();
  });
  dependants_.push_back(std::move(dependant));
}

void Session::stop_dependants(const DrainSchedule& schedule) {
  std::unique_lock lock(dependants_mutex_);
  closing_ = true;
  const auto dependants = std::exchange(dependants_, {});
  lock.unlock();
  for (const auto& weak : dependants) {
    if (const auto dependant = weak.lock()) dependant->stop(schedule);
  }
}

std::size_t Session::close(const DrainSchedule& schedule) {
  stop_dependants(schedule);
  // A callback may publish in turn, so the door stays open while the desk is flushed.
  const std::size_t unanswered = open_ && !closed_ ? desk_->flush(schedule.detach()) : 0;
  if (closed_.exchange(true) || !open_) return 0;
  driver_->close(schedule.end);
  desk_->flush(schedule.end);  // Closing has answered the rest, and their callbacks now run.
  return unanswered;
}

bool Session::await_callbacks(Duration patience) {
  return !open_ || desk_->await_callbacks(std::chrono::steady_clock::now() + patience);
}

}  // namespace ferry::engine
