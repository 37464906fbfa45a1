#include "codegen/attention_tiling.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail::codegen {

namespace {

constexpr i64 kFragmentQueries = 16;

const char* pass_name(const Attend& node) {
  constexpr std::array kNames{"ForwardPass", "QueriesPass", "KeysPass"};
  return kNames[static_cast<int>(node.pass)];
}

/// Of a `HeadTile`.
i64 head_row_bytes(i64 width, DType dtype) {
  const i64 bytes = round_up(width, 16) * i64(size_of(dtype));
  return bytes % 128 == 0 || (bytes <= 64 && dtype != float32) ? bytes : bytes + 16;
}

/// Of the rows on their way to the epilogue.
i64 head_results_bytes(const Attend& node, i64 warps) {
  return warps * 8 * round_up(node.result_width(), 32) * 4;
}

}  // namespace

Tiling tile_cpu_attention(const Target& target, const Attend& node) {
  // Three quarters of the registers hold sums. What a product takes of a tile stays in L1.
  constexpr i64 kVectors = 3, kTileRows = 64;
  const i64 block_rows = std::min(target.registers / 4, target.lanes);
  const i64 panel = kVectors * target.lanes;
  const i64 own = node.operand_widths()[0] + (node.pass == Attend::Pass::queries ? 1 : 0);
  const i64 columns = round_up(own, target.lanes) + round_up(node.result_width(), target.lanes);

  // Own rows and their sums stay in L2, and the more there are, the less often a tile is staged. A
  // window has few tiles, so there a block takes all the heads, whose rows are adjacent in memory.
  const i64 fitting = std::clamp<i64>((96 << 10) / columns, 192, 384);
  const i64 rows = (node.windowed() ? 192 : fitting) / panel * panel;
  const i64 heads = node.windowed() ? node.heads : 1;
  const i64 tile = kTileRows * (node.packed_width() + 32 + panel);
  const i64 floats = round_up(tile + target.lanes * columns + (columns + 2) * rows, 16);
  return {{rows * node.heads, node.heads / heads, 1, static_cast<std::size_t>(floats) * 4},
          str(pass_name(node), ", ", rows, ", ", kTileRows, ", ", block_rows, ", ", kVectors, ", ",
              heads)};
}

Tiling tile_cuda_attention(const Target& target, const Attend& node, DType operands, bool copied) {
  // All architectures have this much, and the later ones then fit two or three blocks at once.
  constexpr i64 kSharedBytes = 64 << 10;
  const bool halves = operands != float32;

  // With two fragments to a warp, each key that is read from shared memory is used twice, which
  // tensor cores need to stay busy. At 128 columns of sums, 64 keys then take every register: that
  // leaves none for a prologue, and from sm_100 ptxas needs a few more.
  const bool large = halves && !node.windowed() && std::max(node.head_dim, node.width) <= 128;
  const bool roomy = node.width <= 64 || (copied && target.architecture < 100);
  const i64 fragments = large ? 2 : 1;
  i64 warps = 4, keys = large && roomy ? 64 : 32;
  const auto rows = [&] { return warps * fragments * kFragmentQueries; };
  const auto bytes = [&] {
    return (rows() + keys) * head_row_bytes(node.head_dim, operands) +
           keys * head_row_bytes(node.width, operands);
  };
  while (bytes() > kSharedBytes) (keys > 16 ? keys : warps) /= 2;

  return {{rows() * node.heads, node.heads, int(32 * warps),
           static_cast<std::size_t>(std::max(bytes(), head_results_bytes(node, warps)))},
          str(type_name(operands), ", ", warps, ", ", fragments, ", ", keys)};
}

Tiling tile_cuda_attention_gradients(const Target& target, const Attend& node, DType operands) {
  // Two blocks of this size fit an A100's multiprocessor.
  const i64 most_bytes = std::min(target.shared_bytes, 80 << 10);
  const bool halves = operands != float32, of_keys = node.pass == Attend::Pass::keys;

  // A thread has two sets of scores beside its sums, so it takes half the forward pass's.
  const i64 fragments = halves && !node.windowed() && node.packed_width() <= 128 ? 2 : 1;
  // Beyond that width, the sums of both gradients would spill.
  const i64 partners = of_keys && node.packed_width() > 256 ? 2 : 1;
  i64 warps = 4, tile = 32, stages = 2;
  const auto rows = [&] { return warps * fragments * kFragmentQueries; };
  const auto bytes = [&] {
    const i64 operand_bytes =
        (rows() + stages * tile) * head_row_bytes(node.packed_width(), operands);
    const i64 statistics = (of_keys ? stages * tile : rows()) * Attend::kStatistics * 4;
    return std::max(operand_bytes + statistics, head_results_bytes(node, warps));
  };
  const i64 least_tile = halves ? 16 : 8;
  while (bytes() > most_bytes) {
    (tile > 16           ? tile
     : warps > 2         ? warps
     : stages > 1        ? stages
     : tile > least_tile ? tile
                         : warps) /= 2;
  }
  return {{rows() * node.heads, node.heads, int(32 * warps * partners),
           static_cast<std::size_t>(bytes())},
          str(pass_name(node), ", ", type_name(operands), ", ", warps, ", ", fragments, ", ", tile,
              ", ", stages, ", ", partners)};
}

}  // namespace espalier::detail::codegen
