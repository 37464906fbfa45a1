#include "oracle/sparse.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace oracle {
namespace {

/// Compares as the interleaved bits do, x's the highest of each three.
std::vector<int> morton_key(const Voxel& voxel) {
  constexpr int kBits = 24;
  std::vector<int> key{voxel[0]};
  for (int bit = kBits; bit >= 0; --bit) {
    for (int axis = 1; axis < 4; ++axis) key.push_back((voxel[axis] + (1 << kBits)) >> bit & 1);
  }
  return key;
}

Array with_leading(const Array& x, Sizes leading) {
  leading.insert(leading.end(), x.shape.begin() + 1, x.shape.end());
  return x.reshaped(leading);
}

/// The voxels that hold the points, once those are moved by `shift`.
Voxels cells(const Array& points, const std::array<double, 4>& shift) {
  Voxels found(points.shape[0]);
  for (std::size_t i = 0; i < points.values.size(); ++i) {
    found[i / 4][i % 4] = static_cast<int>(std::floor(points.values[i] + shift[i % 4]));
  }
  return found;
}

}  // namespace

Sizes Sparse::lengths() const {
  Sizes counts(items);
  for (const Voxel& voxel : voxels) ++counts.at(voxel[0]);
  return counts;
}

Triple Sparse::extent() const {
  Triple sides{};
  for (const Voxel& voxel : voxels) {
    for (int axis = 0; axis < 3; ++axis) sides[axis] = std::max(sides[axis], voxel[axis + 1] + 1);
  }
  return grid.value_or(sides);
}

Sparse Sparse::take(const Indices& rows) const {
  Sparse taken{{}, feats.take(rows), items, grid};
  for (const std::int64_t row : rows) taken.voxels.push_back(voxels.at(row));
  return taken;
}

Array coordinates(const Voxels& voxels) {
  Values values;
  for (const Voxel& voxel : voxels) values.insert(values.end(), voxel.begin(), voxel.end());
  return {{std::ssize(voxels), 4}, values};
}

Indices find(const Voxels& voxels, const Voxels& wanted) {
  std::map<Voxel, std::int64_t> rows;
  for (std::int64_t row = 0; row < std::ssize(voxels); ++row) rows[voxels[row]] = row;
  Indices found;
  for (const Voxel& voxel : wanted) found.push_back(rows.contains(voxel) ? rows[voxel] : -1);
  return found;
}

Sparse pick_items(const Sparse& x, const Indices& chosen) {
  Sparse picked = x.take({});
  picked.items = 0;
  for (const std::int64_t item : chosen) {
    Sparse one = x.take(items_of(x.lengths()).at(item));
    for (Voxel& voxel : one.voxels) voxel[0] = 0;
    one.items = 1;
    picked = append_items(picked, one);
  }
  return picked;
}

Sparse append_items(const Sparse& first, const Sparse& second) {
  Sparse both = first.with(cat({first.feats, second.feats}, 0));
  both.items += second.items;
  for (Voxel voxel : second.voxels) {
    voxel[0] += static_cast<int>(first.items);
    both.voxels.push_back(voxel);
  }
  return both;
}

Sparse coalesce(const Sparse& x, Reduction op) {
  std::map<Voxel, Indices> repeats;
  for (std::int64_t row = 0; row < x.rows(); ++row) repeats[x.voxels[row]].push_back(row);
  Voxels distinct;
  std::vector<Indices> groups;
  for (const auto& [voxel, rows] : repeats) {
    distinct.push_back(voxel);
    groups.push_back(rows);
  }
  return {distinct, reduce_groups(x.feats, groups, statistic(op)), x.items, x.grid};
}

Sparse reindex(const Sparse& x, const Sparse& target) {
  return target.with(take(x.feats, 0, find(x.voxels, target.voxels)));
}

Sparse sort_morton(const Sparse& x) {
  Indices order = steps(0, x.rows());
  std::ranges::sort(order, {}, [&](std::int64_t row) { return morton_key(x.voxels[row]); });
  return x.take(order);
}

Array to_dense(const Sparse& x) {
  const auto [nx, ny, nz] = x.extent();
  Voxels every;
  for (int i = 0; i < x.items * nx * ny * nz; ++i) {
    every.push_back({i / nz / ny / nx, i / nz / ny % nx, i / nz % ny, i % nz});
  }
  return with_leading(take(x.feats, 0, find(x.voxels, every)), {x.items, nx, ny, nz});
}

Array to_padded(const Array& x, const Sizes& lengths, std::int64_t length) {
  Indices sources;
  for (Indices rows : items_of(lengths)) {
    rows.resize(length, -1);
    sources.insert(sources.end(), rows.begin(), rows.end());
  }
  return with_leading(take(x, 0, sources), {std::ssize(lengths), length});
}

Array trilinear(const Sparse& x, const Array& points) {
  Array total = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const auto side = [&](int axis) { return (corner >> axis & 1) - 0.5; };
    const Voxels near = cells(points, {0, side(0), side(1), side(2)});
    const Array distance = take(coordinates(near) + 0.5 - points, 1, {1, 2, 3});
    const Array weight = reduce(map([](double d) { return 1 - std::abs(d); }, distance), {1},
                                statistic(Reduction::prod));
    total = total + take(x.feats, 0, find(x.voxels, near)) * weight.reshaped({points.shape[0], 1});
  }
  return total;
}

Array nearest(const Sparse& x, const Array& points) {
  return take(x.feats, 0, find(x.voxels, cells(points, {})));
}

}  // namespace oracle
