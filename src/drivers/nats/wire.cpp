#include "drivers/nats/wire.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <thread>
#include <utility>

#include <ferry/error.hpp>

#include "core/random.hpp"
#include "core/wire.hpp"
#include "drivers/nats/dial.hpp"

namespace ferry::nats {

using Kind = Wire::Event::Kind;

void Wires::add(int change) {
  const std::lock_guard lock(mutex_);
  count_ += change;
  changed_.notify_all();
}

void Wires::wait_for_none(Deadline deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return count_ == 0; });
}

class Wire::Worker {
 public:
  Worker(Options options, net::Address server, std::function<void()> notify)
      : options_(std::move(options)), server_(std::move(server)), notify_(std::move(notify)) {}

  void run() {
    try {
      connection_ =
          dial(options_, server_, {.closed = on_closed, .error = on_error, .closure = this});
    } catch (const Error& error) {
      return emit(
          {Kind::ended, 0, {}, fault(error.what(), error.code() == ErrorCode::configuration)});
    }
    carry_out(OpenInbox{replies, reply_prefix_ + '*'});
    emit({Kind::connected});
    for (auto orders = next_orders(); !orders.empty(); orders = next_orders()) {
      for (const auto& order : orders) std::visit([this](auto& one) { carry_out(one); }, order);
      write_now();
    }

    natsConnection_Close(connection_.get());
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] {
      return closed_ && std::ranges::all_of(inboxes_, [](auto& one) { return one.second.silent; });
    });
    lock.unlock();
    inboxes_.clear();
    connection_.reset();
  }

  void send(std::vector<Order> orders) {
    {
      const std::lock_guard lock(mutex_);
      std::ranges::move(orders, std::back_inserter(orders_));
    }
    changed_.notify_one();
  }

  std::vector<Event> take_events() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
  }

  void hang_up() {
    const std::lock_guard lock(mutex_);
    notify_ = nullptr;
    changed_.notify_one();
  }

 private:
  /// The inbox of all requests, each of which has a subject below it.
  static constexpr std::uint64_t replies = 0;

  struct Inbox {
    Worker* worker = nullptr;
    std::uint64_t id = 0;
    SubscriptionHandle subscription{};
    bool draining = false;
    bool silent = false;  ///< The library will not call back with this again.
  };

  /// None once it is time to stop.
  std::vector<Order> next_orders() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !orders_.empty() || !notify_; });
    if (!notify_) return {};
    return std::exchange(orders_, {});
  }

  /// Left to itself, the library waits a millisecond before it writes.
  void write_now() {
    // A drain flushes on a thread of its own. A flush that times out meanwhile can take over that
    // one's record, and leave it asleep for the whole of its timeout.
    if (!is_draining()) natsConnection_FlushTimeout(connection_.get(), 1);
  }

  bool is_draining() {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(
        inboxes_, [](const auto& one) { return one.second.draining && !one.second.silent; });
  }

  void carry_out(const Frame& frame) {
    std::string reply;
    if (frame.request != 0) reply = reply_prefix_ + std::to_string(frame.request);
    if (frame.inbox != 0) reply = inbox_prefix_ + std::to_string(frame.inbox);
    const auto status = publish(frame, reply.empty() ? nullptr : reply.c_str());
    if (status == NATS_OK) return;
    if (status == NATS_MAX_PAYLOAD) {
      const auto limit = std::to_string(natsConnection_GetMaxPayload(connection_.get()));
      return emit(
          {Kind::unsent,
           frame.request,
           {},
           fault("the message, with its headers, is past max_payload: " + limit + " bytes")});
    }
    // Part of it may have gone out, and nothing may overtake it.
    natsConnection_Close(connection_.get());
  }

  natsStatus publish(const Frame& frame, const char* reply) {
    if (frame.body.size() > std::numeric_limits<int>::max() / 2) return NATS_MAX_PAYLOAD;
    auto* connection = connection_.get();
    const auto* subject = frame.subject.c_str();
    const auto size = static_cast<int>(frame.body.size());
    if (frame.headers.empty() && reply == nullptr) {
      return natsConnection_Publish(connection, subject, frame.body.data(), size);
    }
    natsMsg* message = nullptr;
    auto status = natsMsg_Create(&message, subject, reply, frame.body.data(), size);
    const MessageHandle owner(message);
    for (const auto& [name, value, _] : frame.headers) {
      if (status == NATS_OK) status = natsMsgHeader_Add(message, name.c_str(), value.c_str());
    }
    return status == NATS_OK ? natsConnection_PublishMsg(connection, message) : status;
  }

  void carry_out(const OpenInbox& order) {
    forget_silent_inboxes();
    auto& inbox = inboxes_[order.inbox] = {.worker = this, .id = order.inbox};
    const auto subject =
        order.subject.empty() ? inbox_prefix_ + std::to_string(inbox.id) : order.subject;
    natsSubscription* subscription = nullptr;
    auto status = natsConnection_Subscribe(&subscription, connection_.get(), subject.c_str(),
                                           on_message, &inbox);
    inbox.subscription.reset(subscription);
    // Only what was asked for arrives, so a limit could only drop it.
    if (status == NATS_OK) status = natsSubscription_SetPendingLimits(subscription, -1, -1);
    if (status == NATS_OK) {
      status = natsSubscription_SetOnCompleteCB(subscription, on_silent, &inbox);
    }
    if (status == NATS_OK) return;
    inboxes_.erase(order.inbox);
    natsConnection_Close(connection_.get());
  }

  void carry_out(CloseInbox order) {
    const auto found = inboxes_.find(order.inbox);
    if (found == inboxes_.end()) return;
    found->second.draining = true;
    natsSubscription_DrainTimeout(found->second.subscription.get(),
                                  options_.request_timeout.count());
  }

  void forget_silent_inboxes() {
    const std::lock_guard lock(mutex_);
    std::erase_if(inboxes_, [](const auto& one) { return one.second.silent; });
  }

  // The library's threads call these.

  static void on_message(natsConnection* /*connection*/, natsSubscription* /*subscription*/,
                         natsMsg* message, void* closure) {
    const MessageHandle owner(message);
    const auto& inbox = *static_cast<Inbox*>(closure);
    Event event{Kind::message, inbox.id};
    if (inbox.id == replies) {
      const std::string_view subject = natsMsg_GetSubject(message);
      event.kind = Kind::reply;
      event.id = core::parse_integer(subject.substr(subject.rfind('.') + 1)).value_or(0);
    }
    if (const char* reply = natsMsg_GetReply(message)) event.message.reply = reply;
    event.message.headers = header_block(*message);
    event.message.body.assign(natsMsg_GetData(message), natsMsg_GetDataLength(message));
    inbox.worker->emit(std::move(event));
  }

  static void on_silent(void* closure) {
    auto& inbox = *static_cast<Inbox*>(closure);
    inbox.worker->emit({Kind::inbox_closed, inbox.id});
    inbox.worker->set(inbox.silent);
  }

  static void on_error(natsConnection* connection, natsSubscription* /*subscription*/,
                       natsStatus status, void* closure) {
    auto& self = *static_cast<Worker*>(closure);
    self.emit({Kind::complaint, 0, {}, self.last_fault(connection, natsStatus_GetText(status))});
  }

  static void on_closed(natsConnection* connection, void* closure) {
    auto& self = *static_cast<Worker*>(closure);
    self.emit({Kind::ended, 0, {}, self.last_fault(connection, "the connection was lost")});
    self.set(self.closed_);
  }

  void emit(Event event) {
    const std::lock_guard lock(mutex_);
    if (!notify_) return;
    events_.push_back(std::move(event));
    if (events_.size() == 1) notify_();
  }

  /// This worker may be gone as soon as it returns.
  void set(bool& flag) {
    const std::lock_guard lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  [[nodiscard]] net::Fault last_fault(natsConnection* connection, const char* otherwise) const {
    const char* text = nullptr;
    natsConnection_GetLastError(connection, &text);
    return fault(text != nullptr && *text != '\0' ? printable(text) : otherwise);
  }

  [[nodiscard]] net::Fault fault(const std::string& text, bool configuration = false) const {
    return {"NATS at " + printable(to_string(server_)) + ": " + text, configuration};
  }

  const Options options_;
  const net::Address server_;
  const std::string inbox_prefix_ = "_INBOX." + core::new_id().substr(14) + '.';
  const std::string reply_prefix_ = inbox_prefix_ + "r.";
  ConnectionHandle connection_;
  std::map<std::uint64_t, Inbox> inboxes_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> notify_;  ///< Empty after `hang_up`.
  std::vector<Order> orders_;
  std::vector<Event> events_;
  bool closed_ = false;
};

Wire::Wire(const Options& options, net::Address server, std::shared_ptr<Wires> wires,
           std::function<void()> notify)
    : worker_(std::make_shared<Worker>(options, std::move(server), std::move(notify))) {
  wires->add(1);
  std::thread([worker = worker_, wires = std::move(wires)] {
    worker->run();
    nats_ReleaseThreadMemory();
    wires->add(-1);
  }).detach();
}

Wire::~Wire() {
  worker_->hang_up();
}

void Wire::send(std::vector<Order> orders) {
  worker_->send(std::move(orders));
}

std::vector<Wire::Event> Wire::take_events() {
  return worker_->take_events();
}

}  // namespace ferry::nats
