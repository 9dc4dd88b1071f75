#include "drivers/rabbitmq/connector.hpp"

#include <algorithm>
#include <utility>

#include "core/random.hpp"
#include "drivers/rabbitmq/channel.hpp"

namespace ferry::rabbitmq {
namespace {

using namespace std::chrono_literals;

constexpr Duration proven_after = 1s;
/// Nothing depends on the answer: it only keeps a warning out of the broker's log.
constexpr Duration longest_goodbye = 1s;

}  // namespace

Duration Pacer::next_pause() {
  const auto since = std::exchange(up_since_, std::nullopt);
  if (since && Deadline::clock::now() - *since >= proven_after) backoff_.reset();
  return backoff_.next(core::random_fraction());
}

Connector::Connector(net::EventLoop& loop, const Options& options, const Logger& logger,
                     std::string_view role)
    : loop_(loop),
      options_(options),
      logger_(logger),
      name_(options.connection_name + " (" + std::string(role) + ')'),
      pacer_(options),
      timer_(loop) {}

std::string Connector::trouble() const {
  if (state_ == State::connected && session_->blocked()) {
    return "RabbitMQ blocks publishing: " + *session_->blocked();
  }
  if (!fault_.text.empty()) return "no connection to RabbitMQ: " + fault_.text;
  if (state_ == State::finding) return "find_hosts or find_credentials has not returned";
  return "RabbitMQ did not answer in time";
}

void Connector::close(Deadline deadline, std::function<void()> done) {
  const bool listening = state_ == State::connected && !session_->congested();
  give_up("the driver is closed");
  closed_ = std::move(done);
  if (!listening) return on_ended(fault_);
  session_->fail_channels(fault_);
  session_->close();
  timer_.start(std::min(deadline, Deadline::clock::now() + longest_goodbye),
               [this] { on_ended(fault_); });
}

void Connector::admit(Channel& channel) {
  if (state_ == State::connected) return channel.open_on(*session_);
  if (given_up()) return channel.refuse(fault_);
  waiting_.push_back(&channel);
  if (state_ == State::idle) begin_round();
}

void Connector::on_logged_in() {
  if (std::exchange(lost_, false)) logger_.info("reconnected to RabbitMQ", {{"connection", name_}});
  state_ = State::connected;
  fault_ = {};
  pacer_.note_up();
  for (Channel* channel : std::exchange(waiting_, {})) channel->open_on(*session_);
}

void Connector::on_ended(const Fault& fault) {
  if (given_up()) {
    timer_.cancel();
    end_session(fault_);
    if (closed_) std::exchange(closed_, nullptr)();
  } else if (state_ == State::connected) {
    logger_.warn("lost a connection to RabbitMQ", {{"connection", name_}, {"cause", fault.text}});
    lost_ = true;
    fault_ = fault;
    if (options_.reconnect) {
      pause();
    } else {
      give_up(fault.text + ", and reconnect is off");
    }
    end_session(fault);
  } else {
    // A host that refuses the login says more than one that is down.
    if (!round_.fault.permanent) round_.fault = fault;
    fault_ = round_.fault;
    end_session(fault);
    ++host_;
    try_next_host();
  }
}

void Connector::begin_round() {
  state_ = State::finding;
  const auto start = [this](Round round) {
    if (given_up()) return;
    round_ = std::move(round);
    try_next_host();
  };
  if (!options_.find_hosts && !options_.find_credentials) return start(find_round());
  finding_ = std::async(std::launch::async, [this, start] {
    loop_.post([start, round = find_round()] { start(round); });
  });
}

Connector::Round Connector::find_round() const {
  try {
    return {.hosts = options_.find_hosts ? options_.find_hosts() : options_.hosts,
            .credentials =
                options_.find_credentials ? options_.find_credentials() : options_.credentials,
            .fault = {"find_hosts found none"}};
  } catch (const std::exception& error) {
    return {.fault = {"find_hosts or find_credentials failed: " + printable(error.what())}};
  } catch (...) {
    return {.fault = {"find_hosts or find_credentials failed"}};
  }
}

void Connector::try_next_host() {
  if (round_.tried++ == round_.hosts.size()) {
    fault_ = round_.fault;
    if (lost_) {
      logger_.warn("cannot reconnect to RabbitMQ", {{"connection", name_}, {"cause", fault_.text}});
    }
    if (fault_.permanent) refuse_waiting();
    return pause();
  }
  const Host& host = round_.hosts[host_ % round_.hosts.size()];
  const std::uint16_t usual_port = options_.tls ? 5671 : 5672;
  Session::Login login{
      {host.name, host.port != 0 ? host.port : usual_port}, round_.credentials, name_};
  Session::Owner& owner = *this;
  state_ = State::connecting;
  session_ = std::make_unique<Session>(loop_, options_, logger_, std::move(login), owner);
}

void Connector::pause() {
  state_ = State::pausing;
  timer_.start(pacer_.next_pause(), [this] {
    state_ = State::idle;
    if (!waiting_.empty()) begin_round();
  });
}

void Connector::give_up(std::string cause) {
  state_ = State::given_up;
  fault_ = {.text = std::move(cause), .permanent = true};
  refuse_waiting();
}

void Connector::refuse_waiting() {
  for (Channel* channel : std::exchange(waiting_, {})) channel->refuse(fault_);
}

void Connector::end_session(const Fault& fault) {
  if (const auto session = std::move(session_)) session->fail_channels(fault);
}

}  // namespace ferry::rabbitmq
