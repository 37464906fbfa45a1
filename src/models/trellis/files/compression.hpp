// The compressed streams of a .vxz file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace espalier::models::trellis {

enum class Compression : std::uint8_t { none, deflate, lzma, zstd };

/// Returns nothing if the stream is damaged, or holds more than `most` bytes. Deflate and LZMA2
/// streams are raw: they have no header.
std::optional<std::string> decompress(Compression method, std::string_view stream,
                                      std::size_t most);

std::string compress_zstd(std::string_view bytes, int level);

}  // namespace espalier::models::trellis
