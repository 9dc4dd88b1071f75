// Ferry on JetStream, against batched loops on nats.c's own JetStream calls.

#include <atomic>
#include <memory>

#include <ferry/drivers/nats.hpp>

#include "core/random.hpp"
#include "drivers/nats/dial.hpp"
#include "drivers/nats/layout.hpp"
#include "raw_client_pairs.hpp"

namespace ferry::bench {
namespace {

constexpr std::int64_t patience_ms = 30'000;

std::string server_url() {
  return require_env("FERRY_TEST_NATS_URL");
}

void check(natsStatus status) {
  if (status != NATS_OK) throw std::runtime_error(natsStatus_GetText(status));
}

class JetStream {
 public:
  explicit JetStream(const Run& run) : stream(nats::work_stream("ferry", run.name())) {
    natsConnection* connection = nullptr;
    check(natsConnection_ConnectTo(&connection, server_url().c_str()));
    connection_.reset(connection);

    jsOptions options;
    jsOptions_Init(&options);
    options.PublishAsync.ErrHandlerClosure = &refusals;
    options.PublishAsync.ErrHandler = [](jsCtx*, jsPubAckErr*, void* count) {
      ++*static_cast<std::atomic<std::size_t>*>(count);
    };
    jsCtx* context = nullptr;
    check(natsConnection_JetStream(&context, connection, &options));
    context_.reset(context);
  }

  [[nodiscard]] jsCtx* context() const { return context_.get(); }
  /// Spares the loop the millisecond that the library waits before it writes.
  void flush() const { check(natsConnection_Flush(connection_.get())); }

  const nats::Stream stream;
  std::atomic<std::size_t> refusals = 0;

 private:
  nats::ConnectionHandle connection_;
  std::unique_ptr<jsCtx, nats::Destroy<jsCtx_Destroy>> context_;
};

// Like Ferry, it has the last ack of each batch confirmed.
void consume(Run& run, int batch) {
  const JetStream server{run};
  jsSubOptions binding;
  jsSubOptions_Init(&binding);
  binding.Stream = server.stream.name.c_str();
  binding.Consumer = "ferry";
  natsSubscription* subscription = nullptr;
  check(js_PullSubscribe(&subscription, server.context(), nullptr, binding.Consumer, nullptr,
                         &binding, nullptr));
  const nats::SubscriptionHandle owner(subscription);

  while (!run.all_arrived()) {
    natsMsgList list{};
    check(natsSubscription_Fetch(&list, subscription, batch, patience_ms, nullptr));
    const std::span messages(list.Msgs, list.Count);
    for (auto* message : messages) {
      const std::string_view body(natsMsg_GetData(message), natsMsg_GetDataLength(message));
      run.arrived(sequence_of(decode<Order>(body)));
      check(message == messages.back() ? natsMsg_AckSync(message, nullptr, nullptr)
                                       : natsMsg_Ack(message, nullptr));
    }
    natsMsgList_Destroy(&list);
  }
}

void publish(Run& run, int batch) {
  const JetStream server{run};
  for (std::size_t sequence = 0; sequence < run.messages(); ++sequence) {
    const auto body = encode(make_order(sequence));
    const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    natsMsg* message = nullptr;
    check(natsMsg_Create(&message, server.stream.subject.c_str(), nullptr, body.data(),
                         static_cast<int>(body.size())));
    check(natsMsgHeader_Add(message, "x-ferry-id", core::new_id().c_str()));
    check(natsMsgHeader_Add(message, "x-ferry-type", "order.placed"));
    check(natsMsgHeader_Add(message, "content-type", "application/json"));
    check(natsMsgHeader_Add(message, "x-ferry-timestamp", core::to_wire(now).c_str()));
    check(js_PublishMsgAsync(server.context(), &message, nullptr));
    if ((sequence + 1) % batch == 0 || sequence + 1 == run.messages()) {
      server.flush();
      check(js_PublishAsyncComplete(server.context(), nullptr));
    }
  }
  run.confirmed(run.messages() - server.refusals);
}

void delete_queue(Run& run) {
  const JetStream server{run};
  check(js_DeleteStream(server.context(), server.stream.name.c_str(), nullptr, nullptr));
}

}  // namespace
}  // namespace ferry::bench

int main(int argc, char** argv) {
  using namespace ferry::bench;
  const RawClientPairs pairs{
      {.name = "nats.c",
       .broker = [] { return ferry::nats::driver(ferry::nats::parse_url(server_url())); },
       .consume = consume,
       .publish = publish,
       .delete_queue = delete_queue}};
  return run_suite(argc, argv,
                   {.pairs = {pairs.consuming(16, 20'000), pairs.consuming(256, 100'000),
                              pairs.publishing(256, 100'000)}});
}
