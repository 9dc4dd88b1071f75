#include "requests/calls.hpp"

#include <future>
#include <utility>

#include <ferry/caller.hpp>

#include "core/text.hpp"
#include "engine/publish_batch.hpp"
#include "policy/copies.hpp"
#include "policy/verdict.hpp"

namespace ferry::requests {
namespace {

thread_local const Calls* calls_of_this_thread = nullptr;

}  // namespace

Call::Call(std::string request_id, Duration patience)
    : id(std::move(request_id)),
      timeout(patience),
      deadline(std::chrono::steady_clock::now() + patience) {}

std::vector<Callback> Call::end(Answer answer) {
  const std::lock_guard lock(mutex_);
  answer_ = std::move(answer);
  ended_.notify_all();
  return std::move(callbacks_);
}

bool Call::has_ended() {
  const std::lock_guard lock(mutex_);
  return answer_.has_value();
}

const Envelope& Call::reply() {
  sent->count_as_seen();  // Whatever became of it, the caller now hears.
  std::unique_lock lock(mutex_);
  // The timer's thread may be this one, or be busy with a callback.
  if (!ended_.wait_until(lock, deadline, [this] { return answer_.has_value(); })) {
    std::rethrow_exception(timeout_error());
  }
  if (const auto* failure = std::get_if<std::exception_ptr>(&*answer_)) {
    std::rethrow_exception(*failure);
  }
  return std::get<Envelope>(*answer_);
}

void Call::then(Callback callback) {
  std::unique_lock lock(mutex_);
  if (!answer_) return callbacks_.push_back(std::move(callback));
  lock.unlock();
  callback();
}

std::exception_ptr Call::timeout_error() const {
  return std::make_exception_ptr(NoReply(id, "none came in " + core::describe(timeout)));
}

std::optional<std::string> Calls::add(const std::string& correlation_id,
                                      std::shared_ptr<Call> call) {
  const std::lock_guard lock(mutex_);
  if (closed_) return "the connection is closed";
  if (waiting_.size() >= capacity_) {
    return std::to_string(capacity_) + " requests await replies, which is max_pending_publishes";
  }
  const auto timer =
      clock_->call_at(call->deadline, [weak = weak_from_this(), correlation_id, call] {
        if (const auto self = weak.lock()) self->end(correlation_id, call->timeout_error());
      });
  waiting_.emplace(correlation_id, Entry{std::move(call), timer});
  return std::nullopt;
}

bool Calls::end(const std::string& correlation_id, Answer answer) {
  const std::lock_guard lock(mutex_);
  const auto entry = waiting_.extract(correlation_id);
  if (!entry) return false;
  clock_->cancel(entry.mapped().timer);
  for (Callback& callback : entry.mapped().call->end(std::move(answer))) {
    clock_->call_at({}, [self = shared_from_this(), callback = std::move(callback)] {
      calls_of_this_thread = self.get();
      try {
        callback();
      } catch (...) {
        self->logger_.error(
            "a request's callback failed",
            {{"error", policy::bounded_error(policy::text_of(std::current_exception()))}});
      }
    });
  }
  return true;
}

void Calls::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto left = waiting_;
  lock.unlock();
  for (const auto& [correlation_id, entry] : left) {
    end(correlation_id, std::make_exception_ptr(NoReply(entry.call->id, "the caller was closed")));
  }
}

void Calls::await_callbacks() {
  if (calls_of_this_thread == this) return;
  const auto last = std::make_shared<std::promise<void>>();
  const auto reached = last->get_future();
  clock_->call_at({}, [last] { last->set_value(); });
  reached.wait();
}

}  // namespace ferry::requests
