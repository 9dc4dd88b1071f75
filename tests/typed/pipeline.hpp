#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <ferry/testing/harness.hpp>

#include "typed/orders.hpp"

namespace shop {

using namespace std::chrono_literals;
using namespace testing;
using Lines = std::vector<std::string>;

inline constexpr auto valid_order = R"({"id":"o-1","customer":"ada","items":[]})";
inline const ferry::Options quiet{.log = {.level = ferry::LogLevel::off}};

/// An app on the harness, whose handlers note what they see on the queue "orders".
class Pipeline : public Test {
 private:
  std::mutex mutex_;
  Lines notes_;

 protected:
  void send(ferry::Envelope message) const { harness.send("orders", std::move(message)); }
  void send(std::string type, std::string body) const {
    send({.type = std::move(type), .body = std::move(body)});
  }

  void run_until_idle() {
    app.start();
    harness.idle();
  }

  void note(std::string line) {
    const std::lock_guard lock(mutex_);
    notes_.push_back(std::move(line));
  }
  Lines notes() {
    const std::lock_guard lock(mutex_);
    return notes_;
  }

  [[nodiscard]] Lines dead_letters() const {
    Lines lines;
    for (const auto& letter : harness.dead_letters("orders")) {
      lines.push_back(letter.reason + " after " + std::to_string(letter.attempts) + ": " +
                      letter.error);
    }
    return lines;
  }

  ferry::testing::Harness harness;
  ferry::App app{harness.broker(), quiet};
};

}  // namespace shop
