// Ferry on Redis Streams, against pipelined loops on hiredis.

#include <memory>
#include <span>

#include <hiredis/hiredis.h>

#include <ferry/drivers/redis.hpp>

#include "core/random.hpp"
#include "core/wire.hpp"
#include "pairs/pairs.hpp"

namespace ferry::bench {
namespace {

redis::Options server() {
  return redis::parse_url(require_env("FERRY_TEST_REDIS_URL"));
}

class Pipeline {
 public:
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

  void append(const std::vector<std::string_view>& words) {
    starts_.clear();
    sizes_.clear();
    for (const auto word : words) {
      starts_.push_back(word.data());
      sizes_.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts_.data(),
                           sizes_.data());
    ++unanswered_;
  }

  [[nodiscard]] int unanswered() const { return unanswered_; }

  /// Sends every command, and waits for no reply.
  void write() {
    for (int done = 0; done == 0;) {
      if (redisBufferWrite(context_.get(), &done) != REDIS_OK) {
        throw std::runtime_error(context_->errstr);
      }
    }
  }

  /// Sends every command, checks every reply, and returns the last.
  Reply finish() {
    Reply reply{nullptr, freeReplyObject};
    for (; unanswered_ > 0; --unanswered_) {
      void* next = nullptr;
      if (redisGetReply(context_.get(), &next) != REDIS_OK) {
        throw std::runtime_error(context_->errstr);
      }
      reply.reset(static_cast<redisReply*>(next));
      if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error(reply->str);
    }
    return reply;
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_{
      redisConnect(server().host.c_str(), server().port), redisFree};
  std::vector<const char*> starts_;
  std::vector<std::size_t> sizes_;
  int unanswered_ = 0;
};

std::string_view text_of(const redisReply* reply) {
  return {reply->str, reply->len};
}

// Like Ferry, it acks and deletes one batch and reads the next in a single round trip.
void consume(const Work& work, Run& run) {
  Pipeline redis;
  const auto count = std::to_string(work.window);
  while (!run.all_arrived()) {
    redis.append({"XREADGROUP", "GROUP", "ferry", "raw", "COUNT", count, "BLOCK", "30000",
                  "STREAMS", work.queue, ">"});
    const auto reply = redis.finish();
    if (reply->type != REDIS_REPLY_ARRAY) throw std::runtime_error("no message came");

    std::vector<std::string_view> ack{"XACK", work.queue, "ferry"};
    std::vector<std::string_view> remove{"XDEL", work.queue};
    const auto* entries = reply->element[0]->element[1];
    for (const auto* entry : std::span(entries->element, entries->elements)) {
      run.arrived(sequence_of(decode<Order>(text_of(entry->element[1]->element[1]))));
      ack.push_back(text_of(entry->element[0]));
      remove.push_back(ack.back());
    }
    redis.append(ack);
    redis.append(remove);
  }
  redis.finish();
}

class StreamWriter final : public RawPublisher {
 public:
  StreamWriter(Work work, const Run& /*run*/, Pace pace) : work_{std::move(work)}, pace_{pace} {}

  void send(std::size_t sequence) override {
    if (redis_.unanswered() == work_.window) await_confirms();
    const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    redis_.append({"XADD", work_.queue, "*", "body", encode(make_order(sequence, work_.body_size)),
                   "x-ferry-id", core::new_id(), "x-ferry-type", "order.placed", "content-type",
                   "application/json", "x-ferry-timestamp", core::to_wire(now)});
    if (pace_ == Pace::one_by_one) redis_.write();
  }

  void await_confirms() override { redis_.finish(); }

 private:
  Work work_;
  Pace pace_;
  Pipeline redis_;
};

void delete_queue(const std::string& queue) {
  Pipeline redis;
  redis.append({"DEL", queue});
  redis.finish();
}

std::vector<Benchmark> suite() {
  return suite_for({.client = "hiredis",
                    .broker = [](const Run&) { return redis::driver(server()); },
                    .consuming = {.orders = {256, 60'000}, .of_16k = 4000, .of_1m = 128},
                    .with_defaults = 10'000,
                    .raw_consume = consume,
                    .publishing = {.orders = {256, 60'000}, .of_16k = 4000, .of_1m = 64},
                    .ferry_publish = publish_in_batches,
                    .raw_publisher = make_publisher<StreamWriter>,
                    .delete_queue = delete_queue});
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  return ferry::bench::run_suite(argc, argv, ferry::bench::suite());
}
