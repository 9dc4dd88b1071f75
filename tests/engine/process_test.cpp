// Signals, exit codes and the log, seen from outside the process.

#include "rig/process.hpp"

#include <sstream>

#include <gmock/gmock.h>

namespace ferry {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

rig::ProcessOptions with(const std::string& name = "FERRY_URL",
                         const std::optional<std::string>& value = "memory:") {
  rig::ProcessOptions options{.env = {{"FERRY_URL", "memory:"},
                                      {"FERRY_LOG_LEVEL", std::nullopt},
                                      {"FERRY_LOG_FORMAT", std::nullopt}}};
  options.env[name] = value;
  return options;
}

TEST(Process, EitherSignalLetsTheHandlerFinishAndExitsWithZero) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const rig::Process service({SERVICE, "finishes"}, with());
    ASSERT_TRUE(service.wait_for_output("working"));
    service.signal(signal);
    EXPECT_EQ(service.wait(), 0);
    EXPECT_THAT(service.err(), HasSubstr("consumer stopped queue=q acked=1"));
    EXPECT_EQ(service.out(), "handling\nrun returned\n");
  }
}

TEST(Process, AnAckThatFailsInTheDrainExitsWith75) {
  const rig::Process service({SERVICE, "loses-ack"}, with());
  ASSERT_TRUE(service.wait_for_output("working"));
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 75);
  EXPECT_THAT(service.err(), HasSubstr("the drain left work undone unsettled=1"));
}

TEST(Process, AStuckHandlerIsNamedAndAbandonedWith75) {
  const rig::Process service({SERVICE, "stuck"}, with());
  ASSERT_TRUE(service.wait_for_output("working"));
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 75);
  EXPECT_THAT(service.err(), HasSubstr("still running at the deadline queue=q id=m-1"));
  EXPECT_EQ(service.out(), "handling\n");
}

TEST(Process, AHandlerThatIsStoppedAtTheDeadlineCostsNoAttempt) {
  const rig::Process service({SERVICE, "stops"}, with());
  ASSERT_TRUE(service.wait_for_output("working"));
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 75);
  EXPECT_THAT(service.err(), HasSubstr("acked=0 retried=0"));
}

TEST(Process, ABlockedLogDoesNotKeepItPastTheDeadline) {
  const rig::Process service({SERVICE, "blocked-log"}, with());
  ASSERT_TRUE(service.wait_for_output("handling"));
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 75);
}

TEST(Process, ASecondSignalExitsAtOnce) {
  const rig::Process service({SERVICE, "stuck-for-long"}, with());
  ASSERT_TRUE(service.wait_for_output("working"));
  service.signal(SIGTERM);
  ASSERT_TRUE(service.wait_for_output("draining"));
  service.signal(SIGTERM);
  EXPECT_EQ(service.wait(), 75);
}

TEST(Process, BadConfigurationIsNamedAndExitsWith78) {
  const std::vector<std::pair<std::string, std::optional<std::string>>> mistakes{
      {"FERRY_URL", std::nullopt},
      {"FERRY_URL", " "},
      {"FERRY_LOG_LEVEL", "loud"},
      {"FERRY_LOG_FORMAT", ""}};
  for (const auto& [name, value] : mistakes) {
    const rig::Finished finished = rig::run({SERVICE, "empty"}, with(name, value));
    EXPECT_EQ(finished.status, 78) << name;
    EXPECT_THAT(finished.err, HasSubstr(name));
  }
  const rig::Finished finished =
      rig::run({SERVICE, "empty"}, with("FERRY_URL", "ftp://u:hunter2@h"));
  EXPECT_EQ(finished.status, 78);
  EXPECT_THAT(finished.err, Not(HasSubstr("hunter2")));
}

TEST(Process, AnUnreachableBrokerExitsWith1AndADefectWith70) {
  EXPECT_EQ(rig::run({SERVICE, "unreachable"}, with()).status, 1);
  EXPECT_EQ(rig::run({SERVICE, "defect"}, with()).status, 70);
}

TEST(Process, AnIdleExitWaitsForAStoredRetryAndLogsEachStepAsJson) {
  const rig::Finished finished = rig::run({SERVICE, "flaky"}, with("FERRY_LOG_FORMAT", "JSON"));
  EXPECT_EQ(finished.status, 0);
  const std::string ids = R"("queue":"q","id":"m-1","type":"order","attempt":)";
  EXPECT_THAT(finished.err, HasSubstr(R"("message":"working",)" + ids + R"(1,"step":1})"));
  EXPECT_THAT(finished.err, HasSubstr(R"("level":"warn","message":"retrying",)" + ids + '1'));
  EXPECT_THAT(finished.err,
              HasSubstr(R"("level":"error","message":"dead-lettering",)" + ids + '2'));
  EXPECT_THAT(finished.err, Not(HasSubstr("secret")));
  std::istringstream lines(finished.err);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_TRUE(line.starts_with(R"({"time":")") && line.ends_with('}')) << line;
  }
}

TEST(Process, TheLogLevelComesFromTheEnvironment) {
  const rig::Finished finished = rig::run({SERVICE, "flaky"}, with("FERRY_LOG_LEVEL", "Error"));
  EXPECT_THAT(finished.err, HasSubstr("dead-lettering"));
  EXPECT_THAT(finished.err, Not(HasSubstr("retrying")));
}

}  // namespace
}  // namespace ferry
