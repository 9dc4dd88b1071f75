#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <ferry/connection.hpp>

#include "outbox/store.hpp"

namespace ferry::outbox {

struct FailedPublish {
  RowId row;
  History history;  ///< Before this failure.
  std::string queue;
  PublishResult result;
  bool unfit = false;  ///< No broker was asked: the row is damaged, or past a limit.
  std::uint64_t serial = 0;
};

/// What the broker has answered, and the table does not show yet.
struct Answers {
  std::vector<RowId> confirmed;
  std::vector<FailedPublish> failed;
};

/// The publishes of a relay. A row is sent only once the one before it in its key is confirmed: a
/// broker may refuse one message and take the next. So the first copies of a key's messages are in
/// order whatever fails, and however many relays run. One thread uses this, but any may `wake` it.
class Flights {
 public:
  explicit Flights(Connection connection);

  /// Sends the first row of each key, and keeps the others for `await`.
  void launch(std::vector<DueRow> rows);
  /// Waits for an answer, a `wake` or the deadline. A confirmation sends the next row of its key.
  void await(Deadline deadline);
  void wake();
  /// Whether a row of the latest `launch` awaits its answer.
  [[nodiscard]] bool busy() const { return !lanes_.empty(); }
  /// Forgets the rows that are not sent yet. The answers of the others may still come.
  void cut_short() { lanes_.clear(); }

  [[nodiscard]] std::vector<RowId> unanswered() const;
  [[nodiscard]] std::size_t unanswered_bytes() const { return bytes_; }
  [[nodiscard]] bool overtaken(const FailedPublish& failed) const {
    return failed.history.overtaken || latest_confirmed_ > failed.serial;
  }

  Answers answers;

 private:
  struct Flight {
    RowId row;
    History history;
    std::string queue;
    std::size_t bytes;
    std::uint64_t serial;
  };

  /// It outlives the relay if a publish does.
  struct Mailbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<std::pair<std::int64_t, PublishResult>> results;
    bool woken = false;
  };

  using Lane = std::list<DueRow>;

  void send_first(Lane lane);
  void take(std::int64_t row, PublishResult result);

  Connection connection_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::map<std::int64_t, Flight> flying_;
  std::map<std::int64_t, Lane> lanes_;  ///< What waits behind each row that is under way.
  std::size_t bytes_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t latest_confirmed_ = 0;
};

}  // namespace ferry::outbox
