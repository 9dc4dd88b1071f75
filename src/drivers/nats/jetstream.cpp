#include "drivers/nats/jetstream.hpp"

#include <algorithm>
#include <utility>

#include <boost/beast/core/detail/base64.hpp>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace ferry::nats {
namespace {

using Json = nlohmann::json;
using OnJson = std::function<void(const Json&)>;
using std::chrono::nanoseconds;

/// The scheduler holds a message only for a moment, so a dead one's can come back soon.
constexpr Duration scheduler_ack_wait = std::chrono::seconds(5);

std::string describe(const Json& error) {
  return "JetStream says: " + printable(error.value("description", "an error"));
}

/// Gives `then` the reply, or null if there is no such stream, consumer or message.
void ask(Client& client, std::string subject, const Json& request, OnJson then, net::OnFault fail) {
  Frame frame{.subject = std::move(subject), .body = request.is_null() ? "" : request.dump()};
  client.request(
      std::move(frame), [then = std::move(then), fail = std::move(fail)](const Answer& answer) {
        if (answer.status == Answer::Status::no_responders) {
          return fail({"JetStream is not enabled: start nats-server with --jetstream", true});
        }
        if (answer.status != Answer::Status::replied) {
          return fail({answer.error, answer.status == Answer::Status::forbidden});
        }
        try {
          const auto reply = Json::parse(answer.body);
          if (!reply.contains("error")) return then(reply);
          const auto& error = reply.at("error");
          if (error.value("code", 0) == 404) return then(nullptr);
          constexpr int not_enabled_for_account = 10039;
          fail({describe(error), error.value("code", 0) == 400 ||
                                     error.value("err_code", 0) == not_enabled_for_account});
        } catch (const Json::exception&) {
          fail({"JetStream's reply could not be read"});
        } catch (const ConfigError& error) {
          fail({error.what(), true});
        }
      });
}

/// Something that is looked up and, if it is missing, made.
struct Wanted {
  std::string name;
  std::string info_subject;
  std::string create_subject;
  Json settings;
};

void find_or_create(Client& client, bool may_create, const Wanted& wanted, const OnJson& then,
                    const net::OnFault& fail) {
  const auto created = [name = wanted.name, then, fail](const Json& info) {
    if (info.is_null()) return fail({name + " was deleted as it was being set up"});
    then(info);
  };
  const auto looked_up = [&client, may_create, wanted, then, created, fail](const Json& info) {
    if (!info.is_null()) return then(info);
    if (!may_create) throw ConfigError(wanted.name + " does not exist: run ferry declare");
    ask(client, wanted.create_subject, wanted.settings, created, fail);
  };
  ask(client, wanted.info_subject, nullptr, looked_up, fail);
}

void verify_stream(const Json& config, const Stream& stream, const Logger& logger) {
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw ConfigError("the stream " + stream.name + " must " + rule);
  };
  require(config.at("retention") == "workqueue", "have work-queue retention");
  require(config.value("subjects", Json()) == Json::array({stream.subject}),
          "have the one subject " + stream.subject);
  require(!config.value("no_ack", false), "confirm publishes: turn no_ack off");

  const auto has = [&](const char* limit) { return config.value(limit, std::int64_t{0}) > 0; };
  require(config.at("discard") == "new" || !(has("max_msgs") || has("max_bytes")),
          "discard new messages at its limits, or it drops work that is not done");
  require(!has("max_msgs_per_subject") || config.value("discard_new_per_subject", false),
          "have no max_msgs_per_subject, which drops work that is not done");
  if (has("max_age")) logger.warn("unhandled messages expire", {{"stream", stream.name}});
  if (config.at("storage") != "file") {
    logger.warn("the stream is in memory, so a restart loses messages", {{"stream", stream.name}});
  }
}

void verify_consumer(const Json& config, const std::string& name) {
  const auto require = [&](bool holds, const std::string& rule) {
    if (!holds) throw ConfigError(name + " must " + rule);
  };
  const auto has = [&](const char* limit) { return config.value(limit, std::int64_t{0}) > 0; };
  require(!config.contains("deliver_subject"), "be a pull consumer");
  require(!config.value("headers_only", false), "deliver bodies: turn headers_only off");
  require(!has("max_deliver"),
          "have no max_deliver: Ferry counts attempts, and NATS would strand a message instead");
  require(!config.contains("backoff"), "have no backoff, which would replace its ack wait");
  require(!has("max_batch") && !has("max_expires") && !has("max_bytes"), "not limit pulls");
}

std::string from_base64(const std::string& text) {
  namespace base64 = boost::beast::detail::base64;
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

std::string stream_api(std::string_view operation, const Stream& stream) {
  return "$JS.API.STREAM." + std::string(operation) + '.' + stream.name;
}

}  // namespace

Topology::Topology(const Options& options, const QueueSpec& spec)
    : work(work_stream(options.prefix, spec.queue)),
      delayed(delay_stream(options.prefix, spec.queue)),
      dead_letter_queue(nats::dead_letter_queue(spec)) {
  if (!spec.group.empty()) {
    throw ConfigError("a NATS queue has no groups: its workers share one consumer");
  }
  if (spec.broker.has_value()) throw ConfigError("NATS takes no broker options for a consumer");
  if (!dead_letter_queue.empty()) dead_letters = work_stream(options.prefix, dead_letter_queue);
}

void JetStream::ensure(const Stream& stream, net::Task then, const net::OnFault& fail) const {
  const Wanted wanted{"the stream " + stream.name,
                      stream_api("INFO", stream),
                      stream_api("CREATE", stream),
                      {{"name", stream.name},
                       {"subjects", Json::array({stream.subject})},
                       {"retention", "workqueue"},
                       {"storage", "file"},
                       {"discard", "new"},
                       {"num_replicas", client_->options().replicas}}};
  const auto verify = [stream, logger = logger_, then = std::move(then)](const Json& info) {
    verify_stream(info.at("config"), stream, logger);
    then();
  };
  find_or_create(*client_, may_create_, wanted, verify, fail);
}

void JetStream::ensure_consumer(const Stream& stream, Duration ack_wait, Then<ConsumerFacts> then,
                                const net::OnFault& fail) const {
  // Each worker bounds what it holds, so a shared bound could only let some starve the others.
  const Wanted wanted{"the consumer " + std::string(durable) + " of the stream " + stream.name,
                      consumer_api("INFO", stream),
                      consumer_api("DURABLE.CREATE", stream),
                      {{"stream_name", stream.name},
                       {"config",
                        {{"durable_name", durable},
                         {"ack_policy", "explicit"},
                         {"deliver_policy", "all"},
                         {"ack_wait", nanoseconds(ack_wait).count()},
                         {"max_ack_pending", -1},
                         {"max_waiting", 8192}}}}};
  const auto verify = [name = wanted.name, then = std::move(then)](const Json& info) {
    const auto& config = info.at("config");
    verify_consumer(config, name);
    const nanoseconds wait(config.at("ack_wait").get<std::int64_t>());
    then({std::chrono::ceil<Duration>(wait), info.at("created"),
          config.value("max_ack_pending", std::int64_t{0}) > 0});
  };
  ensure(
      stream,
      [*this, wanted, verify, fail] {
        find_or_create(*client_, may_create_, wanted, verify, fail);
      },
      fail);
}

void JetStream::ensure(const Topology& topology, Then<ConsumerFacts> then,
                       const net::OnFault& fail) const {
  const auto last = [*this, topology, then = std::move(then), fail](const ConsumerFacts& timer) {
    if (timer.bounds_pending) {
      return fail({"the consumer of the stream " + topology.delayed.name +
                       " must have a max_ack_pending of -1, or long delays hold up short ones",
                   true});
    }
    ensure_consumer(topology.work, client_->options().lease, then, fail);
  };
  const auto second = [*this, topology, last, fail] {
    ensure_consumer(topology.delayed, scheduler_ack_wait, last, fail);
  };
  if (!topology.dead_letters) return second();
  ensure(*topology.dead_letters, second, fail);
}

void JetStream::count(const Stream& stream, Then<StreamCounts> then,
                      const net::OnFault& fail) const {
  const auto read = [then = std::move(then)](const Json& info) {
    if (info.is_null()) return then({});
    then({info.at("state").at("messages"), info.at("state").at("last_seq")});
  };
  ask(*client_, stream_api("INFO", stream), nullptr, read, fail);
}

void JetStream::progress(const Stream& stream, Then<Progress> then,
                         const net::OnFault& fail) const {
  const auto read = [then = std::move(then)](const Json& info) {
    if (info.is_null()) return then({});
    then({info.at("num_ack_pending"), info.at("delivered").at("stream_seq")});
  };
  ask(*client_, consumer_api("INFO", stream), nullptr, read, fail);
}

void JetStream::peek(const Stream& stream, std::uint64_t sequence, Then<std::optional<Stored>> then,
                     const net::OnFault& fail) const {
  const auto read = [then = std::move(then)](const Json& reply) {
    if (reply.is_null()) return then(std::nullopt);
    const auto& message = reply.at("message");
    then(Stored{message.at("seq"),
                {.headers = from_base64(message.value("hdrs", "")),
                 .body = from_base64(message.value("data", ""))}});
  };
  ask(*client_, stream_api("MSG.GET", stream),
      {{"seq", sequence}, {"next_by_subj", stream.subject}}, read, fail);
}

std::string consumer_api(std::string_view operation, const Stream& stream) {
  return "$JS.API.CONSUMER." + std::string(operation) + '.' + stream.name + '.' +
         std::string(durable);
}

PublishResult publish_result(const Answer& answer) {
  if (answer.status == Answer::Status::unsent || answer.status == Answer::Status::no_responders) {
    return {PublishStatus::refused, answer.error};
  }
  if (answer.status != Answer::Status::replied) return {PublishStatus::unknown, answer.error};
  // Nearly every reply is a confirmation, which need not be parsed.
  if (answer.body.starts_with(R"({"stream":)") &&
      answer.body.find(R"("error")") == std::string::npos &&
      answer.body.find(R"("duplicate")") == std::string::npos) {
    return {PublishStatus::confirmed};
  }
  try {
    const auto reply = Json::parse(answer.body);
    if (reply.contains("error")) return {PublishStatus::refused, describe(reply.at("error"))};
    return {reply.at("seq") > 0 ? PublishStatus::confirmed : PublishStatus::unknown};
  } catch (const Json::exception&) {
    return {PublishStatus::unknown, "something other than JetStream answered on the subject"};
  }
}

}  // namespace ferry::nats
