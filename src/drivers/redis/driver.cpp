#include <optional>
#include <utility>

#include <ferry/drivers/redis.hpp>

#include "drivers/redis/reader.hpp"
#include "net/client/loop_driver.hpp"

namespace ferry::redis {
namespace {

void check(const Options& options) {
  if (options.host.empty()) throw ConfigError("the Redis options name no host");
  if (options.body_field.empty()) throw ConfigError("Redis's body_field must not be empty");
  if (options.lease < Duration(100) || options.lease > forever) {
    throw ConfigError("Redis's lease must be from 100ms to 100 years");
  }
  if (options.poll_interval < Duration(1) || options.request_timeout > forever ||
      options.request_timeout / 2 < options.poll_interval) {
    throw ConfigError("Redis's poll_interval must be from 1ms to half of its request_timeout");
  }
}

void check(const QueueSpec& spec) {
  if (spec.broker.has_value()) throw ConfigError("Redis takes no broker options for a consumer");
}

void warn_of_loss(const Logger& logger, std::string_view info) {
  const auto says = [&](std::string_view line) { return info.find(line) != std::string::npos; };
  if (says("\naof_enabled:0")) {
    logger.warn("Redis has no append-only file, so a crash loses messages: set appendonly yes");
  }
  if (says("\nmaxmemory_policy:allkeys")) {
    logger.warn("Redis may evict whole queues: set maxmemory-policy noeviction");
  }
}

PublishStatus status_of(const Answer& answer) {
  if (!answer.fault) return PublishStatus::confirmed;
  return answer.lost ? PublishStatus::unknown : PublishStatus::refused;
}

class RedisDriver final : public net::LoopDriver {
 public:
  explicit RedisDriver(Options options) : options_(std::move(options)) {}
  ~RedisDriver() override { LoopDriver::close({}); }

  [[nodiscard]] std::string_view name() const override { return "redis"; }

  [[nodiscard]] Capabilities capabilities(std::string_view /*queue*/) const override {
    return {.atomic_copies = true, .in_process_delay = std::chrono::seconds(1)};
  }

  void connect(const DriverContext& context, Deadline deadline) override {
    LoopDriver::connect(context, deadline);
    const auto info =
        await<std::string>(deadline, [this](const auto& succeed, const auto& /*fail*/) {
          // Not every user may ask, and then there is nothing to warn of.
          client_->send({"INFO"}, [succeed](const Answer& answer) {
            succeed(std::string(answer.reply.text()));
          });
        });
    warn_of_loss(context.logger, info);
  }

  std::unique_ptr<Subscription> subscribe(const QueueSpec& spec, Receiver& receiver,
                                          Deadline deadline) override {
    check(spec);
    return net::Attachment::subscribe(reactor(), deadline, [this, spec, &receiver](auto& loop) {
      return std::make_unique<Reader>(loop, options_, context(), spec, receiver);
    });
  }

  void declare(const QueueSpec& spec, Deadline deadline) override {
    check(spec);
    const auto dead_letter_key = stream_key(redis::dead_letter_queue(spec));
    ask(call(Script::prepare, Keys(spec.queue, spec.group), {}, dead_letter_key), deadline,
        [](Reply) { return true; });
  }

  std::string dead_letter_queue(const QueueSpec& spec, Deadline /*deadline*/) override {
    return redis::dead_letter_queue(spec);
  }

  QueueCounts count(const QueueSpec& spec, Deadline deadline) override {
    return ask(call(Script::count, Keys(spec.queue)), deadline, [](Reply reply) {
      return QueueCounts{reply[0].number(), reply[1].number(), reply[2].number()};
    });
  }

  bool browse(const std::string& queue, Duration timeout, const Visitor& visit) override {
    struct Page {
      std::vector<std::shared_ptr<Envelope>> messages;
      std::string last_id;
    };
    const auto read = [&](const Command& range) {
      return ask(range, Deadline::clock::now() + timeout, [this](Reply entries) {
        Page page;
        for (std::size_t index = 0; index < entries.size(); ++index) {
          page.messages.push_back(format_->read(entries[index]));
          page.last_id = entries[index][0].text();
        }
        return page;
      });
    };

    // Stopping at what is now the end means that producers cannot keep this going for ever.
    const auto key = stream_key(queue);
    const auto end = read({"XREVRANGE", key, "+", "-", "COUNT", "1"}).last_id;
    for (std::string after = "0-0"; !end.empty() && !after.empty() && after != end;) {
      const auto page = read({"XRANGE", key, '(' + after, end, "COUNT", "32"});
      for (const auto& message : page.messages) {
        if (!visit(*message)) return true;
      }
      after = page.last_id;
    }
    return true;
  }

 private:
  net::Channel& open(net::EventLoop& loop) override {
    format_.emplace(context().header_prefix, options_.body_field);
    return client_.emplace(loop, options_);
  }

  void disconnect() override { client_.reset(); }

  void send(const std::shared_ptr<net::Publication>& publication, Deadline /*deadline*/) override {
    for (std::size_t index = 0; index < publication->messages.size(); ++index) {
      const auto& outgoing = publication->messages[index];
      if (outgoing.broker.has_value()) {
        publication->answer(index, PublishStatus::refused, "Redis takes no broker options");
      }
      if (!publication->sending(index)) continue;
      client_->send(to_command(outgoing), [publication, index](const Answer& answer) {
        publication->answer(index, status_of(answer), answer.fault ? answer.fault->text : "");
      });
    }
    publication->messages.clear();
  }

  [[nodiscard]] Command to_command(const Outgoing& outgoing) const {
    const bool later = outgoing.delay > Duration::zero();
    auto command = later ? call(Script::publish_later, Keys(outgoing.queue))
                         : Command{"XADD", stream_key(outgoing.queue), "*"};
    if (later) command.add(outgoing.delay.count());
    format_->write(outgoing.message, command);
    return command;
  }

  /// Sends a command, and returns what `convert` makes of the reply on the loop.
  template <typename Convert>
  std::invoke_result_t<Convert, Reply> ask(const Command& command, Deadline deadline,
                                           Convert convert) {
    return await<std::invoke_result_t<Convert, Reply>>(
        deadline, [this, command, convert](const auto& succeed, const auto& fail) {
          client_->send(
              command, [succeed, convert](Reply reply) { succeed(convert(reply)); }, fail);
        });
  }

  const Options options_;
  std::optional<EntryFormat> format_;
  std::optional<Client> client_;
};

}  // namespace

std::shared_ptr<Driver> driver(Options options) {
  check(options);
  return std::make_shared<RedisDriver>(std::move(options));
}

}  // namespace ferry::redis
