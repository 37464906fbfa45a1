// Ops that rearrange the elements of a dense tensor, or those within each row of any other.
#include "support/testing.hpp"

using oracle::steps;

TEST_CASE("views of each row", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(200);
  const Scene x(samples, lengths, {.row = {3, 4}});
  const std::int64_t rows = x.plain.rows();
  const LazySparse h = x.tensor + 1;
  const Array plain = x.feats() + 1;
  const Array turned = permute(plain, {0, 2, 1});

  Together all;
  const auto expect = [&](const std::string& name, const LazySparse& got, const Array& want) {
    all.expect(name, got, x.plain.with(want));
  };
  expect("reshape", h.reshape({2, -1}), plain.reshaped({rows, 2, 6}));
  expect("unsqueeze", es::unsqueeze(h, -1), plain.reshaped({rows, 3, 4, 1}));
  expect("squeeze", es::squeeze(es::unsqueeze(h, 1), 1), plain);
  expect("permute", h.permute({0, 2, 1}) * 2, turned * 2);
  expect("transpose, flattened", es::transpose(h).reshape(-1), turned.reshaped({rows, 12}));
  expect("repeat_interleave", es::repeat_interleave(h, 2, 1), take(plain, 1, {0, 0, 1, 1, 2, 2}));
  expect("slice", es::slice(h, -1, {1, {}, 2}), take(plain, 2, {1, 3}));
  expect("select", es::select(h, 1, -1), take(plain, 1, {2}).reshaped({rows, 4}));
  expect("unbind", es::sparse_unbind(h, 2).at(1), take(plain, 2, {1}).reshaped({rows, 3}));
  expect("split", es::split(h, {1, 0, 3}, -1).at(2), take(plain, 2, {1, 2, 3}));
  expect("a short chunk", es::chunk(h, 2, 1).at(1), take(plain, 1, {2}));
  expect("an empty chunk", es::chunk(h, 4, 1).at(3), take(plain, 1, {}));
  CHECK(all.agree());
}

TEST_CASE("channels are sliced and joined, on and off vector boundaries", "[layout][portable]") {
  Samples samples(201);
  const Scene x(samples, {70, 0, 33}, {.row = {64}, .dtype = es::float16});
  const auto [scale, shift] = es::chunk<2>(x.varlen(), -1);
  const Array gated = take(x.feats(), 1, steps(0, 32)) * take(x.feats(), 1, steps(32, 64));
  const LazySparse odd = es::slice(x.tensor, 1, {3, 22});

  Together all;
  all.expect_items("halves", scale * shift, x.plain.lengths(), gated, nearly(es::float16));
  all.expect(
      "joined", es::cat({odd, x.tensor, -odd}, 1),
      x.plain.with(oracle::cat(
          {take(x.feats(), 1, steps(3, 22)), x.feats(), take(x.feats(), 1, steps(3, 22)) * -1}, 1)),
      exactly(es::float16));
  CHECK(all.agree());
}

TEST_CASE("views of a dense tensor", "[layout]") {
  const std::int64_t n = GENERATE(5, 0);
  Samples samples(202);
  const auto x = twin(samples.array({n, 3, 4}, -1e12, 1e12), es::int64);
  const Precision same = exactly(es::int64);

  Together all;
  all.expect("permute", x.tensor.permute({2, 0, -2}), permute(x.plain, {2, 0, 1}), same);
  all.expect("reshape across rows", x.tensor.reshape({2, n, 6}), x.plain.reshaped({2, n, 6}), same);
  all.expect("a slice of a transpose", es::slice(es::transpose(x.tensor, 0, 1), 0, {{}, {}, -2}),
             take(permute(x.plain, {1, 0, 2}), 0, {2, 0}), same);
  all.expect("a slice beyond the end", es::slice(x.tensor, 0, {-100, 100}), x.plain, same);
  CHECK(all.agree());
}

TEST_CASE("views fuse with norms and products on either side", "[layout]") {
  Samples samples(203);
  const Scene x(samples, {70, 0, 33});
  const auto weight = samples.weight({24, 6});
  const LazySparse heads = es::linear(x.tensor, weight.tensor).reshape({3, 2, 4});
  const std::vector<LazySparse> qkv = heads.unbind(1);
  REQUIRE(qkv.size() == 3);

  const Array plain = oracle::linear(x.feats(), weight.plain).reshaped({103, 3, 2, 4});
  const auto part = [&](int i) { return take(plain, 1, {i}).reshaped({103, 2, 4}); };
  CHECK(agrees(es::rms_norm(qkv[0]) * qkv[1] + qkv[2], rms_norm(part(0)) * part(1) + part(2)));
}

TEST_CASE("matmul", "[layout]") {
  const std::int64_t n = GENERATE(9, 0);
  Samples samples(204);
  const Scene x(samples, {n, 0});
  const auto matrix = samples.dense({6, 6}), vector = samples.dense({6});
  const auto left = samples.dense({2, 1, n, 6}), right = samples.dense({3, 6, 4});
  const Array column = vector.plain.reshaped({6, 1}), row = vector.plain.reshaped({1, 6});

  Together all;
  all.expect("sparse", es::matmul(x.tensor, matrix.tensor),
             x.plain.with(matmul(x.feats(), matrix.plain)));
  all.expect("by a vector", es::matmul(x.tensor.feats(), vector.tensor),
             matmul(x.feats(), column).reshaped({n}));
  all.expect("of a vector", es::matmul(vector.tensor, matrix.tensor),
             matmul(row, matrix.plain).reshaped({6}));
  all.expect("batched", es::matmul(left.tensor, right.tensor), matmul(left.plain, right.plain));
  CHECK(all.agree());
}

TEST_CASE("a stored row is shifted by any number of columns", "[layout][portable]") {
  Samples samples(205);
  const es::DType dtype = GENERATE(es::float32, es::int64, es::uint8);
  const auto whole = [](double v) { return std::floor(v); };
  const auto x = twin(oracle::map(whole, samples.array({5, 41}, 1, 99)), dtype);
  const auto zeros = [](std::int64_t width) { return Array::zeros({5, width}); };
  CHECK(agrees(es::pad(x.tensor, {19, 2}), oracle::cat({zeros(19), x.plain, zeros(2)}, 1),
               exactly(dtype)));
  CHECK(agrees(es::pad(x.tensor, {-3, 21}),
               oracle::cat({take(x.plain, 1, steps(3, 41)), zeros(21)}, 1), exactly(dtype)));
  CHECK(
      agrees(es::cat({x.tensor, x.tensor}, 1), oracle::cat({x.plain, x.plain}, 1), exactly(dtype)));
}
