// What is published is what arrives.

#include <algorithm>
#include <future>

#include <gtest/gtest.h>

#include "conformance/cases.hpp"
#include "conformance/service.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

using HeaderList = std::vector<std::pair<std::string, std::string>>;

/// Those of `headers` whose names are in `sent`, since Ferry and the broker add their own.
HeaderList among(const Headers& sent, const Headers& headers, bool keep_order) {
  HeaderList list;
  for (const Headers::Entry& header : headers) {
    if (sent.get(header.name)) list.emplace_back(header.name, header.value);
  }
  if (!keep_order) std::ranges::sort(list);
  return list;
}

void expect_intact(const Trial& trial, const Envelope& sent, const Envelope& arrived) {
  SCOPED_TRACE("message " + sent.id);
  EXPECT_EQ(arrived.type, sent.type);
  EXPECT_EQ(arrived.key, sent.key);
  EXPECT_TRUE(arrived.body == sent.body)
      << "the body changed, from " << sent.body.size() << " bytes to " << arrived.body.size();
  EXPECT_EQ(arrived.tombstone, sent.tombstone);
  EXPECT_EQ(arrived.content_type, sent.content_type);
  EXPECT_EQ(arrived.content_encoding, sent.content_encoding);
  EXPECT_EQ(arrived.correlation_id, sent.correlation_id);
  EXPECT_EQ(arrived.reply_to, sent.reply_to);
  if (sent.timestamp) {
    EXPECT_EQ(arrived.timestamp, sent.timestamp);
  }
  const bool ordered = trial.target.keeps_header_order;
  EXPECT_EQ(among(sent.headers, arrived.headers, ordered),
            among(sent.headers, sent.headers, ordered));
}

/// Takes messages that were published through a stored retry and into the dead-letter queue, and
/// checks them at each stop. Returns the dead letters.
std::vector<DeadLetter> expect_intact_on_every_hop(Trial& trial,
                                                   const std::vector<Envelope>& sent) {
  Service service{trial, [&](const Message& message) {
                    return message.attempt() == 1 ? Outcome::retry(trial.stored_delay())
                                                  : Outcome::reject("enough");
                  }};
  service.await_settled(2 * sent.size());
  auto letters = trial.await_dead_letters(sent.size());
  const auto runs = service.finish();

  for (const Envelope& original : sent) {
    std::vector<int> hops;
    for (const Run& run : runs) {
      if (run.message.id != original.id) continue;
      SCOPED_TRACE("attempt " + std::to_string(run.attempt));
      expect_intact(trial, original, run.message);
      hops.push_back(run.attempt);
    }
    for (const DeadLetter& letter : letters) {
      if (letter.message.id != original.id) continue;
      SCOPED_TRACE("dead letter");
      expect_intact(trial, original, letter.message);
      hops.push_back(letter.attempts);
    }
    EXPECT_EQ(hops, (std::vector{1, 2, 2})) << "two attempts and a dead letter of " << original.id;
  }
  return letters;
}

Envelope with_body(const std::string& id, std::string body) {
  Envelope envelope = message(id);
  envelope.body = std::move(body);
  return envelope;
}

Envelope with_headers(const std::string& id, Headers headers) {
  Envelope envelope = message(id);
  envelope.headers = std::move(headers);
  return envelope;
}

Envelope with_key(const std::string& id, std::optional<std::string> key) {
  Envelope envelope = message(id);
  envelope.key = std::move(key);
  return envelope;
}

/// Letters in an order that shows if a part of them is moved, repeated or another body's.
std::string letters(std::size_t size, std::size_t seed = 0) {
  std::string body(size, ' ');
  for (std::size_t n = 0; n < size; ++n)
    body[n] = static_cast<char>('a' + (n + n / 97 + seed) % 26);
  return body;
}

Envelope with_every_field() {
  // AMQP's timestamp holds whole seconds, and a log may drop a record whose timestamp is old.
  const auto recently = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  Envelope full{.id = "order:1/a",
                .type = "order.placed",
                .key = "customer-7",
                .body = R"({"city": "Zürich"})",
                .headers = {{"x-tenant", "acme"}, {"Mixed-Case", "Zürich, 東京"}, {"count", "007"}},
                .content_type = "application/json",
                .content_encoding = "identity",
                .correlation_id = "request-42",
                .reply_to = "replies",
                .timestamp = recently - 1min};
  for (int n = 9; n > 0; --n) full.headers.add("extra-" + std::to_string(n), std::to_string(n));
  return full;
}

void routes_by_type_and_then_to_the_default(Trial& trial) {
  Journal<std::string> routed;
  const auto note = [&](const std::string& handler) {
    return [&routed, handler](const Message& message) {
      routed.add(handler + " got " + message.id());
      return Outcome::ack();
    };
  };
  trial.publish({{.id = "placed", .type = "order.placed", .key = "a", .body = "{}"},
                 {.id = "other", .type = "order.other", .key = "b", .body = "{}"},
                 {.id = "untyped", .key = "c", .body = "{}"}});
  Service service{trial,
                  {{.types = {"order.placed"}, .run = note("typed")}, {.run = note("rest")}}};
  service.await_runs(3);

  EXPECT_EQ(attempts_of(service.finish()), (std::vector{1, 1, 1}));
  const auto routes = routed.entries();
  EXPECT_EQ(Ids(routes.begin(), routes.end()),
            (Ids{"typed got placed", "rest got other", "rest got untyped"}));
  trial.await_empty();
}

void keeps_every_field_and_header(Trial& trial) {
  const std::vector sent{with_every_field(), message("plain")};
  trial.publish(sent);
  expect_intact_on_every_hop(trial, sent);
}

void names_its_headers_with_the_chosen_prefix(Trial& trial) {
  trial.options.header_prefix = "x-acme-";
  const Envelope sent = with_every_field();
  trial.publish(sent);
  const Headers headers = expect_intact_on_every_hop(trial, {sent}).at(0).message.headers;

  EXPECT_EQ(headers.get("x-acme-dead-letter-reason"), "non-retryable");
  for (const Headers::Entry& header : headers) {
    EXPECT_FALSE(header.name.starts_with("x-ferry-")) << header.name;
  }
}

void keeps_or_refuses_awkward_headers_and_keys(Trial& trial) {
  const std::vector awkward{
      with_headers("repeated-header", {{"via", "b"}, {"other", "x"}, {"via", "a"}}),
      with_headers("header-names-that-differ-in-case", {{"tenant", "a"}, {"Tenant", "b"}}),
      with_headers("empty-header-value", {{"empty", ""}}),
      with_headers("binary-header-value", {{"bytes", "\x00\xff\xfe\x01"s}}),
      with_headers("line-break-in-header-value", {{"note", "one\r\ntwo: 2"}}),
      with_headers("spaces-around-header-value", {{"padded", "  text "}}),
      with_headers("punctuation-in-header-name", {{"a b:ü..", "x"}}),
      with_key("no-key", std::nullopt),
      with_key("empty-key", ""),
      with_key("binary-key", "\x00\xff key\n"s),
  };
  std::vector<Envelope> accepted;
  for (const Envelope& envelope : awkward) {
    const auto result = trial.try_publish({{.queue = trial.queue, .message = envelope}}).at(0);
    ASSERT_NE(result.status, PublishStatus::unknown) << envelope.id << ": " << result.error;
    if (result.status == PublishStatus::confirmed) {
      accepted.push_back(envelope);
    } else {
      skip_part(envelope.id + " is refused: " + result.error);
    }
  }
  expect_intact_on_every_hop(trial, accepted);
}

void keeps_binary_empty_and_absent_bodies(Trial& trial) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  const std::vector<Envelope> sent{
      with_body("binary", every_byte),
      with_body("empty", ""),
      with_body("blank", " \r\n\t"),
      with_body("looks-like-base64", "abcd"),
      with_body("byte-order-mark", "\xEF\xBB\xBF{}"),
      with_body("non-character", "\xEF\xBF\xBF"),
      {.id = "tombstone", .key = "gone", .tombstone = true},
  };
  trial.publish(sent);
  expect_intact_on_every_hop(trial, sent);
}

void keeps_a_body_near_the_limit(Trial& trial) {
  const Envelope sent = with_body("large", letters(trial.target.largest_body));
  trial.publish(sent);
  expect_intact_on_every_hop(trial, {sent});
}

void refuses_an_oversized_message_and_not_its_neighbours(Trial& trial) {
  if (trial.target.oversized_body == 0) throw Skipped("the target names no oversized body");
  const auto results = trial.try_publish({
      {.queue = trial.queue, .message = message("before")},
      {.queue = trial.queue, .message = with_body("big", letters(trial.target.oversized_body))},
      {.queue = trial.queue, .message = message("after")},
  });
  EXPECT_EQ(results.at(0).status, PublishStatus::confirmed) << results.at(0).error;
  EXPECT_EQ(results.at(1).status, PublishStatus::refused) << results.at(1).error;
  EXPECT_EQ(results.at(2).status, PublishStatus::confirmed) << results.at(2).error;
  EXPECT_NE(results.at(1).error, "");
  EXPECT_EQ(results.at(1).error.find(letters(26)), std::string::npos) << "it shows the payload";

  Service service{trial};
  service.await_runs(2);
  EXPECT_EQ(ids_of(service.finish()), (Ids{"before", "after"}));
}

void keeps_the_bodies_of_concurrent_publishers_apart(Trial& trial) {
  constexpr std::size_t threads = 8;
  // Larger than a frame or a socket's buffer, so that careless writes would interleave.
  const std::size_t size = std::min<std::size_t>(trial.target.largest_body, 150'000);
  auto sent = messages("m", 3 * threads);
  for (std::size_t n = 0; n < sent.size(); ++n) sent[n].body = letters(size - n, n);

  Service service{trial};
  std::vector<std::future<void>> publishers;
  publishers.reserve(threads);
  for (std::size_t first = 0; first < threads; ++first) {
    publishers.push_back(std::async(std::launch::async, [&, first] {
      for (std::size_t n = first; n < sent.size(); n += threads) trial.publish(sent[n]);
    }));
  }
  for (auto& publisher : publishers) publisher.get();
  service.await_runs(sent.size());

  const auto runs = service.finish();
  ASSERT_EQ(ids_of(runs), ids_of(sent));
  for (const Run& run : runs) {
    expect_intact(trial, *std::ranges::find(sent, run.message.id, &Envelope::id), run.message);
  }
}

void delays_a_publish_or_refuses_to(Trial& trial) {
  const Duration delay = 1200ms;
  if (trial.can.max_publish_delay < delay) {
    EXPECT_THROW(trial.publish(message("soon"), delay), PublishRefused);
    skip_part("delayed publishing: the driver declares that it cannot, and refuses");
    return;
  }
  Service service{trial};
  // The long delay goes first, and must not hold up the short one.
  if (trial.can.max_publish_delay >= 5min) trial.publish(message("later"), 5min);
  const Instant published = now();
  trial.publish(message("soon"), delay);

  EXPECT_GE(waited(published, service.await_runs(1).front().began), delay.count());
  EXPECT_EQ(ids_of(service.finish()), Ids{"soon"});
}

void consumes_a_bare_message_from_another_client(Trial& trial) {
  if (!trial.target.publish_foreign) throw Skipped("the target has no foreign client");
  Service service{trial, [](const Message&) { return Outcome::retry(); }};
  trial.target.publish_foreign(trial.queue, "abcd");
  service.await_settled(3);

  const DeadLetter letter = trial.await_dead_letters(1).front();
  EXPECT_EQ(letter.message.body, "abcd");
  EXPECT_NE(letter.message.id, "");
  const auto runs = service.finish();
  EXPECT_EQ(attempts_of(runs), (std::vector{1, 2, 3}));
  for (const Run& run : runs) {
    EXPECT_EQ(run.message.body, "abcd");
    EXPECT_EQ(run.message.id, letter.message.id);
  }
}

}  // namespace

std::vector<Case> message_cases() {
  return {
      FERRY_CASE(routes_by_type_and_then_to_the_default),
      FERRY_CASE(keeps_every_field_and_header),
      FERRY_CASE(names_its_headers_with_the_chosen_prefix),
      FERRY_CASE(keeps_or_refuses_awkward_headers_and_keys),
      FERRY_CASE(keeps_binary_empty_and_absent_bodies),
      FERRY_CASE(keeps_a_body_near_the_limit),
      FERRY_CASE(refuses_an_oversized_message_and_not_its_neighbours),
      FERRY_CASE(keeps_the_bodies_of_concurrent_publishers_apart),
      FERRY_CASE(delays_a_publish_or_refuses_to),
      FERRY_CASE(consumes_a_bare_message_from_another_client),
  };
}

}  // namespace ferry::conformance
