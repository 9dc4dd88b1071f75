#include "policy/verdict.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <ferry/error.hpp>

#include "core/random.hpp"
#include "policy/backoff.hpp"

namespace ferry {

std::string_view to_string(Reason reason) {
  switch (reason) {
    case Reason::no_handler:
      return "no-handler";
    case Reason::decode:
      return "decode";
    case Reason::validation:
      return "validation";
    case Reason::non_retryable:
      return "non-retryable";
    case Reason::max_attempts:
      return "max-attempts";
    case Reason::crash_loop:
      return "crash-loop";
    case Reason::version:
      return "version";
    case Reason::unauthorized:
      return "unauthorized";
    case Reason::sealed:
      return "sealed";
  }
  return "unknown";
}

namespace policy {
namespace {

constexpr int unavailable = 503;

bool is_temporary(int status) {
  return status == 408 || status == 429 || status == 500 || status == unavailable;
}

Reason reason_for(ErrorCode code, Reason otherwise) {
  switch (code) {
    case ErrorCode::decode:
      return Reason::decode;
    case ErrorCode::validation:
      return Reason::validation;
    case ErrorCode::version:
      return Reason::version;
    case ErrorCode::unauthorized:
      return Reason::unauthorized;
    case ErrorCode::sealed:
      return Reason::sealed;
    default:
      return otherwise;
  }
}

Duration delay_after(const Retry& retry, int attempt) {
  const Duration delay = retry.delay_for ? retry.delay_for(attempt) : backoff_after(retry, attempt);
  return retry.jitter ? std::chrono::floor<Duration>(delay * core::random_fraction()) : delay;
}

struct Judge {
  const Retry& retry;
  int attempt;
  Phase phase;

  [[nodiscard]] DeliveryResult failure(std::string error, std::optional<Duration> delay) const {
    // Ferry cut this attempt short, so it says nothing about the message.
    if (phase == Phase::out_of_time)
      return {.verdict = Verdict::release, .error = std::move(error)};
    if (attempt >= retry.attempts) return failed_for_good(Reason::max_attempts, std::move(error));
    const Duration wait = delay ? *delay : delay_after(retry, attempt);
    return {.verdict = Verdict::retry,
            .retry_delay = std::clamp(wait, Duration::zero(), forever),
            .error = std::move(error)};
  }

  [[nodiscard]] DeliveryResult returned(const Outcome& outcome) const {
    const auto why_or = [&](const char* text) {
      return outcome.why().empty() ? text : outcome.why();
    };
    switch (outcome.kind()) {
      case Outcome::Kind::ack:
        break;
      case Outcome::Kind::release:
        return {.verdict = Verdict::release};
      case Outcome::Kind::retry:
        return failure(why_or("the handler asked for a retry"), outcome.delay());
      case Outcome::Kind::reject:
        return failed_for_good(Reason::non_retryable, why_or("the handler rejected the message"));
    }
    return {};
  }

  [[nodiscard]] DeliveryResult threw(const std::exception_ptr& exception) const {
    std::string error = text_of(exception);
    bool retryable = true;
    try {
      std::rethrow_exception(exception);
    } catch (const Skip&) {
      return {};
    } catch (const NonRetryable& final) {
      return failed_for_good(reason_for(final.code(), Reason::non_retryable), std::move(error));
    } catch (const StatusError& coded) {
      if (coded.status() == unavailable && phase != Phase::serving) {
        return {.verdict = Verdict::release, .error = std::move(error)};
      }
      retryable = is_temporary(coded.status()) && allows(coded);
    } catch (const Error& ours) {
      // Another process may have the key, or a newer handler, whatever `retry_on` says.
      if (ours.code() == ErrorCode::version || ours.code() == ErrorCode::sealed) {
        DeliveryResult result = failure(std::move(error), {});
        if (result.reason) result.reason = reason_for(ours.code(), *result.reason);
        return result;
      }
      retryable = allows(ours);
    } catch (const std::exception& other) {
      retryable = allows(other);
    } catch (...) {
      retryable = true;
    }
    if (retryable) return failure(std::move(error), {});
    return failed_for_good(Reason::non_retryable, std::move(error));
  }

  [[nodiscard]] bool allows(const std::exception& error) const {
    return phase == Phase::out_of_time || !retry.retry_on || retry.retry_on(error);
  }

  [[nodiscard]] DeliveryResult operator()(const Ending& ending) const {
    if (!ending.exception) return returned(ending.outcome);
    DeliveryResult result = threw(ending.exception);
    result.exception = ending.exception;
    return result;
  }
};

}  // namespace

DeliveryResult judge(const Ending& ending, const Retry& retry, int attempt, Phase phase) {
  try {
    return Judge{retry, attempt, phase}(ending);
  } catch (...) {
    // One of the policy's own functions threw. Its plain settings still hold.
    Retry plain = retry;
    plain.delay_for = nullptr;
    plain.retry_on = nullptr;
    DeliveryResult result = Judge{plain, attempt, phase}(ending);
    result.error += " (and the retry policy threw: " + text_of(std::current_exception()) + ")";
    return result;
  }
}

bool is_success(const Ending& ending) {
  if (!ending.exception) return ending.outcome.kind() == Outcome::Kind::ack;
  try {
    std::rethrow_exception(ending.exception);
  } catch (const Skip&) {
    return true;
  } catch (...) {
    return false;
  }
}

DeliveryResult failed_for_good(Reason reason, std::string error) {
  return {.verdict = Verdict::dead_letter, .reason = reason, .error = std::move(error)};
}

DeliveryResult crash_loop(int crashes) {
  return failed_for_good(Reason::crash_loop,
                         "the process ended " +
                             (crashes == 1 ? "once" : std::to_string(crashes) + " times") +
                             " while it handled this message alone");
}

std::string text_of(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return *error.what() == '\0' ? "an exception with no text" : error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace policy
}  // namespace ferry
