#pragma once

#include <cerrno>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace ferry::rig {

/// Returns the result of a system call, or throws if the call failed.
template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_{fd} {}
  Descriptor(Descriptor&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace ferry::rig
