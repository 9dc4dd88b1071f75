#pragma once

#include <optional>
#include <string_view>

#include <ferry/headers.hpp>

// W3C trace context, which travels in the headers `traceparent` and `tracestate`.

namespace ferry::policy {

/// Nothing unless there is a valid `traceparent`.
std::optional<std::string_view> trace_id_in(const Headers& headers);

/// Makes a message part of the trace of the delivery that caused it, unless it has its own.
void continue_trace(const Headers& cause, Headers& effect);

}  // namespace ferry::policy
