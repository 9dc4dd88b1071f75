#include "drivers/redis/tools.hpp"
#include "rig/proxy.hpp"

namespace ferry::redis {
namespace {

conformance::Target make_target() {
  const auto proxy = std::make_shared<rig::Proxy>(server_url());
  const auto url = proxy->url() + "?poll_interval=20ms";
  const auto key_of = [](const std::string& queue) {
    return '{' + queue.substr(0, queue.rfind(".dlq")) + "}.dlq";
  };
  return {
      .driver = at(url).driver,
      .largest_body = std::size_t{4} << 20U,
      .short_lease_driver = at(url + "&lease=1500ms").driver,
      .break_queue = [=](const std::string& queue) { cli({"SET", key_of(queue), "in the way"}); },
      .mend_queue = [=](const std::string& queue) { cli({"DEL", key_of(queue)}); },
      .cut_links = [proxy] { proxy->cut(); },
      .publish_foreign = [](const std::string& queue,
                            const std::string& body) { cli({"XADD", queue, "*", "body", body}); },
  };
}

const conformance::Suite suite{"Redis", make_target};

}  // namespace
}  // namespace ferry::redis
