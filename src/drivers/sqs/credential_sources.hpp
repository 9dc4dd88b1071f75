#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <ferry/drivers/sqs.hpp>

#include "drivers/sqs/profile.hpp"

namespace ferry::sqs {

class Loop;

/// Fetches credentials anew at each call, and may block. Throws `ConfigError` or `BrokerError`.
using CredentialSource = std::function<Credentials(const std::stop_token&)>;

/// The first source that is configured, in the order of AWS's own tools. It contacts nothing.
/// Throws `ConfigError` if there is none, or if the first is of a kind that Ferry lacks.
CredentialSource find_credential_source(const Options& options, const Environment& environment,
                                        const std::shared_ptr<Loop>& loop);

// Where the sources that use HTTP are. Nothing if the source is not configured, or is turned off.

std::string sts_url(const std::string& region, const Environment& environment);
std::optional<std::string> container_url(const Environment& environment);
std::optional<std::string> instance_metadata_url(const Environment& environment);

/// Reads a time such as 2030-01-02T03:04:05Z.
std::optional<Timestamp> parse_expiration(const std::string& text);

/// Runs a profile's `credential_process` with the shell, and returns what it printed.
std::string run_credential_process(const std::string& command, Duration timeout,
                                   const std::stop_token& stop);

}  // namespace ferry::sqs
