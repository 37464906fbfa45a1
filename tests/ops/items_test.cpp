// Picking and joining items, and picking and merging rows.
#include <tuple>

#include "support/testing.hpp"

using oracle::Indices;

TEST_CASE("every kind of subscript picks items", "[layout]") {
  const oracle::Sizes lengths = batches().at(GENERATE(0, 1, 2));
  CAPTURE(lengths);
  Samples samples(210);
  const Scene x(samples, lengths, {.grid = GENERATE(false, true)});
  const auto check = [&](const LazySparse& got, const Indices& items) {
    CAPTURE(items);
    Together all;
    all.expect("picked", got, pick_items(x.plain, items));
    CHECK(all.agree());
  };
  check(x.tensor[0], {0});
  check(x.tensor[1], {1});
  check(x.tensor[-2], {2});
  check(x.tensor[es::Slice{1}], {1, 2, 3});
  check(x.tensor[es::Slice{{}, -1, 2}], {0, 2});
  check(x.tensor[es::Slice{{}, {}, -1}], {3, 2, 1, 0});
  check(x.tensor[es::Slice{3, 1}], {});
  check(x.tensor[{2, 0, -2, 1}], {2, 0, 2, 1});
  check(x.tensor[std::vector{true, true, false, true}], {0, 1, 3});
  check(x.tensor[upload(Array::vector({3, 0}), es::int64)], {3, 0});
  check(x.tensor[upload(Array::vector({0, 0, 1, 1}), es::boolean)], {2, 3});
  check(x.tensor[{3, 2, 0}][es::Slice{1}], {2, 0});
  check(es::select(x.tensor, 0, 2), {2});
  check(es::sparse_unbind(x.tensor, 0).at(3), {3});
  check(es::chunk(x.tensor, 2).at(1), {2, 3});
  check(es::repeat_interleave(x.tensor, 2, 0), {0, 0, 1, 1, 2, 2, 3, 3});
}

TEST_CASE("subscripts of dense and variable-length tensors", "[layout]") {
  Samples samples(211);
  const Scene x(samples, {2, 0, 3, 0});
  const es::Tensor dense = x.tensor.feats();
  CHECK(agrees(dense[-1], x.feats().take({4}).reshaped({6})));
  CHECK(agrees(dense[{4, 0, 4}], x.feats().take({4, 0, 4})));
  CHECK(agrees(dense[std::vector<bool>(5)], x.feats().take({})));

  const es::VarLenTensor picked = x.varlen()[{2, 1, 0}];
  CHECK(picked.layout() == std::vector<es::RowRange>{{0, 3}, {3, 3}, {3, 5}});
  CHECK(picked.cum_seqlen() == Indices{0, 3, 3, 5});
  CHECK(agrees(picked, x.feats().take({2, 3, 4, 0, 1})));
  CHECK(agrees(picked.batch_broadcast_map(), Array::vector({0, 0, 0, 2, 2}), exactly(es::int32)));
  CHECK(es::varlen_unbind(picked, 0).at(2).seqlen() == Indices{2});
}

TEST_CASE("items are appended", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(212);
  const bool grid = GENERATE(false, true);
  const Scene x(samples, lengths, {.grid = grid}), y(samples, {0, 9}, {.grid = grid});
  const oracle::Sparse both = append_items(x.plain, y.plain);
  const auto check = [](const LazySparse& got, const oracle::Sparse& want) {
    Together all;
    all.expect("joined", got, want);
    CHECK(all.agree());
  };
  check(es::sparse_cat(std::tuple{x.tensor, y.tensor}), both);
  check(es::sparse_cat(std::vector{y.tensor, x.tensor}), append_items(y.plain, x.plain));
  check(es::cat({x.tensor}), x.plain);

  const es::VarLenTensor rows = es::varlen_cat(std::tuple{x.tensor, y.varlen()});
  CHECK(rows.seqlen() == both.lengths());
  CHECK(agrees(rows, both.feats));
  CHECK(agrees(es::cat({x.tensor.feats(), y.tensor.feats()}), both.feats));

  const auto gate = samples.dense({both.items, 6});
  const LazySparse gated = es::cat({x.tensor * 2, es::relu(y.tensor)}) * gate.tensor;
  const Array plain = oracle::cat({x.feats() * 2, map(oracle::relu, y.feats())}, 0);
  const Indices order = oracle::steps(both.items - 1, -1, -1);
  check(gated[order], pick_items(both.with(plain * Cloud(both.voxels).spread(gate.plain)), order));
}

TEST_CASE("channels are joined and stacked", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(213);
  const Scene x(samples, lengths);
  const std::int64_t rows = x.plain.rows();
  const Scene y(x.plain.with(oracle::rounded(x.feats() * 9, es::int32)), es::int32);
  const auto stacked = [&](const oracle::Sizes& shape, int axis) {
    return oracle::cat({x.feats().reshaped(shape), (x.feats() * 2).reshaped(shape)}, axis);
  };

  Together all;
  all.expect("on equal sets, promoted", es::sparse_cat(std::tuple{y.tensor + 1, x.tensor}, -1),
             x.plain.with(oracle::cat({y.feats() + 1, x.feats()}, 1)));
  all.expect("stack", es::stack({x.tensor, x.tensor * 2}, 1),
             x.plain.with(stacked({rows, 1, 6}, 1)));
  all.expect("stack last", es::stack({x.tensor, x.tensor * 2}, -1),
             x.plain.with(stacked({rows, 6, 1}, 2)));
  all.expect("stack dense", es::stack({x.tensor.feats(), x.tensor.feats() * 2}),
             stacked({1, rows, 6}, 0));
  CHECK(all.agree());
}

TEST_CASE("points and voxels exchange features", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(214);
  const Scene x(samples, lengths);
  const auto points = samples.dense({GENERATE(150, 0), 6});
  Indices owners;
  std::vector<Indices> members(x.plain.rows());
  for (std::int64_t point = 0; point < points.plain.shape[0]; ++point) {
    owners.push_back(samples.below(x.plain.rows() + 1) - 1);
    if (owners.back() >= 0) members[owners.back()].push_back(point);
  }
  const es::Tensor index = upload(oracle::listed(owners), GENERATE(es::int32, es::int64));

  Together all;
  all.expect("no row is zero after the prologue", es::index_select(x.tensor + 1, index) * 2,
             take(x.feats() + 1, 0, owners) * 2);
  for (const Reduction op : {Reduction::sum, Reduction::mean, Reduction::prod, Reduction::max,
                             Reduction::min, Reduction::first}) {
    all.expect("scatter_reduce " + std::to_string(static_cast<int>(op)),
               es::scatter_reduce(points.tensor, index, x.tensor.coordinate_set(), op),
               x.plain.with(reduce_groups(points.plain, members, oracle::statistic(op))));
  }
  CHECK(all.agree());
  CHECK(agrees(es::scatter_reduce(points.tensor, index, x.plain.rows()),
               reduce_groups(points.plain, members, oracle::statistic(Reduction::sum))));
}

TEST_CASE("index_select gives the rows of its index", "[layout]") {
  Samples samples(215);
  const auto table = samples.dense({3, 6});
  const oracle::Sparse labels{samples.voxels({3, 0, 1}, 4), Array::vector({2, -1, 0, 2}), 3};
  Together all;
  all.expect("embedding", es::index_select(table.tensor, Scene(labels, es::int32).tensor),
             labels.with(take(table.plain, 0, {2, -1, 0, 2})));
  CHECK(all.agree());
}
