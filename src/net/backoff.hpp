#pragma once

#include <algorithm>

#include <ferry/time.hpp>

namespace ferry::net {

/// The waits between attempts to reconnect: they double, up to a cap.
class Backoff {
 public:
  Backoff() = default;
  Backoff(Duration first, Duration cap) : first_(std::min(first, cap)), cap_(cap) {}

  /// `jitter`, in [0, 1), takes up to half off, so that a fleet does not return all at once and
  /// yet no client spins. Pass `core::random_fraction()`.
  Duration next(double jitter) {
    ceiling_ = ceiling_ == Duration::zero() ? first_ : std::min(ceiling_ * 2, cap_);
    return ceiling_ - std::chrono::duration_cast<Duration>(ceiling_ * jitter / 2);
  }

  /// Call it once the link has proved to work, not as soon as it opens.
  void reset() { ceiling_ = Duration::zero(); }

 private:
  Duration first_{100};
  Duration cap_{5000};
  Duration ceiling_{};
};

}  // namespace ferry::net
