#include <ferry/drivers/memory.hpp>
#include <ferry/testing/conformance.hpp>

namespace ferry {
namespace {

const conformance::Suite suite{
    "Memory", [] {
      const memory::Broker broker;
      return conformance::Target{.driver = [broker] { return broker.driver(); }};
    }};

}  // namespace
}  // namespace ferry
