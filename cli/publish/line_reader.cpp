#include "publish/line_reader.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <ferry/error.hpp>

#include "commands.hpp"

namespace ferry::cli {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool ends_line(char byte) {
  return byte == '\n' || byte == '\r';
}

}  // namespace

LineReader::LineReader(const std::string& path, Limit limit)
    : input_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY)),
      limit_(std::move(limit)) {
  struct stat status{};
  if (input_.get() < 0 || ::fstat(input_.get(), &status) < 0) {
    throw ConfigError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  if (S_ISDIR(status.st_mode)) throw ConfigError(fmt::format("{} is a folder, not a file", path));
  if (S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
}

std::optional<std::string_view> LineReader::next(Duration patience) {
  if (const auto line = take_line()) return line;
  if (!input_ended_) read_more(patience);
  return take_line();
}

std::optional<int> LineReader::percent_read() const {
  if (file_bytes_ == 0) return {};
  return static_cast<int>(std::min(bytes_read_, file_bytes_) * 100 / file_bytes_);
}

std::optional<std::string_view> LineReader::take_line() {
  if (start_ < buffer_.size() && std::exchange(after_cr_, false) && buffer_[start_] == '\n') {
    ++start_;
  }
  const auto unread = std::string_view(buffer_).substr(start_);
  const auto* ending = std::find_if(unread.begin() + searched_, unread.end(), ends_line);
  std::string_view line(unread.begin(), ending);
  searched_ = line.size();
  // On any line, since files that each start with one get joined.
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());

  if (const auto most = limit_(line); line.size() > most) {
    ++line_number_;
    throw BadInput(
        fmt::format("it is longer than {} bytes. Give each message a line of its own, or raise "
                    "--max-body-bytes",
                    most));
  }
  if (ending != unread.end()) {
    after_cr_ = *ending == '\r';
    ++start_;
  } else if (!input_ended_ || unread.empty()) {
    return {};
  }
  start_ += std::exchange(searched_, 0);
  ++line_number_;
  return line;
}

void LineReader::read_more(Duration patience) {
  pollfd readable{.fd = input_.get(), .events = POLLIN, .revents = 0};
  if (::poll(&readable, 1, static_cast<int>(patience.count())) <= 0) return;

  std::array<char, 65'536> chunk;
  const auto count = ::read(input_.get(), chunk.data(), chunk.size());
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
  checked(count, "cannot read");
  buffer_.erase(0, std::exchange(start_, 0)).append(chunk.data(), count);
  bytes_read_ += count;
  input_ended_ = count == 0;
}

}  // namespace ferry::cli
