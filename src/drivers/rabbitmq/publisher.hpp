#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "drivers/rabbitmq/declarer.hpp"
#include "drivers/rabbitmq/messages.hpp"

namespace ferry::rabbitmq {

/// Publishes in order on one confirming channel, without waiting for each answer.
///
/// The broker refuses a message that is too large, or for an exchange that is missing or forbidden,
/// by closing the channel, which leaves the fate of its neighbours unknown. So the first message of
/// each such kind travels alone.
class Publisher final : private Channel::Listener {
 public:
  Publisher(Connector& connector, const Options& options);

  /// May call `done` before it returns.
  void publish(std::vector<Publication> publications, Deadline deadline,
               Driver::PublishCallback done);
  /// Calls `done` once every publish has been answered, which is by `deadline`.
  void flush(Deadline deadline, std::function<void()> done);

 private:
  struct Batch {
    std::vector<PublishResult> results;
    std::size_t unanswered;
    Deadline deadline;
    Driver::PublishCallback done;
  };
  /// Where one message's result goes. It has no batch once it is answered.
  struct Slot {
    std::shared_ptr<Batch> batch;
    std::size_t index = 0;

    void answer(PublishStatus status, std::string error = {});
  };
  struct Waiting {
    Slot slot;
    Publication publication;
  };
  struct Sent {
    Slot slot;
    std::string exchange;
    std::string routing_key;
    std::string id;
    std::string properties;
    std::size_t size = 0;
    std::size_t body_hash = 0;
    bool mandatory = true;
    bool delayed = false;
    bool to_topic = false;
    bool returned = false;
  };
  using Route = std::pair<std::string, std::string>;  ///< An exchange and a user id.

  /// What has been learnt on the present channel.
  struct Known {
    bool confirming = false;
    std::uint64_t last_tag = 0;
    std::set<Route> accepted_routes{};
    std::size_t accepted_size = max_frame_size;
    std::optional<Route> on_trial{};
    bool shared_plan_done = false;
    int delay_levels = 0;
    /// When each exit was last seen to be bound to the delay levels.
    std::map<Exit, Deadline> delay_exits{};
  };

  void on_open() override;
  void on_method(const Method& method) override;
  void on_content(Content& returned) override;
  void on_writable() override { pump(); }
  void on_closed(const Fault& fault) override;

  void pump();
  bool send_first();
  [[nodiscard]] Plan prerequisites(const Publication& publication) const;
  void declare_for_first(Plan plan);
  void refuse_first(const std::string& cause);
  void refuse_for_topic(const Batch* batch, const std::string& topic);
  void on_confirm(std::uint64_t tag, bool multiple, bool accepted);
  void conclude(Sent& sent, bool accepted);
  void answer(Sent& sent, PublishStatus status, std::string error = {});
  void watch(Deadline deadline);
  void expire();
  void drop_channel();

  Connector& connector_;
  const DelayLevels levels_;
  const Plan shared_plan_;
  std::optional<Channel> channel_;
  std::optional<Declarer> declarer_;
  Known known_;
  Pool pool_;

  std::deque<Waiting> waiting_;
  /// By tag. One that ran out of time stays, lest its return be taken for that of a later twin.
  std::map<std::uint64_t, Sent> sent_;
  std::size_t unanswered_ = 0;  ///< Of those sent.

  net::Timer timer_;
  Deadline next_expiry_ = Deadline::max();
  Deadline flush_deadline_ = Deadline::max();
  std::function<void()> flushed_;
};

}  // namespace ferry::rabbitmq
