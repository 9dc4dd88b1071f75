#include "drivers/sqlite/client.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <gtest/gtest.h>
#include <sqlite3.h>

namespace ferry::sqlite::test {

Deadline after(Duration wait) {
  return std::chrono::steady_clock::now() + wait;
}

Client::Client(Options options) : driver_(driver(std::move(options))) {
  driver_->connect({}, after());
}

std::future<PublishResult> Client::send(const std::vector<std::string>& bodies,
                                        Deadline deadline) const {
  std::vector<Outgoing> messages;
  messages.reserve(bodies.size());
  for (const auto& body : bodies) messages.push_back({.queue = "q", .message = {.body = body}});
  const auto answer = std::make_shared<std::promise<PublishResult>>();
  auto result = answer->get_future();
  driver_->publish(std::move(messages), deadline,
                   [answer](const auto& results) { answer->set_value(results.at(0)); });
  return result;
}

void Client::publish(const std::vector<std::string>& bodies) const {
  const auto result = send(bodies).get();
  EXPECT_EQ(result.status, PublishStatus::confirmed) << result.error;
}

std::vector<std::string> Client::waiting() const {
  std::vector<std::string> bodies;
  driver_->browse("q", rig::patience, [&](const Envelope& message) {
    bodies.push_back(message.body);
    return true;
  });
  return bodies;
}

Inbox::Inbox(const Client& client, const QueueSpec& spec)
    : subscription_(client->subscribe(spec, *this, after())) {
  subscription_->set_fetching(true);
}

Delivery Inbox::next() {
  std::unique_lock lock(mutex_);
  wait(lock, [&] { return taken_ < deliveries_.size(); });
  return deliveries_[taken_++];
}

std::future<StepResult> Inbox::start(Step step) {
  std::unique_lock lock(mutex_);
  step.ticket = results_.size();
  auto result = results_.emplace_back().get_future();
  lock.unlock();
  subscription_->settle({&step, 1});
  return result;
}

std::string Inbox::wait_for(Link link) {
  std::unique_lock lock(mutex_);
  wait(lock, [&] { return link_ == link; });
  return cause_;
}

void Inbox::wait(std::unique_lock<std::mutex>& lock, const std::function<bool()>& condition) {
  if (!changed_.wait_until(lock, after(), condition)) {
    throw std::runtime_error("the driver did not call its receiver as expected");
  }
}

bool Inbox::recalled(Token token) {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(recalled_, token) > 0;
}

void Inbox::deliver(std::span<Delivery> deliveries) {
  const std::lock_guard lock(mutex_);
  deliveries_.insert(deliveries_.end(), deliveries.begin(), deliveries.end());
  changed_.notify_all();
}

void Inbox::settled(std::span<const StepResult> results) {
  const std::lock_guard lock(mutex_);
  for (const auto& result : results) results_.at(result.ticket).set_value(result);
}

void Inbox::recall(const std::function<bool(Token)>& wanted) {
  const std::lock_guard lock(mutex_);
  for (const auto& delivery : deliveries_) {
    if (wanted(delivery.token)) recalled_.push_back(delivery.token);
  }
}

void Inbox::link_changed(Link link, std::string_view cause) {
  const std::lock_guard lock(mutex_);
  if (link != Link::up) ++outages_;
  link_ = link;
  cause_ = cause;
  changed_.notify_all();
}

Stranger::Stranger(const std::string& path) : handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  sqlite3_open(path.c_str(), &opened);
  handle_.reset(opened);
  sqlite3_busy_timeout(opened, static_cast<int>(rig::patience.count()));
}

std::string Stranger::run(const std::string& sql) {
  std::string last;
  const auto keep = [](void* target, int count, char** values, char** /*names*/) {
    const char* value = values[count - 1];
    *static_cast<std::string*>(target) = value == nullptr ? "NULL" : value;
    return 0;
  };
  if (sqlite3_exec(handle_.get(), sql.c_str(), keep, &last, nullptr) != SQLITE_OK) {
    throw std::runtime_error(sqlite3_errmsg(handle_.get()));
  }
  return last;
}

}  // namespace ferry::sqlite::test
