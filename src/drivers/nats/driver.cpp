#include <algorithm>
#include <optional>
#include <utility>

#include <ferry/drivers/nats.hpp>

#include "drivers/nats/consumer.hpp"
#include "drivers/nats/options.hpp"
#include "net/client/loop_driver.hpp"

namespace ferry::nats {
namespace {

struct Backlog {
  std::uint64_t unread = 0;
  std::uint64_t unacked = 0;
};

class NatsDriver final : public net::LoopDriver {
 public:
  explicit NatsDriver(Options options) : options_(std::move(options)) {}
  ~NatsDriver() override { LoopDriver::close({}); }

  [[nodiscard]] std::string_view name() const override { return "nats"; }

  [[nodiscard]] Capabilities capabilities(std::string_view /*queue*/) const override {
    return {.in_process_delay = std::chrono::seconds(1)};
  }

  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    const Topology topology(options_, spec);
    return net::Attachment::subscribe(reactor(), deadline, [&](auto& loop) {
      return std::make_unique<Consumer>(loop, options_, wires_, context(), topology, spec.prefetch,
                                        receiver);
    });
  }

  void close(Deadline deadline) override {
    LoopDriver::close(deadline);
    // Only a thread that is stuck on a dead server takes longer, and it is not worth waiting for.
    wires_->wait_for_none(std::min(deadline, Deadline::clock::now() + std::chrono::seconds(1)));
  }

  void declare(const QueueSpec& spec, Deadline deadline) override {
    await<ConsumerFacts>(deadline, [this, topology = Topology(options_, spec)](const auto& succeed,
                                                                               const auto& fail) {
      jetstream().ensure(topology, succeed, fail);
    });
  }

  std::string dead_letter_queue(const QueueSpec& spec, Deadline /*deadline*/) override {
    return nats::dead_letter_queue(spec);
  }

  QueueCounts count(const QueueSpec& spec, Deadline deadline) override {
    // In this order, a message that moves meanwhile is counted twice rather than never.
    const auto delayed = backlog(delay_stream(options_.prefix, spec.queue), deadline);
    const auto work = backlog(work_stream(options_.prefix, spec.queue), deadline);
    return {.ready = work.unread,
            .in_flight = work.unacked,
            .delayed = delayed.unread + delayed.unacked};
  }

  bool browse(const std::string& queue, Duration timeout, const Visitor& visit) override {
    const auto stream = work_stream(options_.prefix, queue);
    const core::WireNames names(context().header_prefix);
    // Stopping at what is now the end means that producers cannot keep this going for ever.
    const auto end = count(stream, Deadline::clock::now() + timeout).last_sequence;
    for (std::uint64_t next = 1; next <= end;) {
      auto stored =
          await<std::optional<Stored>>(Deadline::clock::now() + timeout,
                                       [this, stream, next](const auto& succeed, const auto& fail) {
                                         jetstream().peek(stream, next, succeed, fail);
                                       });
      if (!stored || stored->sequence > end) break;
      auto message = read_message(stored->message.headers, std::move(stored->message.body), names);
      if (message->id.empty()) message->id = std::to_string(stored->sequence);
      if (!visit(*message)) break;
      next = stored->sequence + 1;
    }
    return true;
  }

 private:
  net::Channel& open(net::EventLoop& loop) override {
    client_.emplace(loop, options_, wires_);
    sender_.emplace(*client_, context());
    return *client_;
  }

  void disconnect() override {
    sender_.reset();
    client_.reset();
  }

  void send(const std::shared_ptr<net::Publication>& publication, Deadline deadline) override {
    for (std::size_t index = 0; index < publication->messages.size(); ++index) {
      try {
        send(publication, index, deadline);
      } catch (const ConfigError& error) {
        publication->answer(index, {PublishStatus::refused, error.what()});
      }
    }
    publication->messages.clear();
  }

  void send(const std::shared_ptr<net::Publication>& publication, std::size_t index,
            Deadline deadline) {
    auto& [queue, message, delay, broker, topic, group, version] = publication->messages[index];
    if (broker.has_value()) throw ConfigError("NATS takes no broker options");
    const auto stream =
        (delay > Duration::zero() ? delay_stream : work_stream)(options_.prefix, queue);
    auto store = [this, publication, index, stream,
                  frame = sender_->frame_for(std::move(message), delay)]() mutable {
      if (!publication->sending(index)) return;
      sender_->store(stream, std::move(frame), [publication, index](PublishResult result) {
        publication->answer(index, std::move(result));
      });
    };
    sender_->when_fit(stream, deadline, std::move(store),
                      [publication, index](const net::Fault& cause) {
                        publication->answer(index, {PublishStatus::refused, cause.text});
                      });
  }

  StreamCounts count(const Stream& stream, Deadline deadline) {
    return await<StreamCounts>(deadline, [this, stream](const auto& succeed, const auto& fail) {
      jetstream().count(stream, succeed, fail);
    });
  }

  // A server that was killed can still store messages that were acked, so the consumer decides.
  Backlog backlog(const Stream& stream, Deadline deadline) {
    const auto progress =
        await<Progress>(deadline, [this, stream](const auto& succeed, const auto& fail) {
          jetstream().progress(stream, succeed, fail);
        });
    const auto [stored, last] = count(stream, deadline);
    const auto unacked = std::min(progress.unacked, stored);
    return {std::min(stored - unacked, last - std::min(progress.last_delivered, last)), unacked};
  }

  JetStream jetstream() { return {*client_, context().logger, true}; }

  const Options options_;
  std::shared_ptr<Wires> wires_ = std::make_shared<Wires>();
  std::optional<Client> client_;
  std::optional<Sender> sender_;
};

}  // namespace

std::shared_ptr<Driver> driver(Options options) {
  check(options);
  return std::make_shared<NatsDriver>(std::move(options));
}

}  // namespace ferry::nats
