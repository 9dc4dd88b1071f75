#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include <ferry/clock.hpp>
#include <ferry/detail/scope.hpp>

#include "policy/plan.hpp"
#include "policy/verdict.hpp"

namespace ferry::engine {

struct Job;
struct Lane;
class PublishBatch;
class Session;

/// What all of a consumer's jobs have in common. Any thread may read it.
struct Station {
  policy::Plan plan;
  const Options& options;
  Logger logger;
  std::string_view driver;
  Session* session = nullptr;  ///< For replies.
  std::string group{};         ///< Set before any worker starts.
  std::atomic<policy::Phase> phase = policy::Phase::serving;

  [[nodiscard]] bool is_watched() const {
    return !options.hooks.around_delivery.empty() || !options.hooks.on_delivery.empty();
  }
};

/// What a handler can touch from any thread during one attempt. Most attempts touch none of it, and
/// then it costs no lock and no allocation.
class AttemptScope {
 public:
  std::stop_token stop_token();
  /// The caller requests the stop once it holds no lock, since that runs the handler's callbacks.
  std::stop_source stop_source();
  std::string id();

  void add_publish(std::shared_ptr<PublishBatch> batch);
  std::vector<std::shared_ptr<PublishBatch>> publishes();
  std::vector<std::shared_ptr<PublishBatch>> take_publishes();

  void reset();

 private:
  std::atomic<bool> touched_ = false;
  std::mutex mutex_;
  std::stop_source stop_{std::nostopstate};
  std::string id_;
  std::vector<std::shared_ptr<PublishBatch>> publishes_;
};

using Alarms = std::multimap<Clock::TimePoint, Job*>;

enum class Stage {
  free,
  unread,    ///< Awaits being opened, and the functions that derive its id, key or type.
  reading,   ///< Is with those functions.
  behind,    ///< Awaits its turn in a lane.
  ready,     ///< Awaits a slot, or the rest of its batch.
  clearing,  ///< At most once: has a slot, and awaits the ack that precedes its run.
  cleared,   ///< At most once: is acked, and so must run.
  marked,    ///< A suspect whose crash mark is durable, and which is next to run.
  running,
  waiting,   ///< Sits out a retry delay.
  cooling,   ///< Sits out the pause after a copy that failed.
  settling,  ///< Has a step under way.
};

enum class IdSource { message, made_up, derived };

/// One delivery, from its arrival until it is settled. The consumer's mutex guards it, but the
/// worker that runs it may read it without, and owns the last group of members.
struct Job {
  Job(const Station& home, std::uint32_t place) : station(home), slot(place) {}

  const Station& station;
  const std::uint32_t slot;

  std::shared_ptr<const Envelope> envelope;
  std::shared_ptr<const Envelope> sealed;  ///< As the broker has it, once `envelope` is opened.
  Token token;
  std::optional<Position> position;
  Timestamp received_at;
  std::uint64_t arrival = 0;
  const policy::Handler* handler = nullptr;
  int attempt = 1;
  int stored_attempt = 1;  ///< What the broker would say if the message came again.
  bool redelivered = false;

  Stage stage = Stage::free;
  bool recalled = false;
  Clock::TimePoint retry_due;
  std::optional<Alarms::iterator> alarm;
  Clock::TimePoint started;
  bool holds_slot = false;  ///< In a batch, only the last does.
  bool probing = false;     ///< It runs to learn whether an outage is over.

  Action action = Action::ack;  ///< Of the step under way.
  std::uint64_t ticket = 0;
  bool copied = false;           ///< The broker has confirmed a copy, so the ack only tidies up.
  bool condemned = false;        ///< It keeps its crash marks until its dead letter is stored.
  bool failed_in_drain = false;  ///< A step of its settlement did.

  Lane* lane = nullptr;
  Job* next_in_lane = nullptr;
  bool turned_back = false;
  bool keeps_place = false;  ///< Only this process can keep the rest of its key behind it.

  bool suspect = false;  ///< It runs alone, under a crash mark.
  int crashes = 0;       ///< The marks that it had before.

  std::uint64_t finish_serial = 0;  ///< Names the one call of `Finish` that is awaited.
  int awaited = 0;                  ///< Things that must end before an asynchronous attempt does.

  Message message{*this};
  AttemptScope scope;
  detail::Scope objects;
  IdSource id_source = IdSource::message;
  std::exception_ptr unreadable;  ///< What the sealer or a deriving function threw.
  bool for_another = false;       ///< This process lacks its key, or a handler of its version.
  bool repeats_failure = false;   ///< An earlier member of its batch met the same outage.
  bool met_outage = false;        ///< The handler failed in a way that may pass.
  std::shared_ptr<PublishBatch> reply;  ///< Sent, and to be awaited before the settlement.
  std::chrono::steady_clock::time_point began;
  std::vector<Hooks::AfterDelivery> after;
  std::vector<Hooks::AfterDelivery> finishers;  ///< Of `objects`.
  policy::Ending ending;
  std::optional<DeliveryResult> refusal;  ///< Set if the handler was not to be run.
};

/// What a job's members of these names become once it is read.
struct Reading {
  std::shared_ptr<const Envelope> envelope{};
  std::shared_ptr<const Envelope> sealed{};
};

/// A consumer's jobs. They are reused, and never move.
class Jobs {
 public:
  explicit Jobs(const Station& station) : station_(station) {}

  Job& acquire();
  void retire(Job& job);

  /// Gives `job` a ticket that no earlier step of its slot has had.
  std::uint64_t new_ticket(Job& job);
  /// Null if the ticket has been answered already.
  Job* redeem(std::uint64_t ticket);

  [[nodiscard]] std::size_t held() const { return all_.size() - free_.size(); }
  [[nodiscard]] std::size_t count_if(const auto& holds) const {
    return std::ranges::count_if(all_, holds);
  }
  /// Those that are held, in the order of their arrival.
  std::vector<Job*> in_order();

 private:
  const Station& station_;
  std::deque<Job> all_;
  std::vector<Job*> free_;
  std::uint64_t arrivals_ = 0;
  std::uint32_t tickets_ = 0;
};

/// Waits for the publishes begun so far, and returns the first failure that nobody has seen.
std::exception_ptr await_publishes(Job& job);

/// The job that publishes on this thread belong to, if any. `InDelivery` sets it.
Job* current_job() noexcept;

}  // namespace ferry::engine
