#include "publish/file.hpp"

#include <utility>

#include <fmt/core.h>

#include <ferry/app.hpp>

#include "commands.hpp"
#include "interruption.hpp"
#include "publish/exported.hpp"
#include "publish/json_lines.hpp"
#include "publish/line_reader.hpp"
#include "publish/pipeline.hpp"
#include "streams.hpp"
#include "terminal.hpp"

namespace ferry::cli {
namespace {

/// How often a silent input is left to look at results, signals and progress.
constexpr Duration line_wait(100);

std::string_view fate(PublishStatus status) {
  if (status == PublishStatus::confirmed) return "published";
  return status == PublishStatus::refused ? "refused" : "unconfirmed, so perhaps published";
}

/// Why a file was not published to its end.
struct Stop {
  int exit_code;
  std::uint64_t line;
  std::string cause;
};

class FilePublisher {
 public:
  FilePublisher(const Target& target, const PublishRequest& request)
      : request_(request),
        limits_(target.options.limits),
        format_(request.format),
        lines_(*request.file, [this](std::string_view start) { return longest_line(start); }),
        pipeline_(target.connect()),
        first_unsent_(request.from_line) {}

  int run() {
    const auto stop = send_lines();
    pipeline_.finish();
    progress_.erase();

    const auto& fault = pipeline_.fault();
    if (!stop && !fault) {
      print(printable(summary()) + '\n');
      return exit_code::clean;
    }
    if (fault) report_at(fault->line, fault->error);
    if (stop) report_at(stop->line, stop->cause);
    report_account();
    return fault ? exit_code::unreachable : stop->exit_code;
  }

 private:
  std::optional<Stop> send_lines() {
    try {
      while (!lines_.ended() && !pipeline_.fault()) {
        const auto line = lines_.next(line_wait);
        // After the read, since Ctrl-C also ends a pipe's writer, perhaps in mid-line.
        if (const int code = interruption_.exit_code()) {
          return Stop{code, first_unsent_, "interrupted"};
        }
        if (line) take(lines_.line_number(), *line);
        pipeline_.collect();
        if (progress_.visible()) show_progress();
      }
    } catch (const BadInput& error) {
      return Stop{exit_bad_data, lines_.line_number(), error.what()};
    } catch (const std::system_error& error) {
      return Stop{exit_io_error, first_unsent_, error.what()};
    }
    if (!opening_array_) return {};
    return Stop{exit_bad_data, first_unsent_,
                "the whole file is one JSON array. Convert it to JSON Lines with jq -c '.[]', or "
                "publish it as one message without --file"};
  }

  void show_progress() {
    const auto percent = lines_.percent_read();
    progress_.show(fmt::format("{} so far{}", counted(pipeline_.confirmed(), "message"),
                               percent ? fmt::format(" ({}%)", *percent) : ""));
  }

  [[nodiscard]] std::size_t longest_line(std::string_view start) const {
    const bool exported = format_ ? format_ == FileFormat::exported : starts_an_export(start);
    return exported ? longest_exported_line(limits_) : limits_.body_bytes;
  }

  void take(std::uint64_t number, std::string_view line) {
    if (number < request_.from_line) return;
    const auto first_byte = line.find_first_not_of(" \t");
    if (first_byte == std::string_view::npos) {
      if (!opening_array_) first_unsent_ = number + 1;
      return;
    }

    if (opening_array_) send(first_unsent_, *std::exchange(opening_array_, {}));
    if (pipeline_.fault()) return;
    if (!format_) format_ = is_exported(line) ? FileFormat::exported : FileFormat::bodies;
    if (format_ == FileFormat::exported) return send(number, exported_message(line, request_));
    auto message = message_for_line(line, request_);
    if (std::exchange(at_start_, false) && line[first_byte] == '[') {
      opening_array_ = std::move(message);
    } else {
      send(number, std::move(message));
    }
  }

  void send(std::uint64_t number, Outgoing message) {
    pipeline_.send(number, std::move(message));
    first_unsent_ = number + 1;
  }

  [[nodiscard]] std::string summary() const {
    return fmt::format("published {} to {}", counted(pipeline_.confirmed(), "message"),
                       request_.common.queue);
  }

  void report_at(std::uint64_t line, std::string_view cause) const {
    const auto& file = *request_.file;
    report(fmt::format("{}, line {}: {}", file == "-" ? "standard input" : file, line, cause));
  }

  void report_account() const {
    report(summary());
    for (const auto& [status, first, last] : pipeline_.spans()) {
      report(first == last ? fmt::format("  line {}: {}", first, fate(status))
                           : fmt::format("  lines {}-{}: {}", first, last, fate(status)));
    }
    const bool resumable = !pipeline_.fault() && pipeline_.confirmed() > 0;
    report(
        fmt::format("  from line {} on: not sent{}", first_unsent_,
                    resumable ? fmt::format(" (resume with --from-line {})", first_unsent_) : ""));
  }

  const PublishRequest& request_;
  const Limits limits_;
  std::optional<FileFormat> format_;  ///< Unless a flag gives it, the first line does.
  LineReader lines_;
  Pipeline pipeline_;
  Interruption interruption_;
  StatusLine progress_;
  std::uint64_t first_unsent_;  ///< Each line before it was sent, blank or skipped.
  bool at_start_ = first_unsent_ == 1;
  /// A first line that is an array waits for a second, which shows that the file is JSON Lines.
  std::optional<Outgoing> opening_array_;
};

}  // namespace

int publish_file(const Target& target, const PublishRequest& request) {
  return FilePublisher(target, request).run();
}

}  // namespace ferry::cli
