#pragma once

#include <string>

#include <gtest/gtest.h>

#include <ferry/drivers/nats.hpp>
#include <ferry/drivers/redis.hpp>

#include "net/client/support.hpp"
#include "rig/broker.hpp"

namespace ferry::conformance {

/// Its parameter is the name of a broker.
class OnBothBrokers : public ::testing::TestWithParam<std::string> {
 public:
  static auto names() { return ::testing::Values("redis", "nats"); }
  static std::string name_of(const ::testing::TestParamInfo<std::string>& test) {
    return test.param;
  }

 protected:
  static Target at(const std::string& url) {
    return {.driver = [url] {
      if (url.starts_with("redis")) return redis::driver(redis::parse_url(url));
      return nats::driver(nats::parse_url(url));
    }};
  }
};

}  // namespace ferry::conformance
