#include "drivers/redis/cursor.hpp"

#include <algorithm>
#include <utility>

namespace ferry::redis {
namespace {

/// A long reply holds up the server.
constexpr std::size_t max_page = 1000;

class StreamCursor final : public Cursor {
 public:
  StreamCursor(std::string key, RunCommand run) : key_(std::move(key)), run_(std::move(run)) {
    const auto newest = run_({"XREVRANGE", key_, "+", "-", "COUNT", "1"});
    if (!newest.ids.empty()) end_ = newest.ids.front();
  }

  std::vector<Envelope> next(std::size_t most) override {
    page_.clear();
    if (after_ == end_ || most == 0) return {};
    auto entries = run_(
        {"XRANGE", key_, '(' + after_, end_, "COUNT", std::to_string(std::min(most, max_page))});
    page_ = std::move(entries.ids);
    after_ = page_.empty() ? end_ : page_.back();
    return std::move(entries.messages);
  }

  void remove(std::span<const std::size_t> places) override {
    if (places.empty()) return;
    Command command{"XDEL", key_};
    for (const auto place : places) command.add(page_.at(place));
    run_(command);
  }

  bool close() override { return true; }

 private:
  std::string key_;
  RunCommand run_;
  std::string after_ = "0-0";
  std::string end_ = after_;
  std::vector<std::string> page_;
};

}  // namespace

std::unique_ptr<Cursor> open_cursor(std::string key, RunCommand run) {
  return std::make_unique<StreamCursor>(std::move(key), std::move(run));
}

}  // namespace ferry::redis
