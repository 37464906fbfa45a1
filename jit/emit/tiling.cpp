#include "emit/tiling.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

constexpr int kWarpThreads = 32, kBlockThreads = 256;
/// Enough work that handing it to a CPU thread costs nothing, and little enough to balance.
constexpr i64 kChunkElements = 32768;

/// The threads that share a row: a part of a warp, or for long rows a whole block.
int team_size(i64 vectors) {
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
  const int team = team_size(width / lanes);
  const int threads = team > kWarpThreads ? team : kBlockThreads;
  return {{threads / team, 1, threads}, str(threads / team, ", ", team)};
}

CrewShape crew_shape(i64 width, int lanes, bool whole_rows) {
  const i64 vectors = width / lanes;
  // Windows must be equal, since all of a block's threads meet at its barriers.
  for (int team = kWarpThreads; !whole_rows && vectors > kWarpThreads && team >= 8; team /= 2) {
    if (vectors % team == 0) return {team, kBlockThreads / team, vectors / team};
  }
  const int team = team_size(vectors);
  return {team, team > kWarpThreads ? 1 : kBlockThreads / team};
}

Tiling tile_crew(const CrewShape& shape, int lanes) {
  std::string parameters = str("1, ", shape.team, ", ", shape.crew);
  if (shape.windows > 1) parameters += str(", ", shape.windows, ", ", shape.team * lanes);
  return {{1, shape.windows, shape.team * shape.crew}, parameters};
}

}  // namespace espalier::detail
