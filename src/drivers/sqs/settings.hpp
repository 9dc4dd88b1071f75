#pragma once

#include <string>
#include <string_view>

#include <ferry/drivers/sqs.hpp>

#include "drivers/sqs/profile.hpp"

namespace ferry::sqs {

/// Throws `ConfigError` for an option out of range.
void check(const Options& options);
void check_visibility_timeout(std::chrono::seconds timeout);

/// `options` with its region, endpoint and authorities filled in. Throws `ConfigError`.
Options complete(Options options, const Environment& environment);

bool is_url(std::string_view text);
/// Takes a queue's name or URL.
bool is_fifo_queue(std::string_view queue, const Options& options);

/// Where AWS runs `service`, such as "sqs", in a region.
std::string regional_endpoint(std::string_view service, std::string_view region);

/// The host of an http or https URL. Throws `ConfigError`, which calls the URL `what`.
std::string host_of(const std::string& url, std::string_view what);
bool is_loopback(const std::string& host);

}  // namespace ferry::sqs
