#include "codec/gzip.hpp"

#include <array>
#include <memory>
#include <new>

#define ZLIB_CONST
#include <zlib.h>

#include <ferry/error.hpp>

#include "codec/common.hpp"

namespace ferry::codec {

std::string gunzip(std::string_view packed, const Limits& limits) {
  constexpr int gzip_window = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, &inflateEnd);

  std::string plain;
  std::array<char, 16384> chunk{};
  while (true) {
    const auto input = packed.substr(0, chunk.size());
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(input.size());
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();

    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) {
      throw DecodeError(std::string("the body is not valid gzip: ") +
                        (stream.msg ? stream.msg : "it ends too soon"));
    }
    packed.remove_prefix(input.size() - stream.avail_in);
    plain.append(chunk.data(), chunk.size() - stream.avail_out);
    if (plain.size() > limits.body_bytes) {
      throw DecodeError("once decompressed, the body " + too_large(limits));
    }
    if (status == Z_STREAM_END) {
      if (packed.empty()) return plain;
      inflateReset(&stream);  // Members may follow one another.
    }
  }
}

}  // namespace ferry::codec
