#pragma once

#include <ferry/headers.hpp>

namespace ferry::cli {

/// The W3C `traceparent` and `tracestate` among `headers`, as far as they are well formed, and so
/// safe in a variable or an HTTP header.
Headers trace_of(const Headers& headers);
/// The same from the variables `TRACEPARENT` and `TRACESTATE`.
Headers trace_of_environment();

}  // namespace ferry::cli
