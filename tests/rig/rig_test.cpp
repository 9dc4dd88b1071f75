#include <future>

#include <gmock/gmock.h>

#include "rig/process.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"

namespace ferry::rig {
namespace {

using namespace std::chrono_literals;

TEST(Eventually, PollsUntilTheConditionHoldsOrTheDeadlinePasses) {
  int calls = 0;
  EXPECT_TRUE(eventually([&] { return ++calls == 3; }));
  EXPECT_FALSE(eventually([] { return false; }, 5ms));
}

TEST(ScratchDir, IsRemovedWithItsFiles) {
  std::string file;
  {
    const ScratchDir scratch;
    file = scratch.write("note", "one\r\ntwo");
    EXPECT_EQ(scratch.read("note"), "one\r\ntwo");
    EXPECT_NE(scratch.path(), ScratchDir{}.path());
  }
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST(Process, GetsItsInputAndEnvironmentAndReportsWhatItWrote) {
  const std::string input(1 << 20, 'x');
  const auto finished = run(
      {"sh", "-c", "cat; echo \"$GREETING ${HOME-unset} $PWD\" >&2; exit 3"},
      {.env = {{"GREETING", "hello"}, {"HOME", std::nullopt}}, .input = input, .directory = "/"});
  EXPECT_EQ(finished.status, 3);
  EXPECT_TRUE(finished.out == input);
  EXPECT_EQ(finished.err, "hello unset /\n");
}

TEST(Process, OutlastsAWaitAndEndsOnASignal) {
  const Process process{{"sh", "-c", "echo ready; exec sleep 600"}};
  ASSERT_TRUE(process.wait_for_output("ready"));
  EXPECT_THROW(process.wait(5ms), std::runtime_error);
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 128 + SIGTERM);
  EXPECT_FALSE(process.wait_for_output("never written"));
}

TEST(Process, IsKilledByItsDestructor) {
  const pid_t id = Process{{"sleep", "600"}}.id();
  EXPECT_FALSE(std::filesystem::exists("/proc/" + std::to_string(id)));
}

TEST(Process, RefusesAMissingProgram) {
  EXPECT_THROW(run({"/no/such/program"}), std::system_error);
}

struct ProxyTest : testing::Test {
  static std::string url_with(std::uint16_t port) {
    return "amqp://user:secret@127.0.0.1:" + std::to_string(port) + "/vhost";
  }

  Socket listener = Socket::listen();
  Proxy proxy{url_with(listener.port())};
  Socket client = Socket::connect(proxy.port()).value();
  Socket server = listener.accept().value();
};

TEST_F(ProxyTest, ForwardsBothWaysUnderItsOwnPort) {
  EXPECT_EQ(proxy.url(), url_with(proxy.port()));
  client.send("?");
  EXPECT_EQ(server.receive(), "?");
  server.send("!");
  EXPECT_EQ(client.receive(), "!");
}

TEST_F(ProxyTest, CutClosesBothEndsEvenWhileStalled) {
  proxy.stall();
  client.send("?");
  proxy.cut();
  EXPECT_EQ(client.receive(), "");
  EXPECT_EQ(server.receive(), "");
}

TEST_F(ProxyTest, StallHoldsBytesBackUntilHealed) {
  proxy.stall();
  client.send("?");
  auto received = std::async(std::launch::async, [&] { return server.receive(); });
  EXPECT_EQ(received.wait_for(50ms), std::future_status::timeout);
  proxy.heal();
  EXPECT_EQ(received.get(), "?");
}

TEST_F(ProxyTest, DroppedRepliesNeverArriveThoughRequestsDo) {
  proxy.drop_replies();
  client.send("?");
  EXPECT_EQ(server.receive(), "?");
  server.send("!");
  server.finish_sending();
  EXPECT_EQ(client.receive(), "");
}

TEST_F(ProxyTest, RefusesNewLinksUntilHealed) {
  proxy.refuse();
  EXPECT_EQ(Socket::connect(proxy.port())->receive(), "");
  proxy.heal();
  Socket::connect(proxy.port())->send("?");
  EXPECT_EQ(listener.accept()->receive(), "?");
  EXPECT_EQ(proxy.connections(), 3);
}

}  // namespace
}  // namespace ferry::rig
