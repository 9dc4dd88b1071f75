#include "streams.hpp"

#include <tuple>

#include <fcntl.h>
#include <poll.h>

#include <ferry/log.hpp>

#include "descriptor.hpp"

namespace ferry::cli {

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "cannot open /dev/null");
  }
}

bool write_all(int descriptor, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const auto written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Another process that shares it has made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT, .revents = 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool print(std::string_view text) {
  if (write_all(STDOUT_FILENO, text)) return true;
  if (errno == EPIPE) return false;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void print_to_stderr(std::string_view text) noexcept {
  std::ignore = write_all(STDERR_FILENO, text);
}

void report(std::string_view line) {
  print_to_stderr("ferry: " + printable(line) + '\n');
}

}  // namespace ferry::cli
