#include "outbox/flights.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "engine/session.hpp"
#include "policy/limits.hpp"

namespace ferry::outbox {

Flights::Flights(Connection connection) : connection_(std::move(connection)) {}

void Flights::launch(std::vector<DueRow> rows) {
  std::deque<Lane> lanes;
  std::map<std::pair<std::string, std::string>, Lane*> by_key;
  for (DueRow& row : rows) {
    Lane* unkeyed = nullptr;
    const auto& key = row.outgoing.message.key;
    Lane*& lane = key ? by_key[{row.outgoing.queue, *key}] : unkeyed;
    if (lane == nullptr) lane = &lanes.emplace_back();
    lane->push_back(std::move(row));
  }
  for (Lane& lane : lanes) send_first(std::move(lane));
}

void Flights::send_first(Lane lane) {
  if (lane.empty() || flying_.contains(lane.front().row.id)) return;
  DueRow due = std::move(lane.front());
  lane.pop_front();

  const auto& names = engine::Session::of(connection_)->names();
  const auto excess = policy::excess(due.outgoing.message, connection_.limits(), names);
  if (excess || !due.damage.empty()) {
    answers.failed.push_back({.row = due.row,
                              .history = due.history,
                              .queue = due.outgoing.queue,
                              .result = {.status = PublishStatus::refused,
                                         .error = excess.value_or(due.damage),
                                         .id = due.outgoing.message.id},
                              .unfit = true,
                              .serial = ++serial_});
    return;
  }

  const std::int64_t id = due.row.id;
  Flight flight{due.row, due.history, due.outgoing.queue, due.bytes, ++serial_};
  connection_.publish_async(std::move(due.outgoing))
      .then([mailbox = mailbox_, id](const PublishResult& result) {
        const std::lock_guard lock(mailbox->mutex);
        mailbox->results.emplace_back(id, result);
        mailbox->changed.notify_one();
      });
  bytes_ += flight.bytes;
  flying_.emplace(id, std::move(flight));
  lanes_.emplace(id, std::move(lane));
}

void Flights::await(Deadline deadline) {
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->changed.wait_until(lock, deadline,
                               [this] { return mailbox_->woken || !mailbox_->results.empty(); });
  mailbox_->woken = false;
  auto results = std::exchange(mailbox_->results, {});
  lock.unlock();

  // Every answer is noted before any publish, which may throw.
  std::deque<Lane> freed;
  for (auto& [row, result] : results) {
    auto behind = lanes_.extract(row);
    if (behind && result.status == PublishStatus::confirmed) {
      freed.push_back(std::move(behind.mapped()));
    }
    take(row, std::move(result));
  }
  for (Lane& lane : freed) send_first(std::move(lane));
}

void Flights::take(std::int64_t row, PublishResult result) {
  Flight flight = std::move(flying_.extract(row).mapped());
  bytes_ -= flight.bytes;
  if (result.status == PublishStatus::confirmed) {
    latest_confirmed_ = std::max(latest_confirmed_, flight.serial);
    return answers.confirmed.push_back(flight.row);
  }
  answers.failed.push_back({.row = flight.row,
                            .history = flight.history,
                            .queue = std::move(flight.queue),
                            .result = std::move(result),
                            .serial = flight.serial});
}

void Flights::wake() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->woken = true;
  mailbox_->changed.notify_one();
}

std::vector<RowId> Flights::unanswered() const {
  std::vector<RowId> rows;
  rows.reserve(flying_.size());
  for (const auto& [id, flight] : flying_) rows.push_back(flight.row);
  return rows;
}

}  // namespace ferry::outbox
