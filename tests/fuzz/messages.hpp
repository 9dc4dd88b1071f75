#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <ferry/envelope.hpp>

#include "core/wire.hpp"

namespace ferry::fuzz {

const core::WireNames& wire_names();

/// The parts of `input` are a body, then names and values. Those of Ferry's own become fields.
Envelope message_from(std::string_view input);
std::vector<std::string> message_seeds();

/// Compares all but the headers, and what only a driver knows.
bool same_fields(const Envelope& left, const Envelope& right);
bool same_message(const Envelope& left, const Envelope& right);

Envelope without_headers(Envelope message, const std::function<bool(const std::string&)>& named);
/// Forgets which types a broker gave the headers.
Envelope untyped(Envelope message);

}  // namespace ferry::fuzz
