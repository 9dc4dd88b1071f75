// Each source of credentials, against files and servers of the test's own.

#include <atomic>
#include <future>

#include <gmock/gmock.h>

#include <ferry/error.hpp>

#include "drivers/sqs/credential_cache.hpp"
#include "drivers/sqs/http.hpp"
#include "drivers/sqs/loop.hpp"
#include "drivers/sqs/settings.hpp"
#include "rig/eventually.hpp"
#include "rig/scratch.hpp"

namespace ferry::sqs::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr Timestamp year_2100{std::chrono::seconds(4'102'444'800)};
constexpr const char* role_json = R"({"AccessKeyId": "id", "SecretAccessKey": "secret",
    "Token": "token", "Expiration": "2100-01-01T00:00:00Z"})";

auto is_temporary() {
  return FieldsAre("id", "secret", "token", year_2100);
}

class SqsCredentials : public ::testing::Test {
 protected:
  [[nodiscard]] CredentialSource source() const {
    return find_credential_source(options, environment, loop);
  }
  [[nodiscard]] Credentials fetch() const { return source()({}); }

  void write_config(const std::string& text) {
    variables["AWS_CONFIG_FILE"] = home.write("config", text);
  }
  void write_credentials(const std::string& text) {
    variables["AWS_SHARED_CREDENTIALS_FILE"] = home.write("credentials", text);
  }
  void use_process(const std::string& script) {
    write_config("[default]\ncredential_process = sh \"" + home.write("get keys", script) + "\"\n");
  }
  void use_web_identity() {
    variables["AWS_WEB_IDENTITY_TOKEN_FILE"] = home.write("token", "first.jwt\n");
    variables["AWS_ROLE_ARN"] = "arn:aws:iam::1:role/a+b";
  }
  void use_instance() {
    variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = server.url() + '/';
    variables.erase("AWS_EC2_METADATA_DISABLED");
  }

  template <class Kind = ConfigError, class Text>
  void expect_failure(const Text& text) const {
    EXPECT_THAT([this] { (void)fetch(); }, ThrowsMessage<Kind>(text));
  }

  rig::ScratchDir home;
  HttpServer::Handler answer = [](const Request&) { return Response{404}; };
  HttpServer server{[this](const Request& request) { return answer(request); }};
  std::map<std::string, std::string> variables{{"HOME", home.path()},
                                               {"AWS_EC2_METADATA_DISABLED", "true"},
                                               {"AWS_ENDPOINT_URL", server.url()}};
  Environment environment = [this](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  Options options{.region = "us-east-1"};
  std::shared_ptr<Loop> loop = std::make_shared<Loop>();
};

TEST_F(SqsCredentials, WithNoneTheErrorSaysWhatToSetAndNoServerIsAsked) {
  variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = server.url();
  variables["AWS_EC2_METADATA_DISABLED"] = "True";
  expect_failure(HasSubstr("set AWS_ACCESS_KEY_ID"));
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(SqsCredentials, ComeFromTheEnvironmentWhichMustGiveBothKeys) {
  variables["AWS_ACCESS_KEY_ID"] = "id";
  expect_failure(HasSubstr("set both"));
  variables["AWS_SECRET_ACCESS_KEY"] = "secret";
  variables["AWS_SESSION_TOKEN"] = "token";
  EXPECT_THAT(fetch(), FieldsAre("id", "secret", "token", std::nullopt));
}

TEST_F(SqsCredentials, AnOptionBeatsTheEnvironmentWhichBeatsAProfile) {
  write_credentials("[default]\naws_access_key_id=usual\n[work]\naws_access_key_id=work\n");
  EXPECT_EQ(fetch().access_key_id, "usual");
  variables["AWS_PROFILE"] = "work";
  EXPECT_EQ(fetch().access_key_id, "work");
  variables["AWS_ACCESS_KEY_ID"] = variables["AWS_SECRET_ACCESS_KEY"] = "environment";
  EXPECT_EQ(fetch().access_key_id, "environment");
  options.profile = "default";
  EXPECT_EQ(fetch().access_key_id, "usual");
  options.credentials = [] { return Credentials{"callback", "secret"}; };
  EXPECT_EQ(fetch().access_key_id, "callback");
}

TEST_F(SqsCredentials, TheFilesAreInTheHomeFolderAndGiveTheRegionToo) {
  std::filesystem::create_directory(home.path() / ".aws");
  home.write(".aws/config",
             "[profile work]\nregion = eu-west-1\naws_access_key_id = old\n"
             "s3 =\n  region = elsewhere\n[profile other]\nregion = other\n");
  home.write(".aws/credentials", "[work]\naws_access_key_id = id\naws_secret_access_key = s=\n");
  EXPECT_EQ(complete({.profile = "work"}, environment).region, "eu-west-1");
  options.profile = "work";
  EXPECT_THAT(fetch(), FieldsAre("id", "s=", "", std::nullopt));
}

TEST_F(SqsCredentials, AFileGivesTheSameKeysHoweverItWasSaved) {
  for (const auto* text : {
           "[default]\r\naws_access_key_id = id\r\naws_secret_access_key = secret\r\n",
           "[default]\raws_access_key_id = id\raws_secret_access_key = secret\r",
           "\xEF\xBB\xBF[default]\naws_access_key_id=id\naws_secret_access_key=secret",
           "\n# mine\n[ default ] ;x\n\nAWS_ACCESS_KEY_ID = id \nAWS_Secret_Access_Key: secret",
           "[default]\n\taws_access_key_id\t=\tid\n\taws_secret_access_key\t=\tsecret\n\n\n",
           "[default]\naws_access_key_id = id # mine\naws_secret_access_key = secret\t; old\n",
           "[default]\naws_access_key_id = \"id\"\naws_secret_access_key = 'secret'\n",
       }) {
    write_credentials(text);
    EXPECT_THAT(fetch(), FieldsAre("id", "secret", "", std::nullopt)) << text;
  }
}

TEST_F(SqsCredentials, ABadFileIsNamedAndNoneOfItIsShown) {
  write_credentials("[default]\naws_access_key_id = id\nhunter2\n");
  expect_failure(AllOf(HasSubstr("line 3"), Not(HasSubstr("hunter2"))));
  write_credentials("\xFF\xFE[\0d\0"s);
  expect_failure(HasSubstr("save it as UTF-8"));
  write_credentials("[default]\n");
  variables["AWS_PROFILE"] = "wrok";
  expect_failure(HasSubstr("\"wrok\" is in neither"));
}

TEST_F(SqsCredentials, AProfileThatCannotBeFollowedIsRefusedAndNotPassedOver) {
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = server.url();
  for (const std::string setting : {"source_profile", "role_arn", "sso_session"}) {
    write_config("[default]\n" + setting + " = other\n");
    expect_failure(AllOf(HasSubstr(setting), HasSubstr("export-credentials")));
  }
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(SqsCredentials, ComeFromAProcess) {
  use_process(R"(echo '{"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "secret",
      "SessionToken": "token", "Expiration": "2100-01-01T01:00:00.250+01:00"}')");
  EXPECT_THAT(fetch(), is_temporary());
}

TEST_F(SqsCredentials, AProcessThatFailsIsReportedWithoutItsOutput) {
  use_process("echo hunter2; exit 3");
  expect_failure(AllOf(HasSubstr("status 3"), Not(HasSubstr("hunter2"))));
  use_process("echo hunter2");
  expect_failure(AllOf(HasSubstr("no JSON"), Not(HasSubstr("hunter2"))));
  use_process(R"(echo '{"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "soon"}')");
  expect_failure(HasSubstr("not a time"));
  use_process("head -c 2000000 /dev/zero");
  expect_failure(HasSubstr("over 1 MiB"));
  EXPECT_THAT([] { run_credential_process("sleep 600", 50ms, {}); },
              ThrowsMessage<BrokerError>(HasSubstr("did not end within 50ms")));
}

TEST_F(SqsCredentials, ComeFromAWebIdentityWhoseTokenIsReadEachTime) {
  answer = [](const Request&) {
    return Response{200,
                    "<Result><Credentials>\n<SessionToken>\n token\n</SessionToken>"
                    "<SecretAccessKey>secret</SecretAccessKey><AccessKeyId>id</AccessKeyId>"
                    "<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></Result>"};
  };
  use_web_identity();
  variables["AWS_ROLE_SESSION_NAME"] = "billing";
  const auto fetch_again = source();
  EXPECT_THAT(fetch_again({}), is_temporary());
  home.write("token", "second.jwt");
  fetch_again({});

  const auto requests = server.requests();
  ASSERT_EQ(requests.size(), 2U);
  EXPECT_EQ(requests[0].body,
            "Action=AssumeRoleWithWebIdentity&Version=2011-06-15"
            "&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fa%2Bb"
            "&RoleSessionName=billing&WebIdentityToken=first.jwt");
  EXPECT_EQ(requests[0].header("content-type"), "application/x-www-form-urlencoded");
  EXPECT_THAT(requests[1].body, HasSubstr("WebIdentityToken=second.jwt"));
}

TEST_F(SqsCredentials, ARefusedWebIdentityIsReportedWithoutItsToken) {
  answer = [](const Request& request) {
    return Response{400, "<Code>InvalidIdentityToken</Code><Message>" + request.body};
  };
  use_web_identity();
  expect_failure(AllOf(HasSubstr("InvalidIdentityToken"), Not(HasSubstr("first.jwt"))));
}

TEST_F(SqsCredentials, ComeFromAContainersAgentWithItsToken) {
  answer = [](const Request& request) {
    const bool allowed = request.method == "GET" && request.path == "/v1/keys" &&
                         request.header("authorization") == "let me in";
    return allowed ? Response{200, role_json} : Response{401};
  };
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = server.url() + "/v1/keys";
  expect_failure(HasSubstr("HTTP 401"));
  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "let me in";
  EXPECT_THAT(fetch(), is_temporary());

  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "overruled";
  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = home.write("token", "let me in\r\n");
  EXPECT_THAT(fetch(), is_temporary());
  home.write("token", "two\nlines");
  expect_failure(HasSubstr("line break"));
}

TEST_F(SqsCredentials, AnAgentOnPlainHttpMustHaveAnAddressThatIsKnownToBeLocal) {
  // The test's own server, under a spelling that is not on the list.
  const auto port = server.url().substr(server.url().rfind(':'));
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = "http://[::ffff:127.0.0.1]" + port;
  expect_failure(HasSubstr("must use https"));
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(SqsCredentials, AnAgentThatIsBusyIsWorthAskingAgain) {
  answer = [](const Request&) { return Response{503}; };
  variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = server.url();
  expect_failure<BrokerError>(HasSubstr("HTTP 503"));
}

TEST_F(SqsCredentials, ComeFromAnInstanceThatAsksForASessionToken) {
  answer = [](const Request& request) {
    if (request.method == "PUT" && request.path == "/latest/api/token" &&
        request.headers.contains("x-aws-ec2-metadata-token-ttl-seconds")) {
      return Response{200, "session"};
    }
    if (request.header("x-aws-ec2-metadata-token") != "session") return Response{401};
    const std::string roles = "/latest/meta-data/iam/security-credentials/";
    if (request.path == roles) return Response{200, "billing\n"};
    return request.path == roles + "billing" ? Response{200, role_json} : Response{404};
  };
  use_instance();
  EXPECT_THAT(fetch(), is_temporary());
}

TEST_F(SqsCredentials, AnInstanceThatNeverAnswersMeansThatThereAreNone) {
  answer = [](const Request&) { return std::nullopt; };
  use_instance();
  expect_failure(HasSubstr("found no AWS credentials"));
}

Deadline patiently() {
  return Loop::now() + rig::patience;
}

Timestamp in(Duration time) {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now()) + time;
}

TEST(SqsCredentialCache, PlansToRefreshWellBeforeTheExpiry) {
  EXPECT_EQ(refresh_after(1h), 45min);
  EXPECT_EQ(refresh_after(10min), 5min);
  EXPECT_EQ(refresh_after(-1h), 1s);
}

TEST(SqsCredentialCache, RefreshesUnaskedAndKeepsTheOldOnesWhileTheSourceFails) {
  std::atomic<int> calls = 0;
  std::atomic<bool> mended = false;
  const CredentialCache cache(
      [&](const std::stop_token&) -> Credentials {
        if (++calls == 1) return {"first", "secret", "", in(2s)};
        if (!mended) throw std::runtime_error("down");
        return {"second", "secret", "", in(1h)};
      },
      {});
  cache.wait(patiently());
  ASSERT_TRUE(rig::eventually([&] { return calls > 2; }));
  EXPECT_EQ(cache.current().access_key_id, "first");
  mended = true;
  EXPECT_TRUE(rig::eventually([&] { return cache.current().access_key_id == "second"; }));
}

TEST(SqsCredentialCache, RefusesKeysThatWouldBreakAHeader) {
  const CredentialCache cache([](const auto&) { return Credentials{"id", "secret", "a\r\nb"}; },
                              {});
  EXPECT_THROW(cache.wait(patiently()), ConfigError);
}

TEST(SqsCredentialCache, ASourceThatBlocksHoldsUpNeitherConnectingNorClosing) {
  std::promise<void> let_go;
  const auto returned = std::make_shared<std::atomic<bool>>();
  CredentialCache cache(
      [gate = let_go.get_future().share(), returned](const std::stop_token&) {
        gate.wait();
        *returned = true;
        return Credentials{"id", "secret"};
      },
      {});
  EXPECT_THROW(cache.wait(Loop::now() + 50ms), BrokerError);
  cache.stop(Loop::now());
  EXPECT_FALSE(*returned);
  let_go.set_value();
}

}  // namespace
}  // namespace ferry::sqs::test
