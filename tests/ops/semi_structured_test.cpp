// 2:4 weights.
#include "oracle/compression.hpp"
#include "support/testing.hpp"

namespace {

/// Its fours have every pattern, also of one element and of none.
Twin<es::Tensor> two_of_four(Samples& samples, const oracle::Sizes& shape, es::DType dtype) {
  const Array pruned = oracle::prune_fours(samples.weight(shape).plain);
  return twin(where(samples.array(shape) > -1, pruned, 0), dtype);
}

}  // namespace

TEST_CASE("pruning keeps the greatest two of four, and compression loses nothing") {
  Samples samples(710);
  // Small integers, for the sake of ties.
  const auto weight = twin(rounded(samples.array({9, 24}, -4, 4), es::int32), es::float16);
  const Array pruned = oracle::prune_fours(weight.plain);
  const auto sparse = es::to_sparse_semi_structured(es::prune_semi_structured(weight.tensor));
  CHECK(agrees(sparse.to_dense(), pruned, exactly(es::float16)));

  const es::Tensor values = sparse.values(), indices = sparse.indices();
  REQUIRE(values.shape() == es::Shape{9, 12});
  const Array kept = download(values), places = download(indices);
  Array rebuilt = Array::zeros({9, 24});
  for (std::size_t i = 0; i < kept.values.size(); ++i) {
    rebuilt.values.at(i / 2 * 4 + std::size_t(places.values[i])) = kept.values[i];
  }
  CHECK(rebuilt.values == pruned.values);
  CHECK(download(es::SparseSemiStructuredTensor(values, indices).to_dense()).values ==
        pruned.values);

  const auto empty = es::to_sparse_semi_structured(es::prune_semi_structured(es::zeros({0, 8})));
  CHECK(es::SparseSemiStructuredTensor(empty.values(), empty.indices()).shape() == es::Shape{0, 8});
}

TEST_CASE("a 2:4 linear takes any number of rows, and has its epilogue", "[portable]") {
  const auto [dtype, in, out] =
      GENERATE(table<es::DType, int, int>({{es::float16, 256, 72}, {es::bfloat16, 76, 300}}));
  CAPTURE(dtype);
  Samples samples(711);
  const auto weight = two_of_four(samples, {out, in}, dtype), bias = samples.dense({out}, dtype);
  const auto sparse = es::to_sparse_semi_structured(weight.tensor);
  for (const std::int64_t rows : {0, 1, 15, 141}) {
    const auto x = samples.dense({rows, in}, dtype);
    const auto y = es::silu(es::linear(x.tensor, sparse, bias.tensor));
    CHECK(agrees(y, map(oracle::silu, oracle::linear(x.plain, weight.plain) + bias.plain),
                 nearly(dtype)));
    CHECK(warm_launches(y) == (rows > 0));
  }
}

TEST_CASE("gradients pass through a 2:4 linear, and through pruning") {
  Samples samples(712);
  const auto x = samples.dense({1, 32}, es::float16),
             weight = samples.weight({16, 32}, es::float16);
  es::Tensor input = x.tensor, dense = weight.tensor;
  input.requires_grad_();
  dense.requires_grad_();
  const es::Tensor y =
      es::linear(input, es::to_sparse_semi_structured(es::prune_semi_structured(dense)));
  y.backward(upload(Array::zeros({1, 16}) + 1, es::float16));

  const Array pruned = oracle::prune_fours(weight.plain);
  Array totals = Array::zeros({1, 32});
  for (std::size_t i = 0; i < pruned.values.size(); ++i) totals.values[i % 32] += pruned.values[i];
  CHECK(agrees(input.grad(), totals, nearly(es::float16)));
  CHECK(agrees(dense.grad(), where(pruned * pruned > 0, x.plain, 0), nearly(es::float16)));
}

TEST_CASE("what is not 2:4 is refused") {
  Array weight = Array::zeros({9, 24});
  weight.values[24 + 8] = weight.values[24 + 9] = weight.values[24 + 11] = 1;
  CHECK_REFUSED(es::to_sparse_semi_structured(upload(weight, es::float16)), "2:4",
                "row 1 has 3 in the columns 8 to 11");
  CHECK_REFUSED(es::prune_semi_structured(upload(Array::zeros({2, 6}))), "2:4", "multiple of 4");
  CHECK_REFUSED(es::to_sparse_semi_structured(upload(weight, es::int32)), "floating-point");
  const es::Tensor values = upload(Array::zeros({1, 2}));
  CHECK_REFUSED(es::SparseSemiStructuredTensor(values, upload(Array({1, 2}, {2, 2}), es::uint8)),
                "2:4", "ascend", "2 and 2");
  CHECK_REFUSED(es::SparseSemiStructuredTensor(values, values), "2:4", "integers");
}
