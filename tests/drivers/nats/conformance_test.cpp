#include "drivers/nats/tools.hpp"
#include "rig/proxy.hpp"

namespace ferry::nats {
namespace {

conformance::Target make_target() {
  const auto proxy = std::make_shared<rig::Proxy>(server_url());
  return {
      .driver = at(proxy->url() + "?lease=10s").driver,
      .largest_body = 1'040'000,
      .oversized_body = 1'050'000,
      .keeps_header_order = false,
      .short_lease_driver = at(proxy->url() + "?lease=2s").driver,
      .break_queue = [](const auto& queue) { update_stream(queue, R"({"max_msg_size": 1})"); },
      .mend_queue = [](const auto& queue) { update_stream(queue, R"({"max_msg_size": -1})"); },
      .cut_links = [proxy] { proxy->cut(); },
      .publish_foreign = [](const auto& queue,
                            const auto& body) { peer({"publish", "ferry.q." + queue, body}); },
  };
}

const conformance::Suite suite{"Nats", make_target};

}  // namespace
}  // namespace ferry::nats
