#pragma once

#include <gmock/gmock.h>

#include "conformance/probe.hpp"
#include "conformance/service.hpp"
#include "drivers/sqs/emulator.hpp"

namespace ferry::sqs::test {

using namespace std::chrono_literals;
using conformance::await;
using conformance::Ids;
using conformance::message;
using conformance::messages;
using conformance::now;
using conformance::patience;
using conformance::Probe;
using conformance::Service;
using conformance::Trial;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Lends the conformance suite's tools to the tests of what only SQS does.
class SqsTest : public ::testing::Test {
 protected:
  /// A queue of its own, for drivers with `options` as they are when each is made.
  [[nodiscard]] Trial new_trial(const std::string& suffix = "") const {
    return Trial({.driver = [this] { return driver(options); },
                  .queue_name = [suffix](const std::string& unique) { return unique + suffix; }});
  }

  Emulator sqs;
  Options options = options_for(sqs.endpoint());
};

inline Outcome reject(const Message& /*message*/) {
  return Outcome::reject("unwanted");
}

}  // namespace ferry::sqs::test
