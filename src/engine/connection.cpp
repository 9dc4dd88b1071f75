#include <algorithm>
#include <utility>

#include <ferry/connection.hpp>

#include "engine/job.hpp"
#include "engine/publish_batch.hpp"
#include "engine/session.hpp"

namespace ferry {
namespace {

std::vector<Outgoing> alone(Outgoing message) {
  std::vector<Outgoing> batch;
  batch.push_back(std::move(message));
  return batch;
}

}  // namespace

PendingPublish::PendingPublish(std::shared_ptr<engine::PublishBatch> batch)
    : batch_(std::move(batch)) {}

bool PendingPublish::ready() const {
  return batch_->ready();
}

Receipt PendingPublish::get() const {
  return engine::receipt_for(batch_->wait().front());
}

void PendingPublish::then(std::function<void(const PublishResult&)> callback) const {
  batch_->then(std::move(callback));
}

Connection::Connection(std::shared_ptr<engine::Session> session) : session_(std::move(session)) {}

Receipt Connection::publish(Outgoing message) const {
  return PendingPublish(session_->publish(alone(std::move(message)), true)).get();
}

PendingPublish Connection::publish_async(Outgoing message) const {
  auto batch = session_->publish(alone(std::move(message)), false);
  if (engine::Job* job = engine::current_job()) job->scope.add_publish(batch);
  return PendingPublish(std::move(batch));
}

std::vector<Receipt> Connection::publish_batch(std::vector<Outgoing> messages) const {
  const auto batch = session_->publish(std::move(messages), true);
  const std::vector<PublishResult>& results = batch->wait();
  if (!batch->confirmed()) throw BatchError(results);
  std::vector<Receipt> receipts(results.size());
  std::ranges::transform(results, receipts.begin(), engine::receipt_for);
  return receipts;
}

const Limits& Connection::limits() const noexcept {
  return session_->options().limits;
}

void Connection::declare(const std::string& queue, const ConsumerOptions& options) const {
  const QueueSpec spec = session_->spec_for(queue, options);
  session_->connected().declare(spec, session_->operation_deadline());
}

QueueCounts Connection::count(const std::string& queue, const ConsumerOptions& options) const {
  const QueueSpec spec = session_->spec_for(queue, options);
  return session_->connected().count(spec, session_->operation_deadline());
}

Connection connect(const Broker& broker, Options options) {
  auto session = std::make_shared<engine::Session>(broker, std::move(options));
  session->connected();
  return Connection(std::move(session));
}

}  // namespace ferry
