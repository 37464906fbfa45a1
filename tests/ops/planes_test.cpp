// Dense tensors whose channels come before some of their cells.

#include <array>

#include "support/heap.hpp"
#include "support/testing.hpp"

namespace {

using Order = std::array<std::int64_t, 5>;

/// [items, X, Y, Z, channels] with its axes in that order.
Array scattered(const oracle::Voxels& voxels, const Array& rows, const Order& sizes,
                const Order& order) {
  oracle::Sizes shape;
  for (const std::int64_t axis : order) shape.push_back(sizes[axis]);
  Array dense = Array::zeros(shape);
  for (std::int64_t at = 0; at < std::ssize(rows.values); ++at) {
    const auto [item, x, y, z] = voxels[at / sizes[4]];
    const Order index{item, x, y, z, at % sizes[4]};
    std::int64_t place = 0;
    for (const std::int64_t axis : order) place = place * sizes[axis] + index[axis];
    dense.values[place] = rows.values[at];
  }
  return dense;
}

}  // namespace

TEST_CASE("to_dense with its channels moved forward", "[planes]") {
  // The first has long runs of cells, most of them empty. The second has an odd number of cells.
  const es::Int3 grid = GENERATE(es::Int3{16, 4, 12}, es::Int3{5, 7, 9});
  CAPTURE(grid);
  Samples samples(80);
  const Cloud cloud(samples.voxels({30, 0, 9}, 4), {.grid = grid});
  const auto x = samples.sparse(cloud, {3});
  const auto expected = [&](const Order& order) {
    return scattered(cloud.voxels, x.plain, {3, grid.x, grid.y, grid.z, 3}, order);
  };

  CHECK(agrees(es::to_dense(x.tensor, es::Channels::first), expected({0, 4, 1, 2, 3}), exactly()));
  for (const Order order : {Order{0, 4, 3, 2, 1}, Order{0, 3, 4, 2, 1}, Order{4, 2, 0, 1, 3}}) {
    CAPTURE(order);
    const es::Dims dims(std::vector(order.begin(), order.end()));
    CHECK(agrees(es::permute(es::to_dense(x.tensor), dims), expected(order), exactly()));
  }
}

TEST_CASE("planes fuse with their neighbours, and keep their tables", "[planes]") {
  Samples samples(81);
  const Cloud cloud(samples.voxels({40}, 4), {.grid = es::Int3{8, 4, 6}});
  const auto x = samples.sparse(cloud, {2, 3});
  const auto view = es::permute(es::to_dense(x.tensor * 2.f), {0, 4, 5, 3, 2, 1}) + 1.f;
  const Array doubled = scattered(cloud.voxels, x.plain * 2, {1, 8, 4, 6, 6}, {0, 4, 3, 2, 1});
  CHECK(agrees(view, doubled.reshaped({1, 2, 3, 6, 4, 8}) + 1));

  const std::int64_t before = es::stats().launches;
  es::eval(view);
  CHECK(es::stats().launches == before + 1);
}

TEST_CASE("planes of a flat grid are freed with their voxels", "[planes][host]") {
  const es::Tensor feats = es::ones({1, 3}), coords = es::zeros({1, 4}, es::int32);
  const auto held_after = [&](int frames) {
    for (int i = 0; i < frames; ++i) {
      const es::SparseTensor x(feats, coords, {.grid = {64, 64, 1}});
      es::eval(es::permute(es::to_dense(x), {0, 4, 3, 1, 2}));
    }
    return heap_bytes();
  };
  // Each frame's table has 16 KiB.
  const std::int64_t settled = held_after(10);
  CHECK(held_after(200) < settled + (512 << 10));
}

TEST_CASE("a thin grid's planes are written directly, and a convolution skips them", "[planes]") {
  Samples samples(82);
  const Cloud cloud(samples.voxels({9, 5}, 4), {.grid = es::Int3{5, 6, 4}});
  const auto x = samples.sparse(cloud, {3});
  es::Tensor feats = x.tensor.feats();
  feats.requires_grad_();
  const es::SparseTensor tracked = x.tensor.replace(feats);
  const auto first = es::to_dense(tracked, es::Channels::first);
  const auto constant = es::to_dense(x.tensor, es::Channels::first);
  CHECK(warm_launches(constant) == 1);
  CHECK(agrees(es::grad(es::sum(es::square(first)), feats).front(), x.plain * 2));

  const es::Tensor weight = samples.dense({4, 3, 3, 3, 3}).tensor;
  const auto convolved = [&](const auto& planes) { return es::conv3d(es::relu(planes), weight); };
  const es::Tensor stored = first;
  CHECK(agrees(convolved(first), download(convolved(stored))));
  CHECK(agrees(es::grad(es::sum(convolved(first)), feats).front(),
               download(es::grad(es::sum(convolved(stored)), feats).front())));
  CHECK(warm_launches(convolved(constant)) < warm_launches(convolved(es::Tensor(constant))));
}
