#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <ferry/time.hpp>

#include "descriptor.hpp"

namespace ferry::cli {

/// Reads a file or a pipe a line at a time, holding little more than one line. LF, CRLF and a lone
/// CR all end a line.
class LineReader {
 public:
  /// Gives the most bytes that a line may have, from its start.
  using Limit = std::function<std::size_t(std::string_view start)>;

  /// `path` is "-" for standard input. Throws `ConfigError` if it cannot be opened.
  LineReader(const std::string& path, Limit limit);

  /// The next line, without its ending or a byte-order mark, valid until the next call. Nothing if
  /// no whole line is there after a wait of up to `patience`. Throws `BadInput` if it is too long.
  std::optional<std::string_view> next(Duration patience);

  [[nodiscard]] bool ended() const { return input_ended_ && start_ == buffer_.size(); }
  /// The number of the line that `next` last returned or refused, from 1.
  [[nodiscard]] std::uint64_t line_number() const { return line_number_; }
  /// How much has been read, if the input is a file of known size.
  [[nodiscard]] std::optional<int> percent_read() const;

 private:
  std::optional<std::string_view> take_line();
  void read_more(Duration patience);

  Descriptor input_;
  Limit limit_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool input_ended_ = false;

  std::string buffer_;
  std::size_t start_ = 0;     ///< Of the next line, in the buffer.
  std::size_t searched_ = 0;  ///< How much of that line is known to hold no ending.
  bool after_cr_ = false;     ///< An LF here would belong to the line before.
  std::uint64_t line_number_ = 0;
};

}  // namespace ferry::cli
