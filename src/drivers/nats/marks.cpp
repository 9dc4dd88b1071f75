#include "drivers/nats/marks.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/text.hpp"

namespace ferry::nats {
namespace {

int count_in(const std::string& body) {
  return static_cast<int>(std::clamp<std::int64_t>(core::parse_integer(body).value_or(0), 0,
                                                   std::numeric_limits<int>::max() - 1));
}

void conclude(const Answer& answer, const net::Task& then, const net::OnFault& fail) {
  const auto result = publish_result(answer);
  if (result.status != PublishStatus::confirmed) return fail({result.error});
  then();
}

}  // namespace

void add_mark(Client& client, const JetStream& jetstream, const std::string& subject,
              const JetStream::Then<int>& then, const net::OnFault& fail) {
  const auto write = [&client, subject, then, fail](const std::string& body) {
    const int marks = count_in(body);
    client.request({subject, std::to_string(marks + 1)}, [marks, then, fail](const Answer& answer) {
      conclude(answer, [&] { then(marks); }, fail);
    });
  };
  const auto read = [jetstream, stream = marks_stream(client.options().prefix), subject, write,
                     fail] { jetstream.latest(stream, subject, write, fail); };
  jetstream.ensure_marks(read, fail);
}

void remove_marks(Client& client, const std::string& subject, const net::Task& then,
                  const net::OnFault& fail) {
  client.request({subject, "0"},
                 [then, fail](const Answer& answer) { conclude(answer, then, fail); });
}

}  // namespace ferry::nats
