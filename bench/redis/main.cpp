// Ferry on Redis Streams, against pipelined loops on hiredis.

#include <memory>

#include <hiredis/hiredis.h>

#include <ferry/drivers/redis.hpp>

#include "core/random.hpp"
#include "core/wire.hpp"
#include "raw_client_pairs.hpp"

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
void consume(Run& run, int batch) {
  Pipeline redis;
  const auto count = std::to_string(batch);
  while (true) {
    redis.append(
        {"XREADGROUP", "GROUP", "ferry", "raw", "COUNT", count, "STREAMS", run.name(), ">"});
    const auto reply = redis.finish();
    if (reply->type != REDIS_REPLY_ARRAY) return;

    std::vector<std::string_view> ack{"XACK", run.name(), "ferry"};
    std::vector<std::string_view> remove{"XDEL", run.name()};
    const auto* entries = reply->element[0]->element[1];
    for (const auto* entry : std::span(entries->element, entries->elements)) {
      run.arrived(sequence_of(decode<Order>(text_of(entry->element[1]->element[1]))));
      ack.push_back(text_of(entry->element[0]));
      remove.push_back(ack.back());
    }
    redis.append(ack);
    redis.append(remove);
  }
}

void publish(Run& run, int batch) {
  Pipeline redis;
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    redis.append({"XADD", run.name(), "*", "body", encode(make_order(sequence)), "x-ferry-id",
                  core::new_id(), "x-ferry-type", "order.placed", "content-type",
                  "application/json", "x-ferry-timestamp", core::to_wire(now)});
    if ((sequence + 1) % batch == 0) redis.finish();
  }
  redis.finish();
  run.confirmed(run.messages());
}

void delete_queue(Run& run) {
  Pipeline redis;
  redis.append({"DEL", run.name()});
  redis.finish();
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  const RawClientPairs pairs{{.name = "hiredis",
                              .broker = [] { return ferry::redis::driver(server()); },
                              .consume = consume,
                              .publish = publish,
                              .delete_queue = delete_queue}};
  return run_suite(argc, argv,
                   {.pairs = {pairs.consuming(16, 20'000), pairs.consuming(256, 100'000),
                              pairs.publishing(256, 100'000)}});
}
