#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <ferry/clock.hpp>
#include <ferry/drivers/sqs.hpp>

namespace ferry::sqs {

struct HttpRequest {
  struct Signing {
    std::string region;
    std::string service;
    Credentials credentials;
  };

  std::string method = "POST";
  std::string url{};
  std::vector<std::string> headers{};  ///< Each is "Name: value".
  std::string body{};
  Duration timeout{};
  std::optional<Signing> signing{};
  std::string ca_file{};
  bool direct = false;  ///< Goes past any proxy that the environment names.
  std::size_t max_response_bytes = std::size_t{1} << 20U;
};

struct HttpResponse {
  long status = 0;  ///< Zero if no whole answer came, and `error` says why.
  std::string body{};
  std::string error{};
  std::optional<Timestamp> date{};  ///< By the server's clock, rounded down to a second.
  bool connected = false;           ///< The server may have seen the request.
  bool untrusted = false;           ///< The server's certificate could not be verified.
};

/// The driver's one I/O thread, which runs HTTP requests, timers and posted tasks. Everything that
/// it calls runs on that thread, and so needs no lock.
class Loop {
 public:
  using Task = std::function<void()>;
  using Timer = Clock::Timer;
  using Respond = std::function<void(HttpResponse)>;

  Loop();
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  static Deadline now() { return std::chrono::steady_clock::now(); }

  /// From any thread. A task that is accepted runs; after `stop` none is.
  bool post(Task task);
  /// From any other thread. Runs the tasks already posted, then drops all requests and timers.
  void stop();

  /// From any other thread. Runs `start` on the loop, and waits until it keeps the promise that it
  /// is given. Returns nothing if the loop stops first.
  template <typename Result>
  std::optional<Result> await(std::function<void(std::function<void(Result)>)> start) {
    auto promise = std::make_shared<std::promise<Result>>();
    auto future = promise->get_future();
    post([start = std::move(start), promise = std::move(promise)] {
      start([promise](Result result) { promise->set_value(std::move(result)); });
    });
    try {
      return future.get();
    } catch (const std::future_error&) {
      return std::nullopt;
    }
  }

  // Only on the loop's thread. None calls back before it has returned.

  void send(HttpRequest request, Respond respond);
  Timer call_at(Deadline due, Task task);
  void cancel(Timer timer) { timers_.erase(timer); }

 private:
  struct Transfer;
  struct MultiCleanup {
    void operator()(void* multi) const;
  };

  void run();
  bool run_posted();
  void run_timers();
  void run_transfers();
  void wait();

  std::unique_ptr<void, MultiCleanup> multi_;
  std::map<void*, std::unique_ptr<Transfer>> transfers_;
  std::map<Timer, Task> timers_;
  std::uint64_t timer_serial_ = 0;

  std::mutex mutex_;
  std::vector<Task> posted_;
  bool stopping_ = false;
  std::once_flag joined_;
  std::thread thread_;
};

/// A timer that is set again and again, for an object that lives on the loop.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : loop_(loop) {}

  /// Runs `task` at `due`, unless the alarm is set to ring sooner.
  void ring_by(Deadline due, Loop::Task task);
  void cancel();

 private:
  Loop& loop_;
  std::optional<Loop::Timer> timer_;
};

}  // namespace ferry::sqs
