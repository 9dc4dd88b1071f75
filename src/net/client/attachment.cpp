#include "net/client/attachment.hpp"

#include <atomic>
#include <iterator>
#include <utility>

#include "core/random.hpp"

namespace ferry::net {

/// Carries the engine's calls to the loop.
class Attachment::Handle final : public Subscription {
 public:
  explicit Handle(std::shared_ptr<Reactor> reactor) : reactor_(std::move(reactor)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): it cannot be left attached, even with no memory.
  ~Handle() override { destroy(); }

  void open(Deadline deadline, Make make) {
    info_ = reactor_->await<SubscriptionInfo>(
        deadline, [slot = slot_, &loop = reactor_->loop(), make = std::move(make), deadline](
                      const auto& succeed, const auto& fail) {
          *slot = make(loop);
          auto& self = **slot;
          self.ready_.pass(deadline, [&self, succeed] { succeed(self.info_); }, fail);
        });
  }

  [[nodiscard]] SubscriptionInfo info() const override { return info_; }

  void set_fetching(bool fetching) override {
    post([fetching](Attachment& self) {
      self.fetching_ = fetching;
      self.advance();
    });
  }

  void settle(std::span<Step> steps) override {
    post([moved = std::vector(std::move_iterator(steps.begin()), std::move_iterator(steps.end()))](
             Attachment& self) mutable { self.settle(std::move(moved)); });
  }

  void extend(std::span<const Token> tokens) override {
    post([copied = std::vector(tokens.begin(), tokens.end())](Attachment& self) {
      // By this deadline the engine has asked again.
      const auto deadline = Deadline::clock::now() + self.info_.lease / 3;
      self.ready_.pass(deadline, [&self, copied] { self.renew(copied); }, [](const Fault&) {});
    });
  }

  void close(Deadline deadline) override {
    reactor_->linger(deadline, [slot = slot_](Task done) {
      if (!*slot) return done();
      (*slot)->closing_ = true;
      (*slot)->on_detached_ = std::move(done);
      (*slot)->advance();
    });
    destroy();
  }

 private:
  template <typename Call>
  void post(Call call) {
    reactor_->post([slot = slot_, call = std::move(call)]() mutable {
      if (*slot) call(**slot);
    });
  }

  void destroy() {
    if (!destroyed_.exchange(true)) reactor_->run([this] { slot_->reset(); });
  }

  std::shared_ptr<Reactor> reactor_;
  /// Only the loop looks inside.
  std::shared_ptr<std::unique_ptr<Attachment>> slot_ =
      std::make_shared<std::unique_ptr<Attachment>>();
  SubscriptionInfo info_;
  std::atomic<bool> destroyed_ = false;
};

std::unique_ptr<Subscription> Attachment::subscribe(std::shared_ptr<Reactor> reactor,
                                                    Deadline deadline, Make make) {
  auto handle = std::make_unique<Handle>(std::move(reactor));
  handle->open(deadline, std::move(make));
  return handle;
}

Attachment::Attachment(EventLoop& loop, Receiver& receiver, Duration patience)
    : receiver_(receiver), patience_(patience), ready_(loop), retry_(loop) {}

void Attachment::prepared(SubscriptionInfo info) {
  if (ready()) return;
  retry_.cancel();
  info_ = std::move(info);
  ready_since_ = Deadline::clock::now();
  if (failed_fetches_ < 2) report_up();
  ready_.open();
  flush();
}

void Attachment::interrupted(const Fault& cause) {
  const bool was_ever_ready = ready_since_ != Deadline();
  const bool is_news = std::exchange(reported_up_, false) || cause.text != ready_.cause().text;
  if (ready() && Deadline::clock::now() - ready_since_ > std::chrono::seconds(1)) backoff_.reset();
  if (!retry_.pending()) {
    retry_.start(backoff_.next(core::random_fraction()), [this] { prepare(); });
  }
  ready_.shut(cause);
  if (was_ever_ready && is_news) receiver_.link_changed(Link::down, cause.text);
  flush();
}

void Attachment::fetch_failed(const Fault& cause) {
  if (ready()) ++failed_fetches_;
  interrupted(cause);
}

void Attachment::fetch_worked() {
  if (!ready()) return;
  failed_fetches_ = 0;
  report_up();
}

void Attachment::report_up() {
  if (!std::exchange(reported_up_, true)) receiver_.link_changed(Link::up, {});
}

void Attachment::settle(std::vector<Step> steps) {
  steps_under_way_ += steps.size();
  const auto shared = std::make_shared<std::vector<Step>>(std::move(steps));
  ready_.pass(
      Deadline::clock::now() + patience_, [this, shared] { perform(std::move(*shared)); },
      [this, shared](const Fault& cause) {
        for (const auto& step : *shared) abandon(step, cause.text);
        flush();
      });
  flush();
}

void Attachment::report(std::uint64_t ticket, StepStatus status, std::string error) {
  --steps_under_way_;
  results_.push_back({ticket, status, std::move(error)});
}

void Attachment::report_mark(std::uint64_t ticket, int earlier_marks) {
  report(ticket, StepStatus::done);
  results_.back().marks = earlier_marks;
}

void Attachment::flush() {
  if (!results_.empty()) receiver_.settled(results_);
  results_.clear();
  advance();
}

void Attachment::detached() {
  if (on_detached_) std::exchange(on_detached_, nullptr)();
}

}  // namespace ferry::net
