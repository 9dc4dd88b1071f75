#include "net/client/reactor.hpp"

namespace ferry::net {
namespace {

/// `task`, made to tell `finished` when it has run.
Task signalling(const Task& task, std::future<void>& finished) {
  auto promise = std::make_shared<std::promise<void>>();
  finished = promise->get_future();
  return [&task, promise] {
    task();
    promise->set_value();
  };
}

}  // namespace

bool Reactor::post(Task task) {
  const std::lock_guard lock(posting_);
  if (!shut_) loop_.post(std::move(task));
  return !shut_;
}

void Reactor::run(const Task& task) {
  std::future<void> finished;
  if (post(signalling(task, finished))) return finished.wait();
  const std::lock_guard lock(stopping_);
  task();
}

void Reactor::shut(const Task& last) {
  const std::lock_guard stopping(stopping_);
  std::future<void> finished;
  {
    const std::lock_guard posting(posting_);
    if (std::exchange(shut_, true)) return;
    loop_.post(signalling(last, finished));
  }
  finished.wait();
  loop_.stop();
}

void Reactor::linger(Deadline deadline, std::function<void(Task)> begin) {
  auto promise = std::make_shared<std::promise<void>>();
  const auto finished = promise->get_future();
  if (post([promise, begin = std::move(begin)] { begin([promise] { promise->set_value(); }); })) {
    finished.wait_until(deadline);
  }
}

void Reactor::raise(const Fault& fault) {
  if (fault.configuration) throw ConfigError(fault.text);
  throw BrokerError(fault.text);
}

}  // namespace ferry::net
