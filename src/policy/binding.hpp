#pragma once

#include <set>
#include <string>

#include <ferry/consumer_definition.hpp>
#include <ferry/options.hpp>

// What a deployment's bindings do to the consumers that the code defines.

namespace ferry::policy {

/// Names the consumer, and applies its binding. Returns false if it is not to run.
bool bind(ConsumerDefinition& consumer, const Options& app);

/// Throws `ConfigError` if the table names a consumer or a broker that the app lacks.
void check_bindings(const Options& app, const std::set<std::string>& consumer_names);

/// Where a consumer's binding was written, as " (bound at FILE:LINE)", or nothing.
std::string origin_of(const std::string& consumer_name, const Bindings& bindings);

}  // namespace ferry::policy
