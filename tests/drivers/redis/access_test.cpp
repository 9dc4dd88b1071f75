// URLs, users, TLS, and servers that are set up in other ways.

#include <optional>

#include <gmock/gmock.h>

#include "drivers/redis/tools.hpp"
#include "rig/scratch.hpp"
#include "rig/socket.hpp"

namespace ferry::redis {
namespace {

using namespace conformance;
using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

/// A server for one test.
class OwnServer {
 public:
  explicit OwnServer(const std::vector<std::string>& settings) {
    // Another process may take a port that was free a moment ago.
    await("a server of the test's own", [&] {
      port_ = free_port();
      std::vector<std::string> command{"redis-server", "--bind",         "127.0.0.1", "--port",
                                       port_,          "--cluster-port", free_port()};
      command.insert(command.end(), settings.begin(), settings.end());
      process_.emplace(command, rig::ProcessOptions{.directory = folder_.path()});
      return process_->wait_for_output("Ready to accept connections");
    });
  }

  [[nodiscard]] std::string url(const std::string& credentials = {}) const {
    return "redis://" + credentials + "127.0.0.1:" + port_;
  }

 private:
  static std::string free_port() { return std::to_string(rig::Socket::listen().port()); }

  rig::ScratchDir folder_;
  std::string port_;
  std::optional<rig::Process> process_;
};

std::string refusal_at(const std::string& url) {
  return refusal_to_start(at(url));
}

/// Uses every script: a delay, a release, a stored retry, a dead letter, counting and browsing.
void expect_everything_works(Trial& trial) {
  const CapturedLog log{trial};
  trial.publish(message("tried"), 1ms);
  int runs = 0;
  Service service{trial, [&](const Message&) {
                    if (++runs == 1) return Outcome::release();
                    return runs == 2 ? Outcome::retry(trial.stored_delay()) : Outcome::reject();
                  }};
  EXPECT_EQ(trial.await_dead_letters(1).front().attempts, 2);
  service.finish();
  trial.await_empty();
  EXPECT_THAT(log.text(), Not(HasSubstr("Redis at")));
  expect_round_trip(trial);
}

TEST(RedisUrl, gives_every_option) {
  const auto options = parse_url(
      "REDISS://app:p%40ss@cache.example:6380/3?lease=1min&poll_interval=50ms&request_timeout=2s"
      "&body_field=v&tls_ca=ca.pem");
  EXPECT_EQ(options.host, "cache.example");
  EXPECT_EQ(options.port, 6380);
  EXPECT_EQ(options.user, "app");
  EXPECT_EQ(options.password, "p@ss");
  EXPECT_EQ(options.database, 3);
  EXPECT_EQ(options.lease, 1min);
  EXPECT_EQ(options.poll_interval, 50ms);
  EXPECT_EQ(options.request_timeout, 2s);
  EXPECT_EQ(options.body_field, "v");
  EXPECT_EQ(options.tls, TlsOptions{.ca_file = "ca.pem"});
  EXPECT_EQ(parse_url("redis://localhost/").port, 6379);
}

TEST(RedisUrl, names_a_mistake_and_no_password) {
  for (const auto& [url, cause] : std::map<std::string, std::string>{
           {"redis://secret@localhost", ":PASSWORD@"},
           {"redis://:secret@one,two", "one server"},
           {"redis://:secret@localhost/orders", "database's number"},
           {"redis://:secret@localhost?lease=5ms", "lease"},
           {"redis://:secret@localhost?poll_interval=1min", "poll_interval"},
           {"redis://:secret@localhost?leese=5s", "the known ones"}}) {
    EXPECT_THAT(at(url).driver,
                ThrowsMessage<ConfigError>(AllOf(HasSubstr(cause), Not(HasSubstr("secret")))));
  }
}

TEST(RedisAccess, needs_the_right_password) {
  const OwnServer server{{"--requirepass", "s3cret"}};
  EXPECT_THAT(refusal_at(server.url()), HasSubstr("Put a password in the URL"));
  EXPECT_THAT(refusal_at(server.url(":guess@")),
              AllOf(HasSubstr("WRONGPASS"), Not(HasSubstr("guess"))));
  Trial trial{at(server.url(":s3cret@"))};
  expect_round_trip(trial);
}

TEST(RedisAccess, a_user_needs_only_the_documented_rights_and_is_told_what_it_lacks) {
  const OwnServer server{{}};
  Trial trial{at(server.url("worker:s3cret@"))};
  cli({"ACL", "SETUSER", "worker", "on", ">s3cret", '~' + trial.queue, "~*{" + trial.queue + "}*",
       "+@stream", "+@sortedset", "+eval", "+ping", "+select", "+time", "+type", "+exists"},
      server.url());
  expect_everything_works(trial);

  Trial caller = caller_at(trial.target);
  cli({"ACL", "SETUSER", "worker", "~*ferry-reply-*"}, server.url());
  EXPECT_THAT(refusal_to_start(caller), HasSubstr("needs PEXPIRE"));
  cli({"ACL", "SETUSER", "worker", "+pexpire"}, server.url());
  EXPECT_EQ(refusal_to_start(caller), "");

  cli({"ACL", "SETUSER", "worker", "-xack"}, server.url());
  EXPECT_THAT(refusal_to_start(trial), HasSubstr("needs XACK"));
  EXPECT_THAT(refusal_at(server.url("worker:s3cret@")), HasSubstr("NOPERM"));
}

TEST(RedisAccess, uses_the_database_that_it_is_given) {
  Trial trial{at(server_url() + "/5")};
  trial.publish(message("m"));
  EXPECT_EQ(cli({"XLEN", trial.queue}, server_url() + "/5"), "1");
  EXPECT_EQ(cli({"EXISTS", trial.queue}), "0");
  EXPECT_EQ(Service{trial}.await_runs(1).front().message.id, "m");
  EXPECT_THAT(refusal_at(server_url() + "/99"), HasSubstr("out of range"));
}

TEST(RedisTls, works_with_a_trusted_server_and_with_no_other) {
  const auto url = rig::Broker{"redis"}.tls_url();
  const auto trusting = url + "?tls_ca=" + rig::tls_file("ca.pem");
  Trial trial{at(trusting + "&tls_cert=" + rig::tls_file("client.pem") +
                 "&tls_key=" + rig::tls_file("client.key"))};
  expect_round_trip(trial);

  EXPECT_THAT(refusal_at(url), HasSubstr("not trusted"));
  EXPECT_THAT(refusal_at(trusting + "&tls_server_name=other.example"), HasSubstr("mismatch"));
}

TEST(RedisServer, is_warned_of_only_if_it_may_lose_messages) {
  const OwnServer forgetful{{"--appendonly", "no", "--maxmemory-policy", "allkeys-lru"}};
  const auto warnings_at = [](const std::string& url) {
    Trial trial{at(url)};
    const CapturedLog log{trial};
    trial.connection();
    return log.text();
  };
  EXPECT_THAT(warnings_at(forgetful.url()),
              AllOf(HasSubstr("set appendonly yes"), HasSubstr("noeviction")));
  EXPECT_EQ(warnings_at(server_url()), "");
}

TEST(RedisServer, that_is_full_refuses_publishes_and_still_hands_out_work) {
  const OwnServer server{{}};
  Trial trial{at(server.url())};
  trial.publish(message("stored"));
  trial.publish(message("due"), 1ms);
  cli({"CONFIG", "SET", "maxmemory", "1"}, server.url());
  EXPECT_THAT([&] { trial.publish(message("more")); },
              ThrowsMessage<PublishRefused>(HasSubstr("OOM")));

  Service service{trial};
  await("the ack", [&] { return service.status().acked > 0; });
  cli({"CONFIG", "SET", "maxmemory", "0"}, server.url());
  service.await_runs(2);
  EXPECT_EQ(ids_of(service.finish()), (Ids{"stored", "due"}));
}

TEST(RedisServer, in_cluster_mode_finds_the_keys_of_a_queue_in_one_slot) {
  const OwnServer server{{"--cluster-enabled", "yes"}};
  cli({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"}, server.url());
  await("the cluster",
        [&] { return cli({"CLUSTER", "INFO"}, server.url()).starts_with("cluster_state:ok"); });
  Trial plain{at(server.url())};
  expect_everything_works(plain);

  auto target = at(server.url());
  target.queue_name = [](const std::string& unique) { return "{shop}:" + unique; };
  Trial tagged{target};
  tagged.consumer.group = "billing";
  expect_round_trip(tagged);

  plain.consumer.dead_letters = DeadLetters::to("elsewhere");
  EXPECT_THAT(refusal_to_start(plain), HasSubstr("same {hash tag}"));
}

}  // namespace
}  // namespace ferry::redis
