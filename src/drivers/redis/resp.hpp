#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <hiredis/hiredis.h>

namespace ferry::redis {

/// A command's words, which may hold any bytes.
class Command {
 public:
  Command(std::initializer_list<std::string_view> words) {
    for (const auto word : words) add(word);
  }

  Command& add(std::string_view word) {
    ++count_;
    words_.append("$").append(std::to_string(word.size())).append("\r\n");
    words_.append(word).append("\r\n");
    return *this;
  }
  Command& add(std::int64_t number) { return add(std::to_string(number)); }

  /// What is sent: the head, then the words.
  [[nodiscard]] std::string head() const { return '*' + std::to_string(count_) + "\r\n"; }
  [[nodiscard]] const std::string& words() const { return words_; }

 private:
  std::size_t count_ = 0;
  std::string words_;
};

/// A view of a reply. A part that is missing, or of another type, reads as empty or zero.
class Reply {
 public:
  explicit Reply(const redisReply* reply = nullptr) : reply_(reply) {}

  [[nodiscard]] bool is_error() const { return is(REDIS_REPLY_ERROR); }
  [[nodiscard]] std::int64_t number() const {
    return is(REDIS_REPLY_INTEGER) ? reply_->integer : 0;
  }
  [[nodiscard]] std::string_view text() const {
    if (!is(REDIS_REPLY_STRING) && !is(REDIS_REPLY_STATUS) && !is_error()) return {};
    return {reply_->str, reply_->len};
  }

  [[nodiscard]] std::size_t size() const { return is(REDIS_REPLY_ARRAY) ? reply_->elements : 0; }
  Reply operator[](std::size_t index) const {
    return Reply(index < size() ? reply_->element[index] : nullptr);
  }

 private:
  [[nodiscard]] bool is(int type) const { return reply_ != nullptr && reply_->type == type; }

  const redisReply* reply_;
};

}  // namespace ferry::redis
