#include <filesystem>

#include "drivers/rabbitmq/fixture.hpp"

namespace ferry::rabbitmq {
namespace {

class Login : public RabbitTest {
 protected:
  void use_tls(const std::string& parameters = {}) {
    const Options secure =
        parse_url(box.broker.tls_url() + "?tls_ca=" + rig::tls_file("ca.pem") + parameters);
    options.hosts = secure.hosts;
    options.tls = secure.tls;
    options.certificate_login = secure.certificate_login;
  }

  void expect_round_trip() {
    const Worker worker{*this};
    Outgoing large = outgoing("a");
    large.message.body.assign(300'000, 'x');
    connection().publish(large);
    EXPECT_TRUE(worker.await_seen(1).front().body == large.message.body);
  }

  void expect_refusal(const std::string& cause) const {
    EXPECT_THAT([&] { static_cast<void>(connect_anew()); },
                ThrowsMessage<ConfigError>(AllOf(HasSubstr(cause), Not(HasSubstr("s3cret")))));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Login, both_versions(), broker_name);

TEST_P(Login, AWrongPasswordOrVirtualHostIsAConfigurationError) {
  options.vhost = "nowhere";
  expect_refusal("nowhere");
  options.credentials.password = "s3cret";
  expect_refusal("ACCESS_REFUSED");
}

TEST_P(Login, TlsCarriesMessages) {
  use_tls();
  expect_round_trip();
}

TEST_P(Login, TlsRefusesAnUnknownAuthorityAndAnotherHostsName) {
  use_tls();
  options.hosts.front().name = "127.0.0.1";
  expect_refusal("mismatch");
  use_tls();
  options.tls->ca_file = rig::tls_file("client.pem");
  expect_refusal("not trusted");
}

TEST_P(Login, AClientCertificateLogsInAndIsReadAgainForEachConnection) {
  const rig::ScratchDir folder;
  const std::string certificate = folder.file("client.pem");
  std::filesystem::copy(rig::tls_file("client.pem"), certificate);
  use_tls("&auth_mechanism=external&tls_cert=" + certificate +
          "&tls_key=" + rig::tls_file("client.key"));
  rig::Proxy secure_proxy{box.broker.tls_url()};
  options.hosts.front().port = secure_proxy.port();
  options.credentials.password = "s3cret";
  const Worker worker{*this};

  std::filesystem::remove(certificate);
  secure_proxy.cut();
  ASSERT_TRUE(
      eventually([&] { return worker.status().cause.find(certificate) != std::string::npos; }));
  std::filesystem::copy(rig::tls_file("client.pem"), certificate);
  box.raw().publish(queue, "after");
  worker.await_seen(1);
}

TEST_P(Login, AVirtualHostHasQueuesOfItsOwn) {
  const std::string vhost = rig::unique_name("shop");
  box.broker.ctl({"add_vhost", vhost});
  const Undo undo{box.broker, {"delete_vhost", vhost}};
  box.broker.ctl({"set_permissions", "-p", vhost, "guest", ".*", ".*", ".*"});
  options.vhost = vhost;
  options.queue_type = QueueType::classic;
  expect_round_trip();
  EXPECT_THROW(static_cast<void>(box.raw().look_at(queue)), std::runtime_error);
}

TEST_P(Login, AUserWhoMayOnlyUseItsQueuesPassesOnTheMessageOfAnother) {
  connection().publish(outgoing("a", {.user_id = "guest"}));
  const std::string user = rig::unique_name("worker");
  box.broker.ctl({"add_user", user, "s3cret"});
  const Undo undo{box.broker, {"delete_user", user}};
  box.broker.ctl({"set_permissions", user, queue + ".delay", "amq.default|" + queue, queue});
  options.credentials = {user, "s3cret"};
  options.in_process_delay = 0ms;
  options.no_delivery_limit = true;
  const Worker worker{*this, [](const Message&) { return Outcome::retry(); }};

  Envelope letter = await_dead_letters(1).at(0).message;
  connect_anew().publish({.queue = queue, .message = letter});
  const auto hops = worker.await_seen(4);
  EXPECT_EQ(properties(hops[0])->user_id, "guest");
  for (const Envelope& hop : {hops[1], hops[2], letter, hops[3]}) {
    EXPECT_EQ(properties(hop)->user_id, "");
    EXPECT_EQ(hop.headers.get("x-ferry-user-id"), "guest");
  }
  EXPECT_THAT(log(), Not(HasSubstr("s3cret")));
}

}  // namespace
}  // namespace ferry::rabbitmq
