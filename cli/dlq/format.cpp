#include "dlq/format.hpp"

#include <algorithm>
#include <ctime>
#include <set>
#include <utility>

#include <fmt/core.h>

#include <ferry/log.hpp>

#include "json.hpp"

namespace ferry::cli {
namespace {

constexpr std::size_t rows_to_measure = 200;
constexpr std::size_t widest_column = 40;  // A longer cell pushes its own row out, not every row.
constexpr std::size_t longest_cell = 200;

/// RFC 3339, in UTC.
std::string time_text(Timestamp time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_epoch = seconds.time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&since_epoch, &parts);
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), (time - seconds).count());
}

std::string cell(std::string_view text) {
  if (text.empty()) return "-";
  if (text.size() <= longest_cell) return printable(text);
  return printable(text.substr(0, longest_cell)) + "...";
}

/// A member for text that a foreign producer may have filled with any bytes.
std::string text_member(std::string_view name, std::string_view bytes) {
  auto member = fmt::format(R"("{}":{})", name, json_string(bytes));
  if (!is_utf8(bytes)) member += fmt::format(R"(,"{}_base64":"{}")", name, base64(bytes));
  return member;
}

bool fit_an_object(const Headers& headers) {
  std::set<std::string_view> names;
  return std::ranges::all_of(headers, [&](const Headers::Entry& header) {
    return names.insert(header.name).second && is_utf8(header.name) && is_utf8(header.value);
  });
}

std::string headers_member(const Headers& headers) {
  auto member = R"("headers":)" + json_object(headers);
  if (fit_an_object(headers)) return member;
  member += R"(,"headers_base64":[)";
  for (const auto& header : headers) {
    member += fmt::format(R"(["{}","{}"],)", base64(header.name), base64(header.value));
  }
  member.back() = ']';
  return member;
}

std::string body_member(const Envelope& message) {
  if (message.tombstone) return R"("body":null)";
  if (is_utf8(message.body)) return R"("body":)" + json_string(message.body);
  return fmt::format(R"("body_base64":"{}")", base64(message.body));
}

}  // namespace

std::string json_line(const DeadLetter& letter) {
  const auto& message = letter.message;
  return fmt::format(
      R"({{{},{},{},"reason":{},"error":{},"attempts":{},"queue":{},"failed_at":{},{},{}}})"
      "\n",
      text_member("id", message.id), text_member("type", message.type),
      message.key ? text_member("key", *message.key) : R"("key":null)", json_string(letter.reason),
      json_string(letter.error), letter.attempts, json_string(letter.queue),
      letter.failed_at ? json_string(time_text(*letter.failed_at)) : "null",
      headers_member(message.headers), body_member(message));
}

std::string DeadLetterTable::add(const DeadLetter& letter) {
  Row row{cell(letter.failed_at ? time_text(*letter.failed_at) : ""),
          cell(letter.message.id),
          cell(letter.message.type),
          cell(letter.reason),
          std::to_string(letter.attempts),
          cell(letter.error)};
  if (measured_) return line(row);
  if (held_.empty()) hold({"FAILED AT", "ID", "TYPE", "REASON", "ATTEMPTS", "ERROR"});
  hold(std::move(row));
  return held_.size() > rows_to_measure ? flush() : "";
}

std::string DeadLetterTable::flush() {
  measured_ = true;
  std::string lines;
  for (const auto& row : std::exchange(held_, {})) lines += line(row);
  return lines;
}

void DeadLetterTable::hold(Row row) {
  for (std::size_t column = 0; column < columns; ++column) {
    widths_[column] = std::clamp(row[column].size(), widths_[column], widest_column);
  }
  held_.push_back(std::move(row));
}

std::string DeadLetterTable::line(const Row& row) const {
  std::string text;
  for (std::size_t column = 0; column + 1 < columns; ++column) {
    text += fmt::format("{:<{}}  ", row[column], widths_[column]);
  }
  return text + row.back() + '\n';
}

}  // namespace ferry::cli
