#include "models/trellis/files/compression.hpp"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

namespace espalier::models::trellis {
namespace {

using In = std::span<const std::uint8_t>;
using Out = std::span<std::uint8_t>;

/// The bytes that a decoder wrote, if it reached the stream's end.
struct Written {
  std::optional<std::size_t> bytes;
  bool needs_room;
};

Written outcome(bool ended, std::size_t bytes, bool needs_room) {
  return {ended ? std::optional(bytes) : std::nullopt, !ended && needs_room};
}

Written from_deflate(In in, Out out) {
  z_stream stream{};
  stream.next_in = in.data(), stream.avail_in = in.size();
  stream.next_out = out.data(), stream.avail_out = out.size();
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const bool ended = inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return outcome(ended, stream.total_out, stream.avail_out == 0);
}

Written from_lzma(In in, Out out) {
  // No match reaches further back than the largest preset's dictionary, or than the output's start.
  lzma_options_lzma options{};
  lzma_lzma_preset(&options, 9);
  options.dict_size = std::clamp<std::size_t>(out.size(), LZMA_DICT_SIZE_MIN, options.dict_size);
  const std::array<lzma_filter, 2> filters{
      {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}}};
  std::size_t read = 0, written = 0;
  const lzma_ret status = lzma_raw_buffer_decode(filters.data(), nullptr, in.data(), &read,
                                                 in.size(), out.data(), &written, out.size());
  return outcome(status == LZMA_OK, written, status == LZMA_BUF_ERROR);
}

Written from_zstd(In in, Out out) {
  const std::size_t written = ZSTD_decompress(out.data(), out.size(), in.data(), in.size());
  return outcome(ZSTD_isError(written) == 0, written,
                 ZSTD_getErrorCode(written) == ZSTD_error_dstSize_tooSmall);
}

}  // namespace

std::optional<std::string> decompress(Compression method, std::string_view stream,
                                      std::size_t most) {
  if (method == Compression::none)
    return stream.size() <= most ? std::optional(std::string(stream)) : std::nullopt;
  const auto decode = method == Compression::deflate ? from_deflate
                      : method == Compression::lzma  ? from_lzma
                                                     : from_zstd;
  // `most` comes from the file's header, so the buffer grows only as the stream fills it.
  for (std::size_t room = std::min(most, 16 * stream.size() + 4096);;
       room = std::min(most, 8 * room)) {
    const auto buffer = std::make_unique_for_overwrite<std::uint8_t[]>(room);
    const Written written =
        decode({reinterpret_cast<const std::uint8_t*>(stream.data()), stream.size()},
               {buffer.get(), room});
    if (written.bytes)
      return std::string(reinterpret_cast<const char*>(buffer.get()), *written.bytes);
    if (!written.needs_room || room == most) return {};
  }
}

std::string compress_zstd(std::string_view bytes, int level) {
  std::string stream(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t written =
      ZSTD_compress(stream.data(), stream.size(), bytes.data(), bytes.size(), level);
  if (ZSTD_isError(written) != 0) throw std::bad_alloc();
  stream.resize(written);
  return stream;
}

}  // namespace espalier::models::trellis
