// Between sparse, variable-length, padded and dense tensors.
#include <algorithm>

#include "support/testing.hpp"

TEST_CASE("to a dense volume and back", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  const bool grid = GENERATE(true, false);
  CAPTURE(lengths, grid);
  Samples samples(220);
  const Scene x(samples, lengths, {.corner = 0, .grid = grid});
  const Array last = to_dense(x.plain), first = permute(last, {0, 4, 1, 2, 3});
  CHECK(x.tensor.spatial_shape() == int3(x.plain.extent()));
  CHECK(agrees((x.tensor + 1).to_dense() * 2, to_dense(x.plain.with(x.feats() + 1)) * 2));
  CHECK(agrees(x.tensor.to_dense(es::Channels::first), first));

  oracle::Sparse sorted = coalesce(x.plain, Reduction::first);
  // A volume with no cells gives no grid, since a grid's sides are positive.
  if (grid || x.plain.rows() > 0) sorted.grid = x.plain.extent();
  const Array present = to_dense(x.plain.with(Array::zeros({x.plain.rows()}) + 1));
  Together all;
  all.expect("by its zeros", es::from_dense(upload(last)), sorted);
  all.expect("channels first", es::from_dense(upload(first), es::Channels::first), sorted);
  all.expect("by a mask", es::from_dense(upload(last + 1), upload(present, es::boolean)),
             sorted.with(sorted.feats + 1));
  CHECK(all.agree());
}

TEST_CASE("a grid's occupancy does not decide the kernels of to_dense", "[layout]") {
  Samples samples(223);
  for (const std::int64_t rows : {20, 180}) {
    const Scene x(samples, {rows}, {.corner = 0, .grid = true});
    es::Tensor dense;
    const es::Stats work =
        work_of([&] { dense = (x.tensor + 1).to_dense(es::Channels::first) * 2; });
    CHECK(agrees(dense, permute(to_dense(x.plain.with(x.feats() + 1)), {0, 4, 1, 2, 3}) * 2));
    if (rows != 20) CHECK(work.compiles == 0);
  }
}

TEST_CASE("to padded rows and back", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(221);
  const Scene x(samples, lengths);
  const std::int64_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  CHECK(agrees(x.varlen().to_dense(), to_padded(x.feats(), lengths, longest)));

  const auto [padded, mask] = es::to_padded(x.tensor, 72);
  const Array plain = to_padded(x.feats(), lengths, 72);
  CHECK(agrees(padded, plain));
  CHECK(agrees(mask, to_padded(Array::zeros({x.plain.rows()}) + 1, lengths, 72),
               exactly(es::boolean)));

  const std::int64_t items = std::ssize(lengths);
  const auto holes = random_mask(samples, {items, 72});
  const oracle::Values kept = reduce(holes.plain, {1}, oracle::statistic(Reduction::sum)).values;
  Together all;
  all.expect_items("back", es::from_padded(padded, mask), lengths, x.feats());
  all.expect_items("with holes", es::from_padded(upload(plain), holes.tensor),
                   {kept.begin(), kept.end()},
                   plain.reshaped({items * 72, 6}).take(nonzero(holes.plain)));
  CHECK(all.agree());
}

TEST_CASE("to lists of tensors and back", "[layout]") {
  const oracle::Sizes lengths = batches().at(GENERATE(0, 1, 2));
  CAPTURE(lengths);
  Samples samples(222);
  const Scene x(samples, lengths);
  const auto [feats, coords] = x.tensor.to_tensor_list();
  REQUIRE(feats.size() == 4);
  REQUIRE(coords.size() == 4);
  const oracle::Sparse third = x.plain.take(oracle::items_of(lengths)[2]);
  CHECK(agrees(feats[2], third.feats));
  CHECK(agrees(coords[2], oracle::coordinates(third.voxels), exactly(es::int32)));

  std::vector<es::Tensor> reversed, positions;
  for (int item = 3; item >= 0; --item) {
    reversed.push_back(feats[item]);
    positions.push_back(upload(take(download(coords[item]), 1, {1, 2, 3}), es::int32));
  }
  const oracle::Sparse backwards = pick_items(x.plain, {3, 2, 1, 0});
  Together all;
  all.expect("items are renumbered",
             es::SparseTensor::from_tensor_list(reversed, {coords.rbegin(), coords.rend()}),
             backwards);
  all.expect("without items", es::SparseTensor::from_tensor_list(reversed, positions), backwards);
  all.expect_items("variable-length",
                   es::VarLenTensor::from_tensor_list(x.varlen().to_tensor_list()), lengths,
                   x.feats());
  CHECK(all.agree());
  CHECK(es::SparseTensor(x.tensor[es::Slice{0, 0}]).to_tensor_list().first.empty());
}

TEST_CASE("features and coordinates are replaced", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(223);
  const Scene x(samples, lengths, {.grid = true});
  const auto other = samples.dense({x.plain.rows(), 2, 5});
  oracle::Sparse moved{x.plain.voxels, other.plain, x.plain.items};
  for (oracle::Voxel& voxel : moved.voxels) {
    for (int axis = 1; axis < 4; ++axis) voxel[axis] = 3 - 2 * voxel[axis];
  }

  Together all;
  all.expect("features", x.tensor.replace(other.tensor), x.plain.with(other.plain));
  all.expect_items("variable-length", x.varlen().replace(other.tensor), lengths, other.plain);
  all.expect("by arithmetic", x.tensor.replace(other.tensor, 3 - 2 * x.tensor.spatial_coords()),
             moved);
  all.expect("with items", x.tensor.replace(other.tensor, upload(moved.voxels)), moved);
  all.expect("spatial_coords", x.tensor.spatial_coords(),
             x.plain.with(take(oracle::coordinates(x.plain.voxels), 1, {1, 2, 3})),
             exactly(es::int32));
  all.expect("detach", x.tensor.detach(), x.plain);
  CHECK(all.agree());
}

TEST_CASE("a full box of voxels", "[layout]") {
  const oracle::Voxels voxels{{0, -1, 2, 5}, {0, -1, 2, 6}, {0, 0, 2, 5}, {0, 0, 2, 6},
                              {1, -1, 2, 5}, {1, -1, 2, 6}, {1, 0, 2, 5}, {1, 0, 2, 6}};
  const auto box = [](std::int64_t items) {
    return es::SparseTensor::full({-1, 2, 5, 0, 2, 6}, {items, 6}, 1.5,
                                  {es::float16, es::default_device()});
  };
  Together all;
  all.expect("two items", box(2), {voxels, Array::zeros({8, 6}) + 1.5, 2}, exactly(es::float16));
  all.expect("none", box(0), {{}, Array::zeros({0, 6}), 0}, exactly(es::float16));
  CHECK(all.agree());
}
