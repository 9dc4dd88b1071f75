#include "net/stream.hpp"

#include <future>
#include <mutex>

#include <gtest/gtest.h>

#include "rig/eventually.hpp"
#include "rig/socket.hpp"

namespace ferry::net {
namespace {

using namespace std::chrono_literals;

class StreamTest : public testing::Test, public Stream::Listener {
 protected:
  // The destructor would be too late: the loop makes virtual calls on this.
  void TearDown() override { loop.stop(); }

  template <typename Task>
  auto on_loop(Task task) {
    auto job = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = job->get_future();
    loop.post([job] { (*job)(); });
    return result.get();
  }

  bool eventually(const std::function<bool()>& condition) {
    return rig::eventually([&] { return on_loop(condition); });
  }

  void connect(StreamOptions options = {.connect_timeout = rig::patience}) {
    options.address = {"127.0.0.1", server.port()};
    on_loop([&] { stream.emplace(loop, options, *this); });
  }

  void on_connected() override { stream->write("hello"); }
  void on_data(std::string_view bytes) override { received += bytes; }
  void on_closed(const StreamError& cause) override {
    error = cause;
    stream.reset();
  }

  rig::Socket server = rig::Socket::listen();
  EventLoop loop;
  Timer timer{loop};
  std::optional<Stream> stream;
  std::string received;
  std::optional<StreamError> error;
};

TEST_F(StreamTest, CarriesBytesBothWaysAndReportsTheEnd) {
  connect();
  const auto peer = server.accept();
  EXPECT_EQ(peer->receive(), "hello");
  peer->send("goodbye");
  peer->finish_sending();
  ASSERT_TRUE(eventually([&] { return error.has_value(); }));
  EXPECT_EQ(received, "goodbye");
  EXPECT_TRUE(error->text.ends_with("the server closed the connection")) << error->text;
}

TEST_F(StreamTest, ShowsABacklogUntilThePeerReads) {
  connect();
  const auto peer = server.accept();
  ASSERT_EQ(peer->receive(), "hello");
  const std::string large(std::size_t{32} << 20U, 'x');
  on_loop([&] {
    stream->write(large);
    stream->write("end");
  });
  EXPECT_GT(on_loop([&] { return stream->backlog(); }), 0U);
  std::string all;
  while (all.size() < large.size() + 3) all += peer->receive();
  EXPECT_TRUE(all == large + "end");
  EXPECT_TRUE(eventually([&] { return stream->backlog() == 0; }));
}

TEST_F(StreamTest, SurvivesWritingToAPeerThatHasGone) {
  connect();
  ASSERT_TRUE(server.accept());  // And closed at once.
  EXPECT_TRUE(eventually([&] {
    if (stream) stream->write("more");
    return error.has_value();
  }));
}

TEST_F(StreamTest, GivesUpOnAHandshakeThatIsNeverAnswered) {
  connect({.tls = TlsOptions{}, .connect_timeout = 50ms});
  ASSERT_TRUE(eventually([&] { return error.has_value(); }));
  EXPECT_TRUE(error->text.ends_with("no connection within 50ms")) << error->text;
  EXPECT_FALSE(error->configuration);
}

TEST_F(StreamTest, NamesATlsFileThatCannotBeRead) {
  connect({.tls = TlsOptions{.ca_file = "missing.pem"}, .connect_timeout = rig::patience});
  ASSERT_TRUE(eventually([&] { return error.has_value(); }));
  EXPECT_NE(error->text.find("missing.pem"), std::string::npos) << error->text;
  EXPECT_TRUE(error->configuration);
}

TEST_F(StreamTest, ATimerRunsOnlyItsLatestTask) {
  on_loop([&] {
    Timer destroyed(loop);
    destroyed.start(0ms, [&] { received += "destroyed"; });
    timer.start(0ms, [&] { received += "replaced"; });
    timer.start(5ms, [&] { received += "latest"; });
  });
  ASSERT_TRUE(eventually([&] { return !timer.pending(); }));
  EXPECT_EQ(received, "latest");
}

}  // namespace
}  // namespace ferry::net
