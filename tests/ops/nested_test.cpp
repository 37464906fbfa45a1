// Variable-length tensors as nested ones: offsets, and ops along the ragged axis.
#include <numeric>

#include "oracle/masked.hpp"
#include "support/testing.hpp"

namespace {

/// Each item's rows of `x` times its own matrix.
Array times_own_matrix(const Array& x, const oracle::Sizes& lengths, const Array& matrices) {
  std::vector<Array> products{Array::zeros({0, matrices.shape[2]})};
  std::int64_t item = 0;
  for (const oracle::Indices& rows : oracle::items_of(lengths)) {
    const Array matrix = matrices.take({item++}).reshaped({matrices.shape[1], matrices.shape[2]});
    products.push_back(matmul(x.take(rows), matrix));
  }
  return oracle::cat(products, 0);
}

}  // namespace

TEST_CASE("items from offsets", "[nested]") {
  const es::Tensor feats = upload(Array::zeros({7, 2}));
  const auto x = es::VarLenTensor::from_offsets(feats, {0, 2, 2, 7});
  CHECK(x.seqlen() == oracle::Sizes{2, 0, 5});
  CHECK(x.min_seqlen() == 0);
  CHECK(x.max_seqlen() == 5);
  CHECK(agrees(x.offsets(), Array::vector({0, 2, 2, 7}), exactly(es::int32)));
  CHECK(es::VarLenTensor::from_offsets(feats, x.offsets()).seqlen() == x.seqlen());
  const auto none = es::VarLenTensor::from_offsets(upload(Array::zeros({0, 2})), {0});
  CHECK(none.items() == 0);
  CHECK(none.max_seqlen() == 0);

  const auto from = [&](const auto& offsets) {
    return es::VarLenTensor::from_offsets(feats, offsets);
  };
  CHECK_REFUSED(from(oracle::Sizes{}), "from_offsets", "no offsets");
  CHECK_REFUSED(from(oracle::Sizes({1, 7})), "from_offsets", "first offset", "1");
  CHECK_REFUSED(from(oracle::Sizes({0, 9, 3, 7})), "from_offsets", "offset 2 is 3", "9");
  CHECK_REFUSED(from(oracle::Sizes({0, 6})), "from_offsets", "7 rows", "6");
  CHECK_REFUSED(from(upload(Array::vector({0, 7}))), "from_offsets", "float32");
  CHECK_REFUSED(from(upload({{1, 2}, {0, 7}}, es::int32)), "from_offsets", "[1, 2]");
}

TEST_CASE("items are narrowed", "[nested]") {
  Samples samples(710);
  const auto padded = samples.dense({3, 4, 6});
  const Array rows = padded.plain.reshaped({12, 6});
  const es::VarLenTensor ragged(upload(rows), std::vector{2, 7, 3});
  Together all;
  all.expect_items("dense", es::narrow_items(padded.tensor, {1, 4, 0}, {2, 0, 3}), {2, 0, 3},
                   rows.take({1, 2, 8, 9, 10}), exactly());
  all.expect_items("unpadded", es::narrow_items(padded.tensor, 0, {1, 2, 2}), {1, 2, 2},
                   rows.take({0, 4, 5, 8, 9}), exactly());
  all.expect_items("ragged", es::narrow_items(ragged, 1, {1, 3, 1}), {1, 3, 1},
                   rows.take({1, 3, 4, 5, 10}), exactly());
  all.expect_items("to nothing", es::narrow_items(ragged, 0, 0), {0, 0, 0}, rows.take({}));
  CHECK(all.agree());

  CHECK_REFUSED(es::narrow_items(ragged, 1, 2), "narrow_items", "item 0", "2 rows");
  CHECK_REFUSED(es::narrow_items(ragged, -1, 1), "narrow_items", "-1");
  CHECK_REFUSED(es::narrow_items(ragged, 0, -1), "narrow_items", "-1");
  CHECK_REFUSED(es::narrow_items(ragged, 0, {1, 1}), "narrow_items", "2 lengths", "3 items");
  CHECK_REFUSED(es::narrow_items(upload(Array::zeros({3})), 0, 0), "narrow_items", "[3]");
}

TEST_CASE("softmax and reductions along the ragged axis", "[nested]") {
  Samples samples(711);
  const oracle::Sizes lengths = GENERATE(oracle::Sizes{700, 1, 0, 40}, oracle::Sizes{0, 0});
  const Scene x(samples, lengths, {.box = {12, 12, 12}});
  const auto items = oracle::items_of(lengths);
  // Beyond exp's range, unless each item's largest value is taken off first.
  const LazySparse large = x.tensor * 64;
  const Array shares = item_softmax(oracle::Masked(x.feats() * 64, 1), lengths).values;
  const auto places = [&](Reduction op) {
    return reduce_groups(x.feats() > 1, items, oracle::place_of(op));
  };
  const auto extreme = [&](Reduction op) {
    return reduce(x.feats() > -1, {1}, oracle::statistic(op));
  };
  Together all;
  all.expect("softmax", es::item_softmax(large), x.plain.with(shares));
  all.expect("log_softmax", es::exp(es::item_log_softmax(large)), x.plain.with(shares));
  all.expect("argmax", es::item_argmax(x.tensor > 1), places(Reduction::max), exactly(es::int64));
  all.expect("argmin", es::item_argmin(x.tensor > 1), places(Reduction::min), exactly(es::int64));
  all.expect("any", es::any(x.tensor.feats() > -1, 1), extreme(Reduction::max),
             exactly(es::boolean));
  all.expect("all", es::all(x.tensor.feats() > -1, 1), extreme(Reduction::min),
             exactly(es::boolean));
  CHECK(all.agree());
  CHECK_REFUSED(es::item_softmax(x.tensor > 0), "item_softmax", "bool");
}

TEST_CASE("each item is multiplied by its own matrix", "[nested]") {
  Samples samples(712);
  const oracle::Sizes lengths =
      GENERATE(oracle::Sizes{900, 0, 1, 37, 0}, oracle::Sizes{3}, oracle::Sizes(40, 5),
               oracle::Sizes(1100, 1), oracle::Sizes{0, 0}, oracle::Sizes{});
  const std::int64_t rows = std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
  const auto x = samples.dense({rows, 19}), matrices = samples.dense({std::ssize(lengths), 19, 6});
  const es::VarLenTensor ragged(x.tensor, lengths);
  CHECK(agrees(es::relu(es::matmul(ragged, matrices.tensor)),
               map(oracle::relu, times_own_matrix(x.plain, lengths, matrices.plain))));
  CHECK_REFUSED(es::matmul(ragged, samples.dense({7, 19, 6}).tensor), "matmul", "[7, 19, 6]");
}

TEST_CASE("gradients pass through a matrix for each item", "[nested]") {
  Samples samples(713);
  const oracle::Sizes lengths{70, 0, 1, 37};
  auto x = samples.dense({108, 19}), matrices = samples.dense({4, 19, 6});
  const auto seed = samples.dense({108, 6});
  const es::VarLenTensor ragged(x.tensor.requires_grad_(), lengths);
  matrices.tensor.requires_grad_();
  const std::vector<es::Tensor> got = es::grad(es::matmul(ragged, matrices.tensor).feats(),
                                               {x.tensor, matrices.tensor}, seed.tensor);

  CHECK(agrees(got[0], times_own_matrix(seed.plain, lengths, permute(matrices.plain, {0, 2, 1}))));
  const Array terms = x.plain.reshaped({108, 19, 1}) * seed.plain.reshaped({108, 1, 6});
  CHECK(agrees(got[1],
               reduce_groups(terms, oracle::items_of(lengths), oracle::statistic(Reduction::sum))));
}

TEST_CASE("products over the ragged axis, and of integers", "[nested]") {
  const es::VarLenTensor x(upload({{3, 2}, {1, 2, 3, 4, 5, 6}}, es::int32), std::vector{2, 1});
  const LazyDense grams =
      es::global_pool(es::unsqueeze(x, -1) * es::unsqueeze(x, -2), Reduction::sum);
  const Array want{{2, 2, 2}, {10, 14, 14, 20, 25, 30, 30, 36}};
  Together all;
  all.expect("grams", grams, want, exactly(es::int64));
  all.expect("integers", es::matmul(x, upload(want, es::int32)),
             {{3, 2}, {38, 54, 86, 122, 305, 366}}, exactly(es::int32));
  CHECK(all.agree());
}
