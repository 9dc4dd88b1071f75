#pragma once

#include <simdjson.h>

namespace ferry::codec {

/// A parsed value, under a name that public headers can declare.
struct Element {
  simdjson::dom::element value;
};

}  // namespace ferry::codec
