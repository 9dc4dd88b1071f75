// The state machine alone, on every kind of broker, with events in an order that a seed chooses.

#include <random>

#include <gtest/gtest.h>

#include "engine/model_broker.hpp"

namespace ferry::engine {
namespace {

using namespace std::chrono_literals;

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

 private:
  std::mt19937 random_;
};

Capabilities any_broker(Dice& dice) {
  const Duration in_process = dice.one_in(2) ? 0ms : 20ms;
  const Duration longest = dice.one_in(4) ? 30ms : forever;
  Capabilities can{
      .in_process_delay = in_process, .max_retry_delay = longest, .crash_marks = dice.one_in(2)};
  switch (dice.below(4)) {
    case 0:
      can.atomic_copies = can.blocks_keys = true;
      break;
    case 1:
      can.counts_attempts = can.blocks_keys = true;
      break;
    case 2:
      can.partitions = true;
      break;
    default:
      can.atomic_copies = dice.one_in(2);
  }
  return can;
}

policy::Plan any_plan(Dice& dice, const Options& app) {
  const Capabilities can = any_broker(dice);
  ConsumerOptions options;
  options.concurrency = 1 + dice.below(4);
  options.prefetch = *options.concurrency + dice.below(8);
  options.ordering = static_cast<Ordering>(dice.below(can.partitions ? 3 : 2));
  options.retry = Retry{.attempts = 1 + dice.below(4), .delay = 10ms, .max_delay = 30ms};
  if (!can.crash_marks && dice.one_in(3)) options.dead_letters = DeadLetters::off();
  if (dice.one_in(4)) options.type_from = [](const Envelope&) { return std::nullopt; };
  if (dice.one_in(4)) options.rate_limit = RateLimit{.per = 5ms, .burst = 1 + dice.below(3)};
  if (dice.one_in(4)) options.circuit_breaker = {.failures = 1 + dice.below(3), .pause = 10ms};
  HandlerDefinition handler;
  if (dice.one_in(4)) {
    handler.batch = {.batching = {.size = 1 + dice.below(*options.prefetch), .wait = 5ms},
                     .run = [](auto) { return std::vector<Outcome>(); }};
  } else {
    handler.run = [](const Message&) { return Outcome::ack(); };
  }
  return policy::Plan::make({.queue = "q", .options = options, .handlers = {handler}}, app, can);
}

class World {
 public:
  explicit World(unsigned seed) : dice_(seed) {
    if (!plan_.can.counts_attempts && dice_.one_in(3)) flow_.release_by_copy();
    for (int n = 0; n < 30; ++n) {
      const std::string key(1, static_cast<char>('a' + dice_.below(4)));
      const std::string id = key + std::to_string(100 + n);
      const bool suspect = plan_.can.crash_marks && dice_.one_in(3);
      broker_.add({.id = id, .key = key}, suspect ? 4 : 0, suspect ? dice_.below(4) : 0);
      open_.insert(id);
    }
  }

  void run() {
    const int drain_at = dice_.one_in(2) ? dice_.below(1500) : -1;
    for (int tick = 0; !is_over() && !::testing::Test::HasFailure(); ++tick) {
      ASSERT_LT(tick, 200'000) << "it makes no progress";
      if (tick == drain_at) {
        draining_ = true;
        flow_.drain();
      }
      if (faulty_ && tick < 2000) disturb();
      if (tick == 2000) flow_.resume();
      take_any_step();
      if (flow_.wants_trial() && dice_.one_in(3)) flow_.open_trial();
      if (flow_.in_trial()) flow_.advance_trial();
      ASSERT_EQ(flow_.held(), broker_.unfinished.size());
    }
    check_that_nothing_is_lost();
  }

 private:
  [[nodiscard]] bool is_over() const {
    return flow_.held() == 0 && broker_.quiet() && (draining_ || broker_.stored().empty());
  }

  void disturb() {
    if (dice_.one_in(400)) broker_.drop_link();
    if (dice_.one_in(200)) flow_.pause();
    if (dice_.one_in(50)) flow_.resume();
  }

  void take_any_step() {
    switch (dice_.below(8)) {
      case 0:
        // A few may still come after fetching has stopped.
        if (flow_.wants_messages() || dice_.one_in(30)) broker_.hand_out();
        break;
      case 1:
        broker_.take_steps_of(flow_);
        break;
      case 2:
        broker_.apply_step(faulty_ && dice_.one_in(12));
        break;
      case 3:
        broker_.tell(flow_);
        break;
      case 4:
        read();
        break;
      case 5:
        start();
        break;
      case 6:
        finish();
        break;
      default:
        clock_.time += Duration(dice_.below(4));
        flow_.ring_alarms();
    }
  }

  void read() {
    if (reading_ != nullptr) {
      flow_.finish_reading(*reading_, {.envelope = reading_->envelope});
      reading_ = nullptr;
    } else if (flow_.can_read()) {
      reading_ = &flow_.start_reading();
    }
  }

  void start() {
    if (!flow_.can_start()) return;
    EXPECT_FALSE(draining_) << "a handler started during the drain";
    EXPECT_LT(std::ranges::count_if(running_, &Job::holds_slot), plan_.concurrency);
    if (!flow_.batch_is_next()) return note_start(*flow_.start_next());
    const std::vector<Job*> batch = flow_.start_batch();
    EXPECT_LE(batch.size(), plan_.handlers[0].batch->batching.size);
    for (Job* job : batch) note_start(*job);
  }

  void note_start(Job& job) {
    if (!plan_.can.counts_attempts) {
      EXPECT_LE(job.attempt, plan_.retry.attempts);
    }
    if (plan_.ordering == Ordering::key) check_key_order(job);
    if (job.suspect) {
      EXPECT_TRUE(running_.empty() && reading_ == nullptr) << "a suspect did not run alone";
      EXPECT_TRUE(faulty_ || !broker_.holds_unmarked(job.token)) << "a suspect ran unmarked";
      EXPECT_TRUE(job.attempt == job.stored_attempt || job.crashes == 0)
          << "a failure counted as a crash";
    }
    for (const Job* other : running_) EXPECT_FALSE(other->suspect) << "a suspect had company";
    running_.push_back(&job);
  }

  void check_key_order(const Job& job) {
    const std::string& key = *job.envelope->key;
    for (const Job* other : running_)
      EXPECT_NE(other->envelope->key, key) << "a key ran twice at once";
    for (auto id = open_.lower_bound(key); id != open_.end() && *id < job.envelope->id; ++id) {
      EXPECT_TRUE(broker_.dead_lettered.contains(*id)) << job.envelope->id << " overtook " << *id;
    }
  }

  void finish() {
    if (running_.empty()) return;
    const auto chosen = running_.begin() + dice_.below(running_.size());
    Job& job = **chosen;
    running_.erase(chosen);
    const DeliveryResult result =
        policy::judge({any_outcome()}, plan_.retry, job.attempt, policy::Phase::serving);
    const bool dropped = result.verdict == Verdict::dead_letter && !plan_.spec.dead_letters.enabled;
    if (result.verdict == Verdict::ack || dropped) open_.erase(job.envelope->id);
    job.met_outage = result.verdict == Verdict::retry;
    flow_.finish(job, result);
  }

  Outcome any_outcome() {
    switch (dice_.below(10)) {
      case 0:
        return Outcome::release();
      case 1:
        return Outcome::reject();
      case 2:
        return Outcome::retry();
      case 3:
      case 4:
        return Outcome::retry(Duration(dice_.below(60)));
      default:
        return Outcome::ack();
    }
  }

  void check_that_nothing_is_lost() const {
    const auto stored = broker_.stored();
    for (const std::string& id : open_) {
      const std::size_t copies = stored.count(id) + broker_.dead_lettered.count(id);
      EXPECT_GE(copies, 1U) << id << " is lost";
      EXPECT_TRUE(faulty_ || copies == 1) << id << " was duplicated, though nothing failed";
    }
  }

  Dice dice_;
  Options options_{.requeue_delay = 15ms};
  Station station_{any_plan(dice_, options_), options_, {}, "model"};
  const policy::Plan& plan_ = station_.plan;
  SteppedClock clock_;
  Flow flow_{station_, clock_};
  ModelBroker broker_{plan_, clock_};
  bool faulty_ = !dice_.one_in(4);
  bool draining_ = false;
  std::set<std::string> open_;  ///< Neither handled nor dropped on purpose.
  std::vector<Job*> running_;
  Job* reading_ = nullptr;
};

TEST(FlowProperty, SettlesEachDeliveryOnceWithinItsBoundsAndInKeyOrder) {
  for (unsigned seed = 1; seed <= 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    World(seed).run();
  }
}

}  // namespace
}  // namespace ferry::engine
