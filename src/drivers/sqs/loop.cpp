#include "drivers/sqs/loop.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <curl/curl.h>

#include <ferry/error.hpp>

namespace ferry::sqs {

/// One request. libcurl keeps pointers into it, so it never moves.
struct Loop::Transfer {
  Transfer(CURLM* owner, HttpRequest what, Respond then)
      : multi(owner), request(std::move(what)), respond(std::move(then)) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
  }

  bool start() {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Or a slow name look-up would outlast its timeout.
    set(CURLOPT_TIMEOUT_MS, std::max<long>(request.timeout.count(), 1));
    set(CURLOPT_ERRORBUFFER, error.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PREREQFUNCTION, &Transfer::on_connected);
    set(CURLOPT_PREREQDATA, this);
    if (request.direct) set(CURLOPT_PROXY, "");
    if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
    if (request.method != "GET") {
      set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.c_str());
      // An empty "Expect:" would spare the wait, but spoils the signature before libcurl 8.3.
      set(CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
    }
    if (request.signing) sign(*request.signing);
    for (const auto& header : request.headers) add_header(header);
    set(CURLOPT_HTTPHEADER, headers);
    return configured && curl_multi_add_handle(multi, easy) == CURLM_OK;
  }

  void sign(const HttpRequest::Signing& signing) {
    const auto& keys = signing.credentials;
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + signing.region + ':' + signing.service).c_str());
    set(CURLOPT_USERNAME, keys.access_key_id.c_str());
    set(CURLOPT_PASSWORD, keys.secret_access_key.c_str());
    if (!keys.session_token.empty()) add_header("X-Amz-Security-Token: " + keys.session_token);
  }

  void finish(CURLcode code) {
    if (code == CURLE_OK) {
      curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &response.status);
      response.date = date();
    } else if (response.error.empty()) {
      response.error = error[0] != '\0' ? error.data() : curl_easy_strerror(code);
    }
    response.untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    respond(std::move(response));
  }

  [[nodiscard]] std::optional<Timestamp> date() const {
    curl_header* header = nullptr;
    if (curl_easy_header(easy, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return {};
    const auto time = curl_getdate(header->value, nullptr);
    if (time < 0) return {};
    return Timestamp(std::chrono::seconds(time));
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    configured = configured && curl_easy_setopt(easy, option, value) == CURLE_OK;
  }

  void add_header(const std::string& header) {
    auto* longer = curl_slist_append(headers, header.c_str());
    if (longer != nullptr) headers = longer;
    configured = configured && longer != nullptr;
  }

  static std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* transfer) {
    auto& self = *static_cast<Transfer*>(transfer);
    if (self.response.body.size() + size > self.request.max_response_bytes) {
      self.response.error = "the answer is longer than the limit of " +
                            std::to_string(self.request.max_response_bytes) + " bytes";
      return 0;
    }
    self.response.body.append(data, size);
    return size;
  }

  static int on_connected(void* transfer, char* /*to*/, char* /*from*/, int /*to_port*/,
                          int /*from_port*/) {
    static_cast<Transfer*>(transfer)->response.connected = true;
    return CURL_PREREQFUNC_OK;
  }

  CURLM* multi;
  HttpRequest request;
  Respond respond;
  HttpResponse response;
  CURL* easy = curl_easy_init();
  curl_slist* headers = nullptr;
  std::array<char, CURL_ERROR_SIZE> error{};
  bool configured = easy != nullptr;
};

void Loop::MultiCleanup::operator()(void* multi) const {
  curl_multi_cleanup(multi);
}

Loop::Loop() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised == CURLE_OK) multi_.reset(curl_multi_init());
  if (!multi_) throw BrokerError("libcurl could not start");
  // By default the pool shrinks with the number of requests, and a burst pays for new handshakes.
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 128L);
  thread_ = std::thread([this] { run(); });
}

Loop::~Loop() {
  stop();
}

bool Loop::post(Task task) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return false;
  if (posted_.empty()) curl_multi_wakeup(multi_.get());
  posted_.push_back(std::move(task));
  return true;
}

void Loop::stop() {
  std::call_once(joined_, [this] {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      curl_multi_wakeup(multi_.get());
    }
    thread_.join();
    multi_.reset();
  });
}

void Loop::send(HttpRequest request, Respond respond) {
  auto transfer = std::make_unique<Transfer>(multi_.get(), std::move(request), std::move(respond));
  if (transfer->start()) {
    transfers_[transfer->easy] = std::move(transfer);
    return;
  }
  call_at(now(), [respond = std::move(transfer->respond)] {
    respond({.error = "libcurl refused the request's options; 7.87 or later is needed"});
  });
}

Loop::Timer Loop::call_at(Deadline due, Task task) {
  const Timer timer{due, ++timer_serial_};
  timers_.emplace(timer, std::move(task));
  return timer;
}

void Loop::run() {
  while (run_posted()) {
    run_timers();
    run_transfers();
    wait();
  }
  transfers_.clear();
  timers_.clear();
}

bool Loop::run_posted() {
  std::unique_lock lock(mutex_);
  const auto tasks = std::exchange(posted_, {});
  const bool carry_on = !stopping_;
  lock.unlock();
  for (const auto& task : tasks) task();
  return carry_on;
}

void Loop::run_timers() {
  const auto time = now();
  while (!timers_.empty() && timers_.begin()->first.due <= time) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void Loop::run_transfers() {
  int count = 0;
  curl_multi_perform(multi_.get(), &count);
  while (const auto* message = curl_multi_info_read(multi_.get(), &count)) {
    if (message->msg != CURLMSG_DONE) continue;
    transfers_.extract(message->easy_handle).mapped()->finish(message->data.result);
  }
}

void Loop::wait() {
  Duration longest = std::chrono::minutes(1);
  if (!timers_.empty()) {
    const auto until_due = std::chrono::ceil<Duration>(timers_.begin()->first.due - now());
    longest = std::clamp(until_due, Duration::zero(), longest);
  }
  curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(longest.count()), nullptr);
}

void Alarm::ring_by(Deadline due, Loop::Task task) {
  if (timer_ && timer_->due <= due) return;
  cancel();
  timer_ = loop_.call_at(due, [this, task = std::move(task)] {
    timer_.reset();
    task();
  });
}

void Alarm::cancel() {
  if (const auto timer = std::exchange(timer_, std::nullopt)) loop_.cancel(*timer);
}

}  // namespace ferry::sqs
