#include "publish/file.hpp"

#include <atomic>
#include <csignal>
#include <utility>

#include <fmt/core.h>

#include "publish/json_lines.hpp"
#include "publish/line_reader.hpp"
#include "publish/pipeline.hpp"
#include "streams.hpp"

namespace ferry::cli {
namespace {

/// How often a silent input is left to look at results, signals and progress.
constexpr Duration tick(100);

std::atomic<int> interrupting_signal = 0;

/// A second signal ends the process as usual.
void note_first_interruption() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { interrupting_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

std::string messages(std::uint64_t count) {
  return fmt::format("{} message{}", count, count == 1 ? "" : "s");
}

std::string_view fate(PublishStatus status) {
  if (status == PublishStatus::confirmed) return "published";
  return status == PublishStatus::refused ? "refused" : "unconfirmed, so perhaps published";
}

/// One line that rewrites itself, if standard error is a terminal.
class Progress {
 public:
  void show(std::uint64_t published, std::optional<int> percent) {
    if (!on_terminal_ || std::chrono::steady_clock::now() < next_update_) return;
    next_update_ = std::chrono::steady_clock::now() + tick;
    print_to_stderr(fmt::format("\r{} so far{}\x1b[K", messages(published),
                                percent ? fmt::format(" ({}%)", *percent) : ""));
  }

  void erase() const {
    if (on_terminal_) print_to_stderr("\r\x1b[K");
  }

 private:
  bool on_terminal_ = ::isatty(STDERR_FILENO) == 1;
  Deadline next_update_;
};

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
        lines_(*request.file, target.options.limits.body_bytes),
        pipeline_(target.connect()),
        first_unsent_(request.from_line) {}

  int run() {
    note_first_interruption();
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
        const auto line = lines_.next(tick);
        // After the read, since Ctrl-C also ends a pipe's writer, perhaps in mid-line.
        if (const int signal = interrupting_signal) {
          return Stop{128 + signal, first_unsent_, "interrupted"};
        }
        if (line) take(lines_.line_number(), *line);
        pipeline_.collect();
        progress_.show(pipeline_.confirmed(), lines_.percent_read());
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

  void take(std::uint64_t number, std::string_view line) {
    if (number < request_.from_line) return;
    const auto first_byte = line.find_first_not_of(" \t");
    if (first_byte == std::string_view::npos) {
      if (!opening_array_) first_unsent_ = number + 1;
      return;
    }

    if (opening_array_) send(first_unsent_, *std::exchange(opening_array_, {}));
    if (pipeline_.fault()) return;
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
    return fmt::format("published {} to {}", messages(pipeline_.confirmed()),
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
  LineReader lines_;
  Pipeline pipeline_;
  Progress progress_;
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
