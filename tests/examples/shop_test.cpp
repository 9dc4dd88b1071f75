#include <gmock/gmock.h>

#include <ferry/outbox.hpp>
#include <ferry/sql/sqlite.hpp>

#include "rig/broker.hpp"
#include "rig/process.hpp"
#include "rig/proxy.hpp"
#include "rig/scratch.hpp"
#include "rig/socket.hpp"

namespace ferry {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class ShopExample : public testing::Test {
 protected:
  using Url = std::optional<std::string>;

  void start(std::optional<rig::Process>& service, const std::string& name, const Url& url) {
    service.emplace(std::vector<std::string>{BIN "/shop_" + name, "0"},
                    rig::ProcessOptions{.env = {{"FERRY_URL", url}}, .directory = folder.path()});
    ASSERT_TRUE(service->wait_for_output(name == "api" ? "listening" : "consumer started"))
        << service->err();
  }

  std::string request(const std::string& line, const std::string& body = "") const {
    const auto address = api->out();
    const auto port = std::stoi(address.substr(address.rfind(':') + 1));
    const auto socket = rig::Socket::connect(static_cast<std::uint16_t>(port)).value();
    socket.send(line + " HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
                body);
    std::string response;
    for (std::string part; !(part = socket.receive()).empty();) response += part;
    return response.erase(0, std::string_view("HTTP/1.1 ").size());
  }

  std::string place(const std::string& id, int cents) const {
    return request("POST /orders", R"({"id": ")" + id + R"(", "customer": ")" + customer +
                                       R"(", "cents": )" + std::to_string(cents) + "}");
  }

  /// Waits for a query to give one value. A worker makes its tables with its first message.
  template <class... Values>
  testing::AssertionResult shows(const std::string& file, const std::string& expected,
                                 const std::string& query, const Values&... values) const {
    std::string found;
    const bool matched = rig::eventually([&] {
      try {
        found = sql::sqlite(folder.file(file)).execute(query, values...).at(0).text(0);
      } catch (const std::exception& error) {
        found = error.what();
      }
      return found == expected;
    });
    return testing::AssertionResult(matched) << found << '\n' << api->err() << billing->err();
  }

  testing::AssertionResult owes(int cents) const {
    return shows("billing.db", std::to_string(cents),
                 "SELECT cents FROM balances WHERE customer = $1", customer);
  }

  rig::ScratchDir folder;
  std::string customer = rig::unique_name("customer");
  std::optional<rig::Process> api;
  std::optional<rig::Process> billing;
  std::optional<rig::Process> audit;
};

TEST_F(ShopExample, BillsAndAuditsEveryOrderOnSqlite) {
  start(billing, "billing", {});
  start(audit, "audit", {});
  start(api, "api", {});

  EXPECT_THAT(place("o 1", 1250), StartsWith("201"));
  EXPECT_THAT(place("o 1", 1250), StartsWith("409"));
  EXPECT_THAT(place("o-0", -5), AllOf(StartsWith("400"), HasSubstr("cents: must be positive")));
  EXPECT_THAT(request("POST /orders", "{"), StartsWith("400"));
  EXPECT_THAT(request("DELETE /orders/o-0"), StartsWith("404"));
  EXPECT_THAT(request("DELETE /orders/%"), StartsWith("400"));
  ASSERT_TRUE(owes(1250));

  billing->signal(SIGTERM);
  EXPECT_EQ(billing->wait(), 0) << billing->err();
  EXPECT_THAT(request("DELETE /orders/o%201"), StartsWith("200"));
  EXPECT_THAT(request("DELETE /orders/o%201"), StartsWith("404"));
  EXPECT_THAT(place("o-2", 300), StartsWith("201"));
  EXPECT_TRUE(shows("audit.db", "3", "SELECT count(*) FROM trail"));
  EXPECT_TRUE(shows("audit.db", "order.placed,order.cancelled",
                    "SELECT group_concat(event) FROM trail WHERE order_id = 'o 1'"));

  start(billing, "billing", {});
  EXPECT_TRUE(owes(300));
  api->signal(SIGTERM);
  EXPECT_EQ(api->wait(), 0) << api->err();
}

TEST_F(ShopExample, TakesOrdersWhileRedisIsOutOfReach) {
  const rig::Broker redis("redis");
  rig::Proxy proxy(redis.url());
  proxy.refuse();
  start(billing, "billing", redis.url());
  start(api, "api", proxy.url());

  EXPECT_THAT(place("o-1", 1250), StartsWith("201"));
  EXPECT_THAT(place("o-2", 300), StartsWith("201"));
  ASSERT_TRUE(api->wait_for_output("held up")) << api->err();
  EXPECT_EQ(outbox::backlog(sql::sqlite(folder.file("orders.db"))).rows, 2);

  proxy.heal();
  EXPECT_TRUE(owes(1550));
}

}  // namespace
}  // namespace ferry
