#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "drivers/sqs/client.hpp"
#include "net/backoff.hpp"

namespace ferry::sqs {

struct Entry {
  Fields fields{};
  std::size_t payload_bytes = 0;
  /// Entries that share a lane take effect in the order that they were added.
  std::string lane{};
  Deadline deadline{};
  /// If given, it is asked before each try, and true withdraws the entry.
  std::function<bool()> obsolete{};
  /// Called once, by the deadline, and never from within `add`.
  std::function<void(const Reply&)> done{};
};

/// Sends one action's entries for one queue, ten to a request and several requests at a time. Each
/// entry succeeds, is tried again or fails by itself. It lives on the loop.
class Batcher {
 public:
  Batcher(Client& client, std::string action, std::string queue);

  void add(Entry entry);
  /// Fails every entry now.
  void abandon();

 private:
  struct Pending;
  using Batch = std::vector<std::shared_ptr<Pending>>;

  void wake_by(Deadline due);
  void pump();
  Batch next_batch();
  void send(Batch batch);
  void on_reply(const Batch& batch, const Reply& reply);
  [[nodiscard]] std::vector<Reply> entry_replies(const Batch& batch, const Reply& reply) const;
  void give_up(Pending& pending, const std::string& why);
  void finish(Pending& pending, Reply reply);

  Client& client_;
  Call call_;
  Alarm alarm_;
  /// In the order added. An entry keeps its place while it is on the wire.
  std::list<std::shared_ptr<Pending>> pending_;
  std::set<std::string> busy_lanes_;
  std::size_t requests_ = 0;

  /// Until a request succeeds, and again after one fails, only one is made at a time.
  bool proven_ = false;
  std::string last_error_;
  net::Backoff backoff_;
  Deadline resume_at_{};
};

/// The batchers of one driver, made when first needed.
class Batchers {
 public:
  explicit Batchers(Client& client) : client_(client) {}

  Batcher& sends(const std::string& queue) { return get("SendMessageBatch", queue); }
  Batcher& deletes(const std::string& queue) { return get("DeleteMessageBatch", queue); }
  Batcher& visibility(const std::string& queue) {
    return get("ChangeMessageVisibilityBatch", queue);
  }
  void abandon();

 private:
  Batcher& get(const std::string& action, const std::string& queue);

  Client& client_;
  std::map<std::pair<std::string, std::string>, Batcher> batchers_;
};

}  // namespace ferry::sqs
