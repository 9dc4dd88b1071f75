// What every case starts from. It is compiled once for each compiler.

#include <ferry/ferry.hpp>

using namespace std::chrono_literals;
using ferry::event;
using ferry::on;
using ferry::on_error;
using ferry::per_message;
using ferry::per_worker;

struct Placed {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Placed, (), (id))

struct Cancelled {
  std::string id;
};
BOOST_DESCRIBE_STRUCT(Cancelled, (), (id))

struct Database {
  void save(const Placed& order);
};

template <class Result>
struct Work {
  Result finish(const ferry::DeliveryResult& result);
};

struct Audited {
  Database database;
};
BOOST_DESCRIBE_STRUCT(Audited, (), (database))

struct QuietCodec {
  static constexpr std::string_view content_type = "text/csv";
  static std::string encode(const Placed& order);
  static bool decode(std::string_view bytes, Placed& order);
};

inline constexpr auto orders =
    ferry::queue<"orders">(event<"order.placed", Placed>, event<"order.cancelled", Cancelled>,
                           event<"order.amended", Placed>);

inline constexpr auto quotes =
    ferry::queue<"quotes">(ferry::request<"quote", Placed, Cancelled>, event<"note", std::string>);

using Placing = ferry::Part<decltype(orders), "order.placed", "order.amended">;
using Cancelling = ferry::Part<decltype(orders), "order.cancelled">;

extern const Placing placing;
extern const Cancelling cancelling;
extern const ferry::Requester<decltype(quotes)> requester;
extern ferry::App app;
extern const ferry::Publisher<decltype(orders)> publisher;

void ignore();
Database connect();
