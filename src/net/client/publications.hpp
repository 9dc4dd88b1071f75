#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include <ferry/driver.hpp>

#include "net/client/gate.hpp"

namespace ferry::net {

/// One call of `Driver::publish`. It is answered once: when every message is, or at its deadline.
class Publication {
 public:
  Publication(EventLoop& loop, std::vector<Outgoing> outgoing, Driver::PublishCallback done);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication();

  /// Says that a message is about to be sent. False if it is too late: it has been refused.
  [[nodiscard]] bool sending(std::size_t index);
  void answer(std::size_t index, PublishResult result);
  /// Answers the rest: as unknown if they were sent, else as refused.
  void give_up(const std::string& cause);

  /// The driver may move from these.
  std::vector<Outgoing> messages;

 private:
  friend class Publications;
  enum class Stage { waiting, sent, answered };

  void finish();

  Timer timeout_;
  Driver::PublishCallback done_;
  std::vector<Stage> stages_;
  std::vector<PublishResult> results_;
  std::size_t unanswered_;
  Task finished_;
  std::size_t weight_ = 0;
  /// The total that counts `weight_`, from the deadline until the connection lets go of this.
  std::shared_ptr<std::size_t> overdue_;
};

/// The publishes under way. The destructor gives up on them.
class Publications {
 public:
  explicit Publications(EventLoop& loop) : loop_(loop) {}
  Publications(const Publications&) = delete;
  Publications& operator=(const Publications&) = delete;
  ~Publications();

  std::shared_ptr<Publication> begin(std::vector<Outgoing> messages, Deadline deadline,
                                     Driver::PublishCallback done);
  void when_idle(Task task);

  /// Whether the connection still holds too much that has timed out: see core/overdue.hpp.
  [[nodiscard]] bool clogged() const;

 private:
  EventLoop& loop_;
  std::unordered_set<std::shared_ptr<Publication>> open_;
  Task on_idle_;
  std::shared_ptr<std::size_t> overdue_ = std::make_shared<std::size_t>(0);
};

}  // namespace ferry::net
