#pragma once

#include <chrono>
#include <string>

#include <gtest/gtest.h>

#include <ferry/options.hpp>

#include "rig/eventually.hpp"
#include "rig/scratch.hpp"
#include "soak/site.hpp"

namespace ferry::soak {

class OnEveryDriver : public ::testing::TestWithParam<std::string> {
 public:
  static auto names() { return ::testing::ValuesIn(drivers()); }
  static std::string name_of(const ::testing::TestParamInfo<std::string>& test) {
    return test.param;
  }

 protected:
  static Options patient_options() {
    return {.log = {.level = LogLevel::error},
            .connect_timeout = rig::patience,
            .operation_timeout = rig::patience};
  }

  const std::string queue = rig::unique_name("soak");
};

}  // namespace ferry::soak
