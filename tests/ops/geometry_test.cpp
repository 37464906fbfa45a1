// Ops that merge, drop and reorder voxels, and those between voxels and points.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "support/testing.hpp"

namespace {

using oracle::Indices;

/// Multiples of 1 / 16, so that no rounding decides which voxel a point is in.
Array positions(Samples& samples, std::int64_t count, std::int64_t columns) {
  return map([](double v) { return std::floor(v * 16) / 16; },
             samples.array({count, columns}, -4, 4));
}

/// [P, 1]: each point's item.
Array owners(const oracle::Sizes& lengths) {
  oracle::Values items;
  for (int item = 0; item < std::ssize(lengths); ++item)
    items.insert(items.end(), lengths[item], item);
  return {{std::ssize(items), 1}, items};
}

double commonest(const oracle::Values& labels) {
  std::map<double, int> votes;
  for (const double label : labels) ++votes[label];
  std::pair<double, int> best;
  for (const auto& vote : votes) {
    if (vote.second > best.second) best = vote;
  }
  return best.first;
}

}  // namespace

TEST_CASE("coalesce merges repeats and sorts", "[scales]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(260);
  const Scene distinct(samples, lengths, {.grid = GENERATE(false, true)});
  Indices draws(3 * distinct.plain.rows());
  for (std::int64_t& row : draws) row = samples.below(distinct.plain.rows());
  const auto feats = samples.dense({std::ssize(draws), 6});
  const oracle::Sparse x = distinct.plain.take(draws).with(feats.plain);
  const es::Declared declared{.grid = distinct.tensor.coordinate_set().grid(), .items = x.items};

  for (const Reduction op : {Reduction::sum, Reduction::mean, Reduction::max, Reduction::first}) {
    CAPTURE(op);
    Together all;
    all.expect("merged", es::coalesce(feats.tensor, upload(x.voxels), op, declared),
               coalesce(x, op));
    CHECK(all.agree());
  }
}

TEST_CASE("rows are pruned and reordered", "[scales]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(261);
  const Scene x(samples, lengths, {.grid = GENERATE(false, true)});
  const std::int64_t rows = x.plain.rows();
  const auto keep = random_mask(samples, {rows});
  const oracle::Sparse kept = x.plain.take(nonzero(keep.plain));

  Together all;
  all.expect("by a mask", es::prune(x.tensor, keep.tensor), kept);
  all.expect("by a score", es::prune(x.tensor + 1, es::slice(x.tensor, 1, {0, 1}) > 0),
             x.plain.with(x.feats() + 1).take(nonzero(take(x.feats(), 1, {0}) > 0)));
  all.expect("to nothing", es::prune(x.tensor, upload(Array::zeros({rows, 1}), es::boolean)),
             x.plain.take({}));
  all.expect_items("variable-length", es::prune(x.varlen(), keep.tensor), kept.lengths(),
                   kept.feats);
  all.expect("sort_morton", es::sort_morton(x.tensor), sort_morton(x.plain));
  CHECK(all.agree());
}

TEST_CASE("unions and intersections", "[scales]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(262);
  const Setting setting{.grid = GENERATE(false, true)};
  const Scene a(samples, lengths, setting);
  const Scene b(samples, GENERATE(oracle::Sizes{90, 4, 120, 0}, oracle::Sizes{}), setting);
  oracle::Sparse listed = a.plain.with(oracle::cat({a.feats(), b.feats()}, 0));
  listed.voxels.insert(listed.voxels.end(), b.plain.voxels.begin(), b.plain.voxels.end());
  listed.items = std::max(a.plain.items, b.plain.items);
  const oracle::Sparse either = coalesce(listed, Reduction::sum);
  const Array counts =
      coalesce(listed.with(Array::zeros({listed.rows()}) + 1), Reduction::sum).feats;
  const oracle::Sparse both = either.take(nonzero(counts > 1));

  Together all;
  all.expect("union_add", es::union_add(a.tensor, b.tensor), either);
  all.expect("union", es::sparse_union(a.tensor, b.tensor).second, reindex(b.plain, either));
  all.expect("intersection", es::sparse_intersection(a.tensor, b.tensor).first,
             reindex(a.plain, both));
  all.expect("reindex", es::reindex(a.tensor + 1, b.tensor.coordinate_set()),
             reindex(a.plain.with(a.feats() + 1), b.plain));
  CHECK(all.agree());
}

TEST_CASE("features are sampled at points", "[scales]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(263);
  const Scene x(samples, lengths);
  const oracle::Sizes counts(lengths.size(), GENERATE(200, 0));
  const Array items = owners(counts), places = positions(samples, items.shape[0], 3);
  const Array points = oracle::cat({items, places}, 1);
  const Array blend = trilinear(x.plain.with(x.feats() + 1), points);
  const Array weight = trilinear(x.plain.with(Array::zeros({x.plain.rows(), 1}) + 1), points);

  Together all;
  all.expect("zeros", es::sample(x.tensor + 1, upload(points), es::Sampling::zeros), blend);
  all.expect_items("renormalize",
                   es::sample(x.tensor + 1, es::VarLenTensor(upload(places), counts)), counts,
                   blend / zip(oracle::maximum, weight, 1e-12));
  all.expect("nearest", es::sample(x.tensor, upload(points), es::Sampling::nearest),
             nearest(x.plain, points));
  CHECK(all.agree());
}

TEST_CASE("a point that is nowhere near gets zeros", "[scales]") {
  const Scene x({{{0, 0, 0, 0}}, Array::zeros({1, 6}) + 1, 1});
  // Each would land on the voxel if its position wrapped, or if NaN became 0.
  const Array points({4, 4}, {0, 0x1p32, 0.5, 0.5,  //
                              0, 0.5, 0x1p21, 0.5,  //
                              0, 0.5, 0.5, NAN,     //
                              0, -INFINITY, 0.5, 0.5});
  const auto mode = GENERATE(es::Sampling::zeros, es::Sampling::renormalize, es::Sampling::nearest);
  CHECK(agrees(es::sample(x.tensor + 1, upload(points), mode), Array::zeros({4, 6})));
}

TEST_CASE("points are gathered into voxels", "[scales]") {
  const oracle::Sizes lengths = GENERATE(oracle::Sizes{900, 0, 300}, oracle::Sizes{2, 0, 1, 0},
                                         oracle::Sizes{500}, oracle::Sizes{0}, oracle::Sizes{});
  const bool ranged = GENERATE(false, true);
  const std::optional<std::int64_t> most = GENERATE(std::optional<std::int64_t>(), 2);
  CAPTURE(lengths, ranged, most.has_value());
  Samples samples(264);
  const Array items = owners(lengths);
  Array points = positions(samples, items.shape[0], 6);
  for (std::size_t i = 7; i < points.values.size(); i += 60)
    points.values[i] = i % 7 ? NAN : INFINITY;
  const auto labels = twin(samples.array({items.shape[0]}, -1.9, 3.9), es::int32);

  es::VoxelizeOptions options{
      .voxel_size = {1, 2, 0.5f}, .labels = labels.tensor, .max_points_per_voxel = most};
  oracle::Sparse each{.feats = points, .items = std::ssize(lengths)};
  if (ranged) {
    options.range = {{-2.5f, -4, -1}, {2.5f, 2, 1}};
    options.op = Reduction::max;
    each.grid = {5, 3, 4};
  }
  const Array low = ranged ? Array::vector({-2.5, -4, -1}) : 0;
  const Array cells = (take(points, 1, {0, 1, 2}) - low) / Array::vector({1, 2, 0.5});
  Indices inside;
  for (std::int64_t point = 0; point < items.shape[0]; ++point) {
    oracle::Voxel& voxel =
        each.voxels.emplace_back(oracle::Voxel{static_cast<int>(items.values[point])});
    for (int axis = 0; axis < 3; ++axis) {
      const double cell = std::floor(cells.values[3 * point + axis]);
      const bool fits = ranged ? cell >= 0 && cell < (*each.grid)[axis] : std::isfinite(cell);
      if (fits) voxel[axis + 1] = static_cast<int>(cell);
      if (!fits) voxel[0] = -1;
    }
    if (voxel[0] >= 0) inside.push_back(point);
  }
  const oracle::Sparse whole = coalesce(each.take(inside), options.op);
  const Indices rows = oracle::find(whole.voxels, each.voxels);
  std::vector<Indices> members(whole.rows());
  for (const std::int64_t point : inside) {
    if (!most || std::ssize(members[rows[point]]) < *most) members[rows[point]].push_back(point);
  }
  const oracle::Sparse want =
      whole.with(reduce_groups(points, members, oracle::statistic(options.op)));

  const es::Voxelized got = lengths.size() == 1
                                ? es::voxelize(upload(points), options)
                                : es::voxelize(es::VarLenTensor(upload(points), lengths), options);
  Together all;
  all.expect("voxels", got.voxels, want);
  all.expect("point_to_voxel", got.point_to_voxel, oracle::listed(rows), exactly(es::int32));
  all.expect("counts", got.counts,
             reduce_groups(labels.plain * 0 + 1, members, oracle::statistic(Reduction::sum)),
             exactly(es::int32));
  all.expect("labels", got.labels, reduce_groups(labels.plain, members, commonest),
             exactly(es::int32));
  CHECK(all.agree());
  CHECK_FALSE(es::voxelize(upload(points)).labels.defined());
  CHECK_REFUSED(es::voxelize(upload(points), {.max_points_per_voxel = 0}), "max_points_per_voxel",
                "positive");
}
