#include "publish/pipeline.hpp"

#include <utility>

namespace ferry::cli {
namespace {

// Enough for full batches, and few enough for a slow broker to confirm within the timeout.
constexpr std::size_t max_unconfirmed = 1000;
constexpr std::size_t max_unconfirmed_bytes = std::size_t{8} << 20U;

bool has_failed(const PendingPublish& publish) {
  try {
    if (publish.ready()) publish.get();
    return false;
  } catch (const PublishError&) {
    return true;
  }
}

}  // namespace

void Pipeline::send(std::uint64_t line, Outgoing message) {
  const auto bytes = message.message.body.size();
  unconfirmed_.push_back({line, bytes, connection_.publish_async(std::move(message))});
  unconfirmed_bytes_ += bytes;
  // A message past a limit fails at once, and then no later line need overtake it.
  if (has_failed(unconfirmed_.back().result)) finish();
  while (unconfirmed_.size() >= max_unconfirmed || unconfirmed_bytes_ >= max_unconfirmed_bytes) {
    await_oldest();
  }
}

void Pipeline::collect() {
  while (!unconfirmed_.empty() && unconfirmed_.front().result.ready()) await_oldest();
}

void Pipeline::finish() {
  while (!unconfirmed_.empty()) await_oldest();
}

void Pipeline::await_oldest() {
  const auto sent = std::move(unconfirmed_.front());
  unconfirmed_.pop_front();
  unconfirmed_bytes_ -= sent.bytes;

  auto status = PublishStatus::confirmed;
  try {
    sent.result.get();
    ++confirmed_;
  } catch (const PublishError& error) {
    status = error.code() == ErrorCode::refused ? PublishStatus::refused : PublishStatus::unknown;
    if (!fault_) fault_ = {sent.line, error.what()};
  }
  if (spans_.empty() || spans_.back().status != status) spans_.push_back({status, sent.line, 0});
  spans_.back().last = sent.line;
}

}  // namespace ferry::cli
