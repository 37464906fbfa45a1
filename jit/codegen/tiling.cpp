#include "codegen/tiling.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

constexpr int kWarpThreads = 32, kBlockThreads = 256;
/// Enough work that handing it to a CPU thread costs nothing, and little enough to balance.
constexpr i64 kChunkElements = 32768;

/// The threads that share a row: a part of a warp, or for long rows a whole block.
int thread_group_size(i64 vectors) {
  constexpr int kStepsPerThread = 4;
  if (vectors <= kWarpThreads * kStepsPerThread)
    return int(std::min<i64>(ceil_pow2(vectors), kWarpThreads));
  return int(std::min<i64>(ceil_pow2(ceil_div(vectors, kStepsPerThread)), kBlockThreads));
}

}  // namespace

Tiling tile_flat(const Target& target, int lanes) {
  const i64 elements = target.cuda ? i64{kBlockThreads} * lanes : kChunkElements;
  return {{elements, 1, kBlockThreads}, str(elements, ", ", lanes)};
}

Tiling tile_rows(const Target& target, i64 width, int lanes, i64 reach) {
  if (!target.cuda) {
    const i64 rows = std::max<i64>(kChunkElements / (round_up(width, lanes) * reach), 1);
    return {{rows}, str(rows)};
  }
  const int thread_group = thread_group_size(width / lanes);
  const int threads = thread_group > kWarpThreads ? thread_group : kBlockThreads;
  return {{threads / thread_group, 1, threads}, str(threads / thread_group, ", ", thread_group)};
}

RowThreadGroups row_thread_groups(i64 width, int lanes, bool whole_rows) {
  const i64 vectors = width / lanes;
  // Windows must be equal, since all of a block's threads meet at its barriers.
  for (int thread_group = kWarpThreads; !whole_rows && vectors > kWarpThreads && thread_group >= 8;
       thread_group /= 2) {
    if (vectors % thread_group == 0)
      return {thread_group, kBlockThreads / thread_group, vectors / thread_group};
  }
  const int thread_group = thread_group_size(vectors);
  return {thread_group, thread_group > kWarpThreads ? 1 : kBlockThreads / thread_group};
}

Tiling tile_shared_row(const RowThreadGroups& shape, int lanes) {
  std::string parameters = str("1, ", shape.thread_group, ", ", shape.groups_per_row);
  if (shape.windows > 1) parameters += str(", ", shape.windows, ", ", shape.thread_group * lanes);
  return {{1, shape.windows, shape.thread_group * shape.groups_per_row}, parameters};
}

}  // namespace espalier::detail::codegen
