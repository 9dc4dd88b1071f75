#include "drivers/rabbitmq/borrower.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "core/text.hpp"

namespace ferry::rabbitmq {
namespace {

/// After this long with no delivery, the queue is asked whether it has any left.
constexpr Duration lull{25};
/// The broker finds an acked message by walking over all that its channel holds.
constexpr std::size_t full_shelf = 2000;
/// The tags that callers see have their shelf's number above this many bits.
constexpr unsigned tag_bits = 40;

/// RabbitMQ gives back what consumers hold in the order of their tags.
std::string sortable_tag(std::uint64_t number) {
  const std::string digits = std::to_string(number);
  return "ferry-scan-" + std::string(20 - digits.size(), '0') + digits;
}

}  // namespace

Borrower::Borrower(Runtime& runtime, std::string queue, Duration timeout)
    : runtime_(runtime), queue_(std::move(queue)), timeout_(timeout) {}

Borrower::~Borrower() {
  runtime_.run([this] {
    while (!shelves_.empty()) shelves_.pop_front();
    timer_.reset();
  });
}

std::vector<Content> Borrower::take(std::uint16_t count) {
  if (const std::size_t here = count_arrived(); here < count) {
    stop();
    add_shelf_if_needed();
    fetch(static_cast<std::uint16_t>(count - here));
  }
  std::vector<Content> taken;
  ask([&] {
    const auto end = arrived_.begin() + std::min<std::ptrdiff_t>(count, std::ssize(arrived_));
    taken.assign(std::move_iterator(arrived_.begin()), std::move_iterator(end));
    arrived_.erase(arrived_.begin(), end);
    answer();
  });
  return taken;
}

// Until then the consumer stays, so that others can tell that messages are being held.
void Borrower::stop() {
  if (consumer_tag_.empty()) return ask([this] { answer(); });
  ask(AMQP_BASIC_CANCEL_METHOD, amqp_basic_cancel_t{borrow(consumer_tag_), 0});
  consumer_tag_.clear();
}

void Borrower::add_shelf_if_needed() {
  bool needed = false;
  ask([&] {
    needed = shelves_.empty() ||
             (shelves_.back().has_acked && shelves_.back().unacked.size() >= full_shelf);
    if (!needed) return answer();
    shelves_.emplace_back(*this, shelves_.size());
  });
  // Acks then reach the queue as one, and each costs RabbitMQ 3 a walk over all that is held.
  if (needed) ask(AMQP_TX_SELECT_METHOD, amqp_tx_select_t{});
}

void Borrower::ack(const std::vector<std::uint64_t>& tags) {
  std::map<std::size_t, std::vector<std::uint64_t>> by_shelf;
  for (const std::uint64_t tag : tags) {
    by_shelf[tag >> tag_bits].push_back(tag & ((std::uint64_t{1} << tag_bits) - 1));
  }
  for (const auto& entry : by_shelf) {
    ask([&] {
      Shelf& shelf = shelves_.at(entry.first);
      shelf.has_acked = true;
      for (const auto [tag, multiple] : shelf.unacked.ack(entry.second)) {
        shelf.channel.send(AMQP_BASIC_ACK_METHOD, amqp_basic_ack_t{tag, multiple ? 1 : 0});
      }
      shelf.channel.send(AMQP_TX_COMMIT_METHOD, amqp_tx_commit_t{});
    });
  }
  // That only passes the acks on, but a quorum queue stores a new consumer behind them.
  fetch(1);
}

void Borrower::fetch(std::uint16_t count) {
  std::size_t arrived = count_arrived();
  const std::size_t enough = arrived + count;
  consumer_tag_ = sortable_tag(++consumers_started_);
  ask(AMQP_BASIC_QOS_METHOD, amqp_basic_qos_t{0, count, 0});
  ask(AMQP_BASIC_CONSUME_METHOD,
      amqp_basic_consume_t{0, borrow(queue_), borrow(consumer_tag_), 0, 0, 0, 0, {}});

  Deadline deadline = Deadline::clock::now() + timeout_;
  // Deliveries that were on their way at the first answer come before the second.
  for (int found_empty = 0; arrived < enough && found_empty < 2;) {
    if (const std::size_t now_here = await_arrivals(enough); now_here > arrived) {
      arrived = now_here;
      deadline = Deadline::clock::now() + timeout_;
    } else if (is_empty()) {
      ++found_empty;
    } else if (Deadline::clock::now() > deadline) {
      throw BrokerError(cannot_read("it delivers nothing; another consumer may be the active one"));
    }
  }
}

std::size_t Borrower::count_arrived() {
  std::size_t count = 0;
  runtime_.run([&] { count = arrived_.size(); });
  return count;
}

/// Returns how many have arrived, once they are enough or after a lull.
std::size_t Borrower::await_arrivals(std::size_t enough) {
  ask([&] {
    if (arrived_.size() >= enough) return answer();
    awaited_ = enough;
    timer_->start(lull, [this] { answer(); });
  });
  return count_arrived();
}

bool Borrower::is_empty() {
  ask(AMQP_QUEUE_DECLARE_METHOD,
      amqp_queue_declare_t{0, borrow(queue_), /*passive=*/1, 0, 0, 0, 0, {}});
  return empty_;
}

/// Runs `request` on the loop, and waits for `answer`.
void Borrower::ask(const std::function<void()>& request) {
  const bool timed_out_before = timed_out_;
  const auto [fault] = runtime_.await<std::optional<Fault>>([&](const auto& done) {
    answered_ = done;
    if (lost_) return answer();
    timer_.emplace(runtime_.loop);
    timer_->start(timeout_, [this] {
      timed_out_ = true;
      lose({runtime_.consuming.trouble()});
    });
    request();
  });
  if (!fault) return;
  if (timed_out_ && !timed_out_before) throw BrokerError(cannot_read(fault->text));
  throw Lost(cannot_read(fault->text));
}

void Borrower::answer() {
  if (!answered_) return;
  timer_.reset();
  awaited_.reset();
  std::exchange(answered_, nullptr)(lost_);
}

std::string Borrower::cannot_read(const std::string& cause) const {
  return "cannot read " + core::quote(queue_) + ": " + cause;
}

void Borrower::on_method(const Method& method) {
  if (method.id == AMQP_BASIC_CANCEL_METHOD) return lose({"the queue was deleted"});
  if (method.id == AMQP_QUEUE_DECLARE_OK_METHOD) {
    // A queue that is too busy to answer is said to have nothing, not even our consumer.
    const auto& counts = method.as<amqp_queue_declare_ok_t>();
    empty_ = counts.message_count == 0 && counts.consumer_count > 0;
  }
  answer();
}

void Borrower::on_content(Shelf& shelf, Content& content) {
  shelf.unacked.add(content.tag);
  content.tag |= shelf.number << tag_bits;
  arrived_.push_back(std::move(content));
  if (awaited_ && arrived_.size() >= *awaited_) answer();
}

void Borrower::lose(const Fault& fault) {
  lost_ = fault;
  shelves_.clear();
  answer();
}

}  // namespace ferry::rabbitmq
