// How each kind of operand lines up with the others.
#include "support/testing.hpp"

TEST_CASE("every kind of operand meets a sparse tensor", "[broadcast][portable]") {
  const std::int64_t width = GENERATE(1, 19, 64);
  CAPTURE(width);
  Samples samples(10);
  const Cloud cloud = samples.cloud({700, 0, 1, 430, 0});
  const std::int64_t rows = cloud.rows();
  const auto x = samples.sparse(cloud, {width});

  Together all;
  const auto expect = [&](const char* name, const auto& operand, const Array& lined_up) {
    all.expect(name, operand - x.tensor, lined_up - x.plain, exactly());
  };
  const auto single = samples.dense({}), channel = samples.dense({width});
  expect("[]", single.tensor, single.plain);
  expect("[C]", channel.tensor, channel.plain);
  expect("[1, C]", upload(channel.plain.reshaped({1, width})), channel.plain);

  const auto item = samples.dense({5, width}), item_number = samples.dense({5, 1});
  expect("[B, C]", item.tensor, cloud.spread(item.plain));
  expect("[B, 1]", item_number.tensor, cloud.spread(item_number.plain));
  expect("per_batch [B, C]", es::per_batch(item.tensor), cloud.spread(item.plain));
  expect("per_batch [B]", es::per_batch(upload(item_number.plain.reshaped({5}))),
         cloud.spread(item_number.plain));

  const auto row = samples.dense({rows, width}), row_number = samples.dense({rows, 1});
  expect("per_row [N, C]", es::per_row(row.tensor), row.plain);
  expect("per_row [N, 1]", es::per_row(row_number.tensor), row_number.plain);
  expect("per_row [N]", es::per_row(upload(row_number.plain.reshaped({rows}))), row_number.plain);
  expect("sparse [N, 1]", es::SparseTensor(row_number.tensor, cloud.set), row_number.plain);
  CHECK(all.agree());
}

TEST_CASE("nothing is guessed when rows, items and channels are as many", "[broadcast]") {
  Samples samples(11);
  const Cloud cloud = samples.cloud({2, 0, 1});
  const auto x = samples.sparse(cloud, {3});
  const auto vector = samples.dense({3}), matrix = samples.dense({3, 3});
  const Array column = vector.plain.reshaped({3, 1});

  Together all;
  all.expect("vector", x.tensor * vector.tensor, x.plain * vector.plain);
  all.expect("per_row vector", x.tensor * es::per_row(vector.tensor), x.plain * column);
  all.expect("per_batch vector", x.tensor * es::per_batch(vector.tensor),
             x.plain * cloud.spread(column));
  all.expect("matrix", x.tensor * matrix.tensor, x.plain * cloud.spread(matrix.plain));
  all.expect("per_row matrix", x.tensor * es::per_row(matrix.tensor), x.plain * matrix.plain);
  CHECK(all.agree());
}

TEST_CASE("rows may have several axes", "[broadcast][portable]") {
  const oracle::Sizes row = GENERATE(oracle::Sizes{3, 5}, oracle::Sizes{4, 16});
  const std::int64_t heads = row[0], depth = row[1];
  CAPTURE(heads, depth);
  Samples samples(12);
  const Cloud cloud = samples.cloud({21, 16});
  const auto x = samples.sparse(cloud, row);

  Together all;
  const auto expect = [&](const char* name, const auto& operand, const Array& lined_up) {
    all.expect(name, x.tensor - operand, x.plain - lined_up, exactly());
  };
  for (const oracle::Sizes& shape : {oracle::Sizes{depth}, {heads, 1}, {heads, depth}}) {
    const auto shared = samples.dense(shape);
    expect("shared by all rows", shared.tensor, shared.plain);
  }
  for (const oracle::Sizes& shape :
       {oracle::Sizes{2, heads, depth}, {2, 1, depth}, {2, heads, 1}}) {
    const auto item = samples.dense(shape);
    expect("per item", item.tensor, cloud.spread(item.plain));
  }
  const auto per_head = samples.sparse(cloud, {heads, 1});
  expect("sparse [N, H, 1]", per_head.tensor, per_head.plain);
  const auto number = samples.dense({cloud.rows()});
  expect("per_row [N]", es::per_row(number.tensor), number.plain.reshaped({cloud.rows(), 1, 1}));
  CHECK(all.agree());
}

TEST_CASE("dense tensors broadcast by NumPy's rules", "[broadcast]") {
  struct Pair {
    oracle::Sizes left, right;
  };
  const Pair pair =
      GENERATE(Pair{{}, {}}, Pair{{}, {2, 3}}, Pair{{37, 1}, {1, 6}}, Pair{{4, 1, 5}, {3, 1}},
               Pair{{2, 1, 3, 1, 2}, {4, 1, 5, 1}}, Pair{{40001}, {1}}, Pair{{0, 1}, {6}});
  CAPTURE(pair.left, pair.right);
  Samples samples(13);
  const auto x = samples.dense(pair.left), y = samples.dense(pair.right);
  CHECK(agrees(x.tensor - y.tensor, x.plain - y.plain, exactly()));
}

TEST_CASE("a dense subtree joins a sparse one", "[broadcast]") {
  Samples samples(14);
  const Cloud cloud = samples.cloud({12, 0, 30});
  const auto x = samples.sparse(cloud, {12}), opacity = samples.sparse(cloud, {1});
  const auto scale = samples.dense({3, 12}), shift = samples.dense({12});

  const auto modulation = 1 + es::tanh(scale.tensor + shift.tensor);
  const Array plain_modulation = 1 + map(oracle::tanh, scale.plain + shift.plain);
  const auto mask = opacity.tensor > 0;

  Together all;
  all.expect("dense", modulation, plain_modulation);
  all.expect("narrow", mask, opacity.plain > 0, exactly(es::boolean));
  all.expect("wide", es::where(mask, x.tensor * modulation, shift.tensor),
             where(opacity.plain > 0, x.plain * cloud.spread(plain_modulation), shift.plain));
  CHECK(all.agree());
}

TEST_CASE("variable-length rows broadcast as sparse ones do", "[broadcast]") {
  Samples samples(15);
  const auto feats = samples.dense({3, 6}), item = samples.dense({4, 6});
  const es::VarLenTensor x(feats.tensor, {2, 0, 1, 0});
  const es::VarLenTensor y = x * item.tensor;
  CHECK(y.seqlen() == oracle::Sizes{2, 0, 1, 0});
  CHECK(agrees(y, feats.plain * item.plain.take({0, 0, 2}), exactly()));
}

TEST_CASE("sets built separately but equal can be combined", "[broadcast]") {
  Samples samples(16);
  const Cloud cloud = samples.cloud({12, 30});
  const auto x = samples.sparse(cloud, {6}), y = samples.sparse(Cloud(cloud.voxels), {6});
  const es::SparseTensor difference = x.tensor - y.tensor;
  CHECK(difference.coordinate_set() == cloud.set);
  CHECK(agrees(difference, x.plain - y.plain, exactly()));
}
