#include "drivers/sqs/batcher.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "drivers/sqs/service_limits.hpp"

namespace ferry::sqs {
namespace {

constexpr std::size_t max_requests = 16;
/// How long a batch that is not full waits for more, and only while another is on the wire.
constexpr Duration linger{20};

/// SQS can refuse a whole request for what is wrong with one entry.
bool may_blame_one_entry(const Reply& reply) {
  return reply.trouble == Trouble::refused &&
         (reply.code.starts_with("Invalid") || reply.code.ends_with("BatchRequestTooLong"));
}

}  // namespace

struct Batcher::Pending {
  Entry entry;
  Deadline added_at{};
  Loop::Timer expiry{};
  bool finished = false;
  bool on_the_wire = false;
  bool alone = false;
  bool maybe_applied = false;
  std::string last_error{};
  net::Backoff backoff{};
  Deadline retry_at{};
};

Batcher::Batcher(Client& client, std::string action, std::string queue)
    : client_(client),
      call_{.action = std::move(action), .queue = std::move(queue)},
      alarm_(client.loop()) {}

void Batcher::add(Entry entry) {
  auto pending = std::make_shared<Pending>(Pending{std::move(entry), Loop::now()});
  pending->expiry = client_.loop().call_at(pending->entry.deadline, [this, pending] {
    give_up(*pending, "SQS did not answer " + call_.action + " in time");
  });
  wake_by(pending->added_at);
  pending_.push_back(std::move(pending));
}

void Batcher::abandon() {
  for (const auto& pending : std::exchange(pending_, {})) {
    give_up(*pending, "the SQS driver was closed");
  }
}

void Batcher::wake_by(Deadline due) {
  alarm_.ring_by(due, [this] { pump(); });
}

void Batcher::pump() {
  pending_.remove_if([](const auto& pending) { return pending->finished; });
  if (Loop::now() < resume_at_) {
    wake_by(resume_at_);
    return;
  }
  while (requests_ < (proven_ ? max_requests : 1)) {
    auto batch = next_batch();
    if (batch.empty()) return;
    send(std::move(batch));
  }
}

Batcher::Batch Batcher::next_batch() {
  const auto now = Loop::now();
  auto blocked = busy_lanes_;
  Batch batch;
  std::size_t bytes = 0;
  for (const auto& pending : pending_) {
    const auto& entry = pending->entry;
    if (pending->finished || pending->on_the_wire || blocked.contains(entry.lane)) continue;
    if (entry.obsolete && entry.obsolete()) {
      give_up(*pending, "withdrawn");
      continue;
    }
    if (pending->retry_at > now) {
      wake_by(pending->retry_at);
      if (!entry.lane.empty()) blocked.insert(entry.lane);
      continue;
    }
    bytes += entry.payload_bytes;
    if (!batch.empty() && (pending->alone || bytes > max_payload_bytes)) return batch;
    batch.push_back(pending);
    if (pending->alone || batch.size() == max_batch_entries) return batch;
  }
  if (batch.empty() || requests_ == 0 || batch.front()->added_at + linger <= now) return batch;
  wake_by(batch.front()->added_at + linger);
  return {};
}

void Batcher::send(Batch batch) {
  std::vector<std::string_view> entries;
  Deadline latest{};
  for (const auto& pending : batch) {
    pending->on_the_wire = true;
    entries.emplace_back(pending->entry.fields);
    latest = std::max(latest, pending->entry.deadline);
    if (!pending->entry.lane.empty()) busy_lanes_.insert(pending->entry.lane);
  }
  auto call = call_;
  call.fields = batch_request(entries);
  ++requests_;
  client_.call(std::move(call), latest,
               [this, batch = std::move(batch)](const Reply& reply) { on_reply(batch, reply); });
}

void Batcher::on_reply(const Batch& batch, const Reply& reply) {
  const auto now = Loop::now();
  --requests_;
  proven_ = reply.ok();
  last_error_ = reply.error;
  if (reply.ok()) backoff_.reset();
  // Requests that fail together lengthen the pause once.
  if (reply.worth_repeating() && resume_at_ <= now) {
    resume_at_ = now + backoff_.next(core::random_fraction());
  }

  const auto replies = entry_replies(batch, reply);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    auto& pending = *batch[index];
    const auto& answer = replies[index];
    pending.on_the_wire = false;
    pending.maybe_applied = pending.maybe_applied || answer.maybe_applied;
    pending.last_error = answer.error;
    busy_lanes_.erase(pending.entry.lane);
    if (batch.size() > 1 && may_blame_one_entry(reply)) {
      pending.alone = true;
    } else if (!answer.worth_repeating()) {
      finish(pending, answer);
    } else if (reply.ok()) {
      pending.retry_at = now + pending.backoff.next(core::random_fraction());
    }
  }
  wake_by(now);
}

std::vector<Reply> Batcher::entry_replies(const Batch& batch, const Reply& reply) const {
  std::vector<Reply> replies(batch.size(), reply.ok() ? Reply{} : reply);
  if (!reply.ok()) return replies;
  const auto answers = read_batch(reply.body, batch.size());
  std::set<std::string_view> overtaken;
  for (auto index = batch.size(); index-- > 0;) {
    const auto& [answered, error] = answers[index];
    const auto& lane = batch[index]->entry.lane;
    if (answered && !error) {
      if (!lane.empty()) overtaken.insert(lane);
      continue;
    }
    auto& failed = replies[index];
    failed = entry_reply(call_, error.value_or(ServiceError{.code = "no answer for this entry"}));
    failed.maybe_applied = !answered;
    if (overtaken.contains(lane)) {
      failed.trouble = Trouble::refused;
      failed.error += "; a later message of its group was stored, so it was not sent again";
    }
  }
  return replies;
}

void Batcher::give_up(Pending& pending, const std::string& why) {
  const auto& cause = pending.last_error.empty() ? last_error_ : pending.last_error;
  finish(pending, {.trouble = Trouble::transient,
                   .error = cause.empty() ? why : why + ": " + cause,
                   .maybe_applied = pending.on_the_wire});
}

void Batcher::finish(Pending& pending, Reply reply) {
  if (std::exchange(pending.finished, true)) return;
  client_.loop().cancel(pending.expiry);
  wake_by(Loop::now());
  reply.maybe_applied = reply.maybe_applied || pending.maybe_applied;
  std::exchange(pending.entry.done, nullptr)(reply);
}

void Batchers::abandon() {
  for (auto& [_, batcher] : batchers_) batcher.abandon();
}

Batcher& Batchers::get(const std::string& action, const std::string& queue) {
  // Two batchers for one queue, by its name and by its URL, promise no order between them.
  return batchers_.try_emplace({action, queue}, client_, action, queue).first->second;
}

}  // namespace ferry::sqs
