#include "drivers/rabbitmq/pass.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "drivers/rabbitmq/borrower.hpp"
#include "drivers/rabbitmq/digest.hpp"
#include "drivers/rabbitmq/inspect.hpp"

namespace ferry::rabbitmq {
namespace {

constexpr std::size_t largest_page = 1000;
/// How many messages are taken at a time, in search of those that a lost channel held.
constexpr std::size_t search_step = 100;

/// Tells a message from all but its exact copies, whatever the order of its headers.
Digest fingerprint_of(const Envelope& message) {
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  for (const auto& header : message.headers) headers.emplace_back(header.name, header.value);
  std::ranges::sort(headers);

  std::string text = message.tombstone ? "-" : "+";
  const auto add = [&](std::string_view part) {
    text.append(std::to_string(part.size())).append(1, ':').append(part);
  };
  for (const auto field :
       {&Envelope::id, &Envelope::type, &Envelope::body, &Envelope::content_type,
        &Envelope::content_encoding, &Envelope::correlation_id, &Envelope::reply_to}) {
    add(message.*field);
  }
  add(message.key ? '+' + *message.key : "");
  add(message.timestamp ? core::to_wire(*message.timestamp) : "");
  for (const auto& [name, value] : headers) {
    add(name);
    add(value);
  }
  return digest_of(text);
}

/// A slow pass outlasts the broker's `consumer_timeout`, which closes its channel. It then takes
/// the messages again, and knows by their fingerprints which it has shown.
class Pass final : public Cursor {
 public:
  Pass(std::shared_ptr<Runtime> runtime, std::string queue, Duration timeout)
      : runtime_(std::move(runtime)), queue_(std::move(queue)), timeout_(timeout) {
    const auto facts = await_quiet(*runtime_, queue_, timeout_);
    left_ = facts.ready;
    complete_ = facts.consumers == 0;
    if (left_ > 0) borrow_afresh();
  }
  ~Pass() override { Pass::close(); }

  std::vector<Envelope> next(std::size_t most) override {
    turn_page();
    const std::size_t wanted = std::min({most, left_, largest_page});
    if (wanted == 0) return {};
    with_channel([&] {
      while (unshown_.size() < wanted && take(wanted - unshown_.size())) {
      }
    });
    left_ -= wanted;
    if (unshown_.size() < wanted) {
      complete_ = false;
      left_ = 0;
    }
    std::vector<Envelope> messages;
    for (; !unshown_.empty() && messages.size() < wanted; unshown_.pop_front()) {
      page_.push_back(unshown_.front().first);
      messages.push_back(std::move(unshown_.front().second));
    }
    return messages;
  }

  void remove(std::span<const std::size_t> places) override {
    std::set<Held*> going;
    for (const std::size_t place : places) {
      if (!page_.at(place).removed) going.insert(&page_[place]);
    }
    if (going.empty()) return;
    with_channel([&] {
      while (std::ranges::any_of(going, [](const Held* held) { return !held->tag; })) {
        if (unshown_.size() <= 2 * largest_page && take(search_step)) continue;
        throw BrokerError("cannot remove messages from " + core::quote(queue_) +
                          ": they went back when a channel closed, and another reader has them");
      }
      borrower_->stop();
    });
    std::vector<std::uint64_t> tags;
    tags.reserve(going.size());
    for (const Held* held : going) tags.push_back(held->tag.value_or(0));
    borrower_->ack(tags);
    for (Held* held : going) held->removed = true;
  }

  bool close() override {
    left_ = 0;
    page_.clear();
    if (!std::exchange(borrower_, nullptr)) return complete_;
    try {
      // The caller's next count should find the messages.
      await_quiet(*runtime_, queue_, std::min(timeout_, Duration(1000)));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the broker takes them back anyway.
    }
    return complete_;
  }

 private:
  struct Held {
    Digest fingerprint{};
    std::optional<std::uint64_t> tag{};  ///< None if it went back with a channel.
    bool removed = false;
  };

  void borrow_afresh() {
    require_safe_to_borrow(*runtime_, queue_, timeout_);
    borrower_ = std::make_unique<Borrower>(*runtime_, queue_, timeout_);
    unshown_.clear();
    to_pass_over_ = {kept_.begin(), kept_.end()};
    for (Held& held : page_) held.tag.reset();
  }

  /// Does `work` again on a new channel, if the old one has gone.
  void with_channel(const std::function<void()>& work) {
    try {
      work();
    } catch (const Borrower::Lost&) {
      await_quiet(*runtime_, queue_, timeout_);
      borrow_afresh();
      work();
    }
  }

  void turn_page() {
    for (const Held& held : std::exchange(page_, {})) {
      if (held.removed) continue;
      kept_.push_back(held.fingerprint);
      if (!held.tag) to_pass_over_.insert(held.fingerprint);
    }
  }

  /// Returns false if the queue has no more.
  bool take(std::size_t count) {
    count = std::max(count, std::min(to_pass_over_.size(), search_step));
    auto taken = borrower_->take(static_cast<std::uint16_t>(count));
    for (Content& content : taken) {
      Envelope message = runtime_->format->read(content, queue_, pool_).message;
      const Held held{fingerprint_of(message), content.tag};
      if (!recognise(held)) unshown_.emplace_back(held, std::move(message));
    }
    return !taken.empty();
  }

  /// Returns whether this is a message that was shown, and went back with a channel.
  bool recognise(const Held& taken) {
    const auto on_page = std::ranges::find_if(page_, [&](const Held& held) {
      return !held.tag && !held.removed && held.fingerprint == taken.fingerprint;
    });
    if (on_page == page_.end()) return !to_pass_over_.extract(taken.fingerprint).empty();
    on_page->tag = taken.tag;
    return true;
  }

  const std::shared_ptr<Runtime> runtime_;
  const std::string queue_;
  const Duration timeout_;
  std::unique_ptr<Borrower> borrower_;
  Pool pool_;

  std::size_t left_ = 0;  ///< Of as many as waited at the start. Later ones queue up behind.
  bool complete_ = true;
  std::deque<std::pair<Held, Envelope>> unshown_;
  std::vector<Held> page_;
  std::vector<Digest> kept_;            ///< Shown on earlier pages, and not removed.
  std::multiset<Digest> to_pass_over_;  ///< Those of them that are back in the queue.
};

}  // namespace

std::unique_ptr<Cursor> begin_pass(std::shared_ptr<Runtime> runtime, const std::string& queue,
                                   Duration timeout) {
  return std::make_unique<Pass>(std::move(runtime), queue, timeout);
}

}  // namespace ferry::rabbitmq
