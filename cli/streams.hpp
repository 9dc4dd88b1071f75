#pragma once

#include <string_view>

namespace ferry::cli {

/// Opens /dev/null for each standard stream that is closed, so that no socket or file is given its
/// number and written to by mistake.
void reserve_standard_streams();

/// Returns false, with `errno` set, if not all of `bytes` could be written.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes) noexcept;

/// Writes to standard output. Returns false if its reader has gone, and throws
/// `std::system_error` on any other failure.
bool print(std::string_view text);

/// Ignores a failure, which there is nowhere left to report.
void print_to_stderr(std::string_view text) noexcept;

/// Tells the user one line on standard error, made safe for a terminal.
void report(std::string_view line);

}  // namespace ferry::cli
