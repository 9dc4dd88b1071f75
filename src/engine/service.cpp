#include "engine/service.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/text.hpp"
#include "policy/binding.hpp"

namespace ferry::engine {
namespace {

void refuse_rivals(const std::vector<std::shared_ptr<Consumer>>& consumers) {
  std::set<std::tuple<std::string, std::string, std::string>> places;
  std::set<std::string> names;
  for (const auto& consumer : consumers) {
    if (consumer->is_stopping()) continue;
    const std::string& queue = consumer->definition().queue;
    const ConsumerOptions& options = consumer->definition().options;
    if (!places.emplace(options.via, queue, options.group).second) {
      throw ConfigError(core::quote(queue) +
                        " has two consumers, and each would get messages meant for the other: give "
                        "all of its handlers to one");
    }
    if (!names.insert(options.name).second) {
      throw ConfigError("two consumers have the name " + core::quote(options.name) +
                        ": give one a name of its own");
    }
  }
}

DrainReport gather(const std::vector<std::shared_future<DrainReport>>& reports) {
  DrainReport all;
  for (const auto& pending : reports) {
    const DrainReport& report = pending.get();
    all.unsettled += report.unsettled;
    all.still_running.insert(all.still_running.end(), report.still_running.begin(),
                             report.still_running.end());
  }
  return all;
}

}  // namespace

Service::Service(Broker broker, Options options)
    : session_(std::make_shared<Session>(std::move(broker), std::move(options))) {
  if (const auto cap = session_->options().max_running)
    gates_.handlers = std::make_shared<Gate>(*cap);
  sessions_[""] = session_;
  for (const auto& [name, other] : session_->options().brokers) {
    sessions_.emplace(name, std::make_shared<Session>(other, session_->options()));
  }
}

Service::~Service() {
  drain();
  drainer_.join();
  std::unique_lock launching(launching_);  // A late handler may be inside `add`.
  const Consumers all = consumers();
  launching.unlock();
  for (const auto& consumer : all) consumer->join();
  await_callbacks(forever);
}

const std::shared_ptr<Session>& Service::session(const std::string& broker) const {
  const auto found = sessions_.find(broker);
  if (found != sessions_.end()) return found->second;
  throw ConfigError("the app has no broker named " + core::quote(broker) +
                    ": add it to Options::brokers");
}

bool Service::await_callbacks(Duration patience) {
  return std::ranges::all_of(
      sessions_, [&](const auto& named) { return named.second->await_callbacks(patience); });
}

std::shared_ptr<Consumer> Service::add(ConsumerDefinition definition) {
  const std::lock_guard launching(launching_);
  if (!drain_deadline()) forget_stopped();
  const bool runs = policy::bind(definition, session_->options());
  names_.insert(definition.options.name);
  // A broker that is not known is reported at the launch, which `run` turns into an exit code.
  const auto home = sessions_.find(definition.options.via);
  const auto& link = home != sessions_.end() ? home->second : session_;
  auto consumer =
      std::make_shared<Consumer>(link, link->options(), std::move(definition), gates_, [this] {
        const std::lock_guard lock(mutex_);
        failed_ = true;
        ending_.notify_all();
      });
  if (!runs) {
    consumer->stop(DrainSchedule(Duration::zero()));
    consumer->join();
    return consumer;
  }
  {
    const std::lock_guard lock(mutex_);
    if (report_.valid())
      throw ConfigError("the app has begun to drain, and takes no more consumers");
    if (paused_) consumer->pause();
    consumers_.push_back(consumer);
  }
  try {
    if (started_) launch({consumer});
  } catch (...) {
    consumer->stop(DrainSchedule(session_->options().drain_timeout)).wait();
    forget_stopped();
    throw;
  }
  return consumer;
}

void Service::start() {
  const std::lock_guard launching(launching_);
  if (started_) return;
  policy::check_bindings(session_->options(), names_);
  launch(consumers());
  started_ = true;
}

/// No handler runs until every check has passed and every consumer has subscribed.
void Service::launch(const Consumers& fresh) {
  for (const auto& [name, link] : sessions_) link->driver();
  refuse_rivals(consumers());
  for (const auto& consumer : fresh) {
    std::ignore = session(consumer->definition().options.via);
    consumer->prepare();
  }
  for (const auto& [name, link] : sessions_) link->connected();
  if (!session_->options().consume) return;
  try {
    for (const auto& consumer : fresh) consumer->subscribe();
  } catch (...) {
    for (const auto& consumer : fresh) consumer->unsubscribe();
    throw;
  }
  for (const auto& consumer : fresh) consumer->begin();
}

void Service::forget_stopped() {
  Consumers gone = consumers();
  std::erase_if(gone, [](const auto& consumer) { return !consumer->has_ended(); });
  for (const auto& consumer : gone) consumer->join();
  const std::lock_guard lock(mutex_);
  for (const auto& consumer : gone) std::erase(consumers_, consumer);
}

std::shared_future<DrainReport> Service::drain(std::optional<Duration> timeout) {
  const DrainSchedule schedule(timeout.value_or(session_->options().drain_timeout));
  std::unique_lock lock(mutex_);
  if (report_.valid()) return report_;
  const Consumers all = consumers_;
  const auto stop_all = [all, schedule] {
    std::vector<std::shared_future<DrainReport>> reports;
    reports.reserve(all.size());
    for (const auto& consumer : all) reports.push_back(consumer->stop(schedule));
    return reports;
  };
  std::packaged_task<DrainReport()> task([this, stop_all, schedule] {
    DrainReport report = gather(stop_all());
    // Each has a thread, so that a dead broker cannot use up the time of the others.
    std::vector<std::future<std::size_t>> closings;
    closings.reserve(sessions_.size());
    for (const auto& [name, link] : sessions_) {
      closings.push_back(std::async(std::launch::async, &Session::close, link.get(), schedule));
    }
    for (auto& closing : closings) report.unconfirmed_publishes += closing.get();
    return report;
  });
  auto report = task.get_future().share();
  drainer_ = std::thread(std::move(task));
  report_ = report;
  drain_deadline_ = schedule.end;
  ending_.notify_all();
  lock.unlock();
  stop_all();  // Here too, so that no handler starts once this has returned.
  return report;
}

void Service::set_paused(bool paused) {
  std::unique_lock lock(mutex_);
  paused_ = paused;
  const Consumers all = consumers_;
  lock.unlock();
  for (const auto& consumer : all) paused ? consumer->pause() : consumer->resume();
}

void Service::await_end() {
  const auto ending = [this] { return failed_ || report_.valid(); };
  const auto idle_limit = session_->options().exit_when_idle;
  const Clock::TimePoint began = session_->clock()->now();
  std::unique_lock lock(mutex_);
  if (!idle_limit) return ending_.wait(lock, ending);

  const Duration between_looks = std::clamp(*idle_limit / 10, Duration(1), Duration(100));
  while (!ending_.wait_for(lock, between_looks, ending)) {
    lock.unlock();
    const Clock::TimePoint since = session_->clock()->now() - *idle_limit;
    if (began <= since && is_idle(since)) return;
    lock.lock();
  }
}

bool Service::is_idle(Clock::TimePoint since) const {
  return !session_->options().consume ||
         std::ranges::all_of(consumers(), [&](const auto& consumer) {
           const auto idle_since = consumer->idle_since();
           return idle_since && *idle_since <= since;
         });
}

std::vector<ConsumerStatus> Service::status() const {
  std::vector<ConsumerStatus> all;
  for (const auto& consumer : consumers()) all.push_back(consumer->status());
  return all;
}

std::optional<Deadline> Service::drain_deadline() const {
  const std::lock_guard lock(mutex_);
  return drain_deadline_;
}

Service::Consumers Service::consumers() const {
  const std::lock_guard lock(mutex_);
  return consumers_;
}

}  // namespace ferry::engine
