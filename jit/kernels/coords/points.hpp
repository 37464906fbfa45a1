// Finding the voxels of points.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// False for NaN too.
ES_FN bool within_limit(float place) {
  return place >= -kCoordinateLimit && place < kCoordinateLimit + 1;
}

ES_FN int floor_to_int(float place) { return int(place) - int(place < float(int(place))); }

/// Makes a sort entry for each point's voxel. A point is dropped if it is not finite, or if `grid`
/// is set and the point lies outside it. Any other point beyond the coordinate limit is recorded in
/// `fault`. Without `item_of` there is one batch item.
struct BinPoints {
  ES_TASK(BinPoints, "coords/points.hpp");
  const float* points;
  const int* item_of;
  i64 columns;
  float low[3], high[3], size[3];
  int grid[3], items;
  Entry* entries;
  int* fault;

  ES_FN void operator()(i64 row) const {
    int cell[3];
    bool kept = true, far = false;
    ES_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float value = points[row * columns + axis], place = (value - low[axis]) / size[axis];
      kept &= grid[axis] > 0 ? value >= low[axis] && value < high[axis] : value - value == 0;
      far |= !within_limit(place);
      cell[axis] = within_limit(place) ? floor_to_int(place) : 0;
      // Rounding may carry a point just below the high corner into the next voxel.
      if (grid[axis] > 0) cell[axis] = smaller(cell[axis], grid[axis] - 1);
    }
    if (kept && far) lower_to(fault, int(row));
    const int item = !kept ? items : item_of != nullptr ? item_of[row] : 0;
    entries[row] = {key_of({item, cell[0], cell[1], cell[2]}), item, int(row)};
  }
};

/// Keeps the first points of each voxel, as many as `kept_offsets` has room for. Each index is a
/// position in `members`, and indices past the last member do nothing.
struct KeepFirstPoints {
  ES_TASK(KeepFirstPoints, "coords/points.hpp");
  const int *offsets, *members, *voxel_of, *kept_offsets;
  i64 voxels;
  int *kept_members, *kept_voxel_of;

  ES_FN void operator()(i64 at) const {
    if (at >= offsets[voxels]) return;
    const int point = members[at], voxel = voxel_of[point];
    const i64 place = kept_offsets[voxel] + (at - offsets[voxel]);
    if (place >= kept_offsets[voxel + 1]) return;
    kept_members[place] = point;
    kept_voxel_of[point] = voxel;
  }
};

/// Entries that sort by voxel, then by label. Dropped points come last.
struct LabelEntries {
  ES_TASK(LabelEntries, "coords/points.hpp");
  static constexpr u64 kSign = u64(1) << 63;
  const int* voxel_of;
  const i64* labels;
  int voxels;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    entries[row] = {u64(labels[row]) ^ kSign, voxel_of[row] < 0 ? voxels : voxel_of[row], int(row)};
  }
};

/// Finds the most frequent label in each voxel. The smallest label wins a tie. An `ignored` label
/// wins only if the voxel has no other.
struct Vote {
  ES_TASK(Vote, "coords/points.hpp");
  const Entry* sorted;
  const int* offsets;
  i64* winners;
  bool ignores;
  i64 ignored;

  ES_FN void operator()(i64 voxel) const {
    const u64 skipped = u64(ignored) ^ LabelEntries::kSign;
    u64 winner = skipped, previous = 0;
    int most = 0, votes = 0;
    for (int at = offsets[voxel]; at < offsets[voxel + 1]; ++at) {
      const u64 label = sorted[at].key;
      if (ignores && label == skipped) continue;
      votes = label == previous ? votes + 1 : 1;
      previous = label;
      if (votes > most) most = votes, winner = label;
    }
    winners[voxel] = i64(winner ^ LabelEntries::kSign);
  }
};

/// Finds the rows of the eight voxels around each point, and their trilinear weights. Without
/// `weights`, it finds only the nearest voxel. Points are (item, x, y, z), or (x, y, z) if
/// `item_of` is given.
struct FindCorners {
  ES_TASK(FindCorners, "coords/points.hpp");
  const float* points;
  const int* item_of;
  Directory directory;
  bool renormalize;
  int* sources;
  float* weights;
  /// If it is not null, each weight's derivative by the three coordinates.
  float* slopes;

  ES_FN void operator()(i64 row) const {
    const float* point = item_of != nullptr ? points + row * 3 : points + row * 4 + 1;
    const float item = item_of != nullptr ? float(item_of[row]) : point[-1];
    bool near = item >= 0 && item <= 0x1p24f;
    int cell[3];
    float fraction[3];
    ES_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float at = weights != nullptr ? point[axis] - 0.5f : point[axis];
      near &= within_limit(at) || within_limit(at + 1);
      cell[axis] = near ? floor_to_int(at) : 0;
      fraction[axis] = at - float(cell[axis]);
    }
    const Voxel low{near ? int(item) : -1, cell[0], cell[1], cell[2]};
    if (weights == nullptr) {
      sources[row] = directory.row_of(low);
      return;
    }

    float corner_weights[8], total = 0, corner_slopes[8][3], total_slopes[3] = {};
    i64 place = 0;
    ES_UNROLL
    for (int corner = 0; corner < 8; ++corner) {
      const int dx = corner >> 2, dy = corner >> 1 & 1, dz = corner & 1;
      const float x = dx != 0 ? fraction[0] : 1 - fraction[0],
                  y = dy != 0 ? fraction[1] : 1 - fraction[1],
                  z = dz != 0 ? fraction[2] : 1 - fraction[2];
      const float weight = x * y * z;
      // Neighbours along z are neighbours in the directory, so one search finds two.
      const Voxel voxel{low.item, low.x + dx, low.y + dy, low.z + dz};
      if (dz == 0) place = directory.place_of(voxel);
      const int found = directory.row_at(place, voxel);
      place += found >= 0;
      // A voxel whose weight is zero is not read, so that a NaN in it cannot reach the result. The
      // derivative needs it, though.
      const int source = weight > 0 || slopes != nullptr ? found : -1;
      sources[row * 8 + corner] = source;
      total += corner_weights[corner] = source >= 0 ? weight : 0;
      const float own[3] = {dx != 0 ? y * z : -y * z, dy != 0 ? x * z : -x * z,
                            dz != 0 ? x * y : -x * y};
      ES_UNROLL
      for (int axis = 0; axis < 3; ++axis)
        total_slopes[axis] += corner_slopes[corner][axis] = source >= 0 ? own[axis] : 0;
    }
    const float divisor = !renormalize ? 1 : total > 1e-12f ? total : 1e-12f;
    ES_UNROLL
    for (int corner = 0; corner < 8; ++corner)
      weights[row * 8 + corner] = corner_weights[corner] / divisor;
    if (slopes == nullptr) return;
    const bool is_flat = renormalize && total <= 1e-12f;
    ES_UNROLL
    for (int i = 0; i < 24; ++i) {
      const float of_total =
          renormalize ? corner_weights[i / 3] / divisor * total_slopes[i % 3] : 0;
      slopes[row * 24 + i] = is_flat ? 0 : (corner_slopes[i / 3][i % 3] - of_total) / divisor;
    }
  }
};

}  // namespace espalier::kernels
