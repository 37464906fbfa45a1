#include "emit/attention_tiling.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail {

Tiling tile_cpu_attention(const Target& target, const Attend& node) {
  // Three quarters of the registers hold sums. A tile's keys, or its values, stay in L1.
  constexpr i64 kVectors = 3, kKeys = 64;
  const i64 block_rows = std::min(target.registers / 4, target.lanes);
  const i64 panel = kVectors * target.lanes;
  const i64 columns = round_up(node.depth, target.lanes) + round_up(node.width, target.lanes);

  // Queries and their sums stay in L2, and the more there are, the less often a key is staged. A
  // window has few keys, so there a block takes all the heads, whose rows are adjacent in memory.
  const i64 fitting = std::clamp<i64>((96 << 10) / columns, 192, 384);
  const i64 rows = (node.windowed() ? 192 : fitting) / panel * panel;
  const i64 heads = node.windowed() ? node.heads : 1;
  const i64 floats = (columns + 2) * rows + (kKeys + target.lanes) * columns + kKeys * panel;
  return {{rows * node.heads, node.heads / heads, 1, static_cast<std::size_t>(floats) * 4},
          str(rows, ", ", kKeys, ", ", block_rows, ", ", kVectors, ", ", heads)};
}

Tiling tile_cuda_attention(const Target& target, const Attend& node, DType operands, bool copied) {
  // All architectures have this much, and the later ones then fit two or three blocks at once.
  constexpr i64 kSharedBytes = 64 << 10, kFragmentRows = 16;
  const bool halves = operands != float32;
  const auto row_bytes = [&](i64 width) {
    const i64 bytes = round_up(width, 16) * i64(size_of(operands));
    return bytes % 128 == 0 ? bytes : bytes + 16;
  };

  // With two fragments to a warp, each key that is read from shared memory is used twice, which
  // tensor cores need to stay busy. At 128 columns of sums, 64 keys then take every register: that
  // leaves none for a prologue, and from sm_100 ptxas needs a few more.
  const bool large = halves && !node.windowed() && std::max(node.depth, node.width) <= 128;
  const bool roomy = node.width <= 64 || (copied && target.architecture < 100);
  const i64 fragments = large ? 2 : 1;
  i64 warps = 4, keys = large && roomy ? 64 : 32;
  const auto rows = [&] { return warps * fragments * kFragmentRows; };
  const auto bytes = [&] {
    return (rows() + keys) * row_bytes(node.depth) + keys * row_bytes(node.width);
  };
  while (bytes() > kSharedBytes) (keys > 16 ? keys : warps) /= 2;

  const i64 results = warps * 8 * round_up(node.width, 32) * 4;
  return {{rows() * node.heads, node.heads, int(32 * warps),
           static_cast<std::size_t>(std::max(bytes(), results))},
          str(type_name(operands), ", ", warps, ", ", fragments, ", ", keys)};
}

}  // namespace espalier::detail
