// Tensors with no elements. The other op tests have empty items among their full ones, and those
// of the ops that move rows run on empty tensors too.
#include "support/testing.hpp"

TEST_CASE("every op takes a sparse tensor with no rows", "[empty]") {
  const oracle::Sizes lengths = GENERATE(oracle::Sizes{}, oracle::Sizes{0, 0});
  const std::int64_t items = std::ssize(lengths);
  CAPTURE(items);
  Samples samples(60);
  const Cloud cloud = samples.cloud(lengths);
  const es::SparseTensor x = samples.sparse(cloud, {6}).tensor;
  CHECK(x.rows() == 0);
  CHECK(x.seqlen() == lengths);
  CHECK(x.shape() == es::Shape{items, 0, 0, 0, 6});
  CHECK(x.coords().shape() == es::Shape{0, 4});
  CHECK(x.batch_broadcast_map().shape() == es::Shape{0});
  CHECK(x.cpu().to(es::default_device()).items() == items);
  CHECK(cloud.set.neighbor_map().sources.shape() == es::Shape{27, 0});

  const Array none = Array::zeros({0, 6});
  CHECK(agrees(x * samples.dense({items, 6}).tensor, none));
  CHECK(agrees(x * es::per_row(samples.dense({0}).tensor), none));
  CHECK(agrees(x.half(), none, exactly(es::float16)));
  CHECK(agrees(es::layer_norm(x), none));
  CHECK(agrees(es::linear(x, samples.weight({6, 6}).tensor), none));
  CHECK(agrees(es::subm_conv(x, samples.weight({6, 3, 3, 3, 6}).tensor), none));
}

TEST_CASE("rows may have no channels", "[empty]") {
  Samples samples(61);
  const es::SparseTensor x = samples.sparse(samples.cloud({2, 0, 1, 0}), {0}).tensor;
  CHECK(agrees(x + 1, Array::zeros({3, 0})));
  CHECK(agrees(es::layer_norm(x), Array::zeros({3, 0})));

  const auto bias = samples.dense({4});
  CHECK(agrees(es::linear(x, samples.dense({4, 0}).tensor, bias.tensor),
               Array::zeros({3, 4}) + bias.plain));
  CHECK(agrees(es::linear(samples.dense({3, 4}).tensor, samples.dense({0, 4}).tensor),
               Array::zeros({3, 0})));
}

TEST_CASE("layout ops and reductions take rows with no channels", "[empty]") {
  Samples samples(63);
  const Scene x(samples, {2, 0, 1, 0}, {.row = {0}, .grid = true});
  const Scene full(x.plain.with(samples.array({3, 6})));
  const oracle::Step step = parents(x.plain, {2, 2, 2});
  Together all;
  all.expect("index", x.tensor[2], pick_items(x.plain, {2}));
  all.expect("cat", es::cat({x.tensor, full.tensor, x.tensor}, 1), full.plain);
  all.expect("reshape", x.tensor.reshape({5, 0}), Array::zeros({3, 5, 0}));
  all.expect("to_dense", x.tensor.to_dense(), to_dense(x.plain));
  all.expect("downsample", es::downsample(x.tensor), pool(step, x.feats(), Reduction::mean));
  all.expect("through channels", es::channel2spatial(es::spatial2channel(x.tensor)), x.plain);
  all.expect("norms", es::softmax(es::rms_norm(es::group_norm(x.tensor, 1))), x.plain);
  all.expect("global_pool", es::global_pool(x.tensor), Array::zeros({4, 0}));
  all.expect("mean", x.tensor.mean(1), Array::zeros({4}));
  all.expect("prod", x.tensor.feats().prod(1), Array::zeros({3}) + 1);
  all.expect("matmul", es::matmul(x.tensor, samples.dense({0, 6}).tensor), Array::zeros({3, 6}));
  CHECK(all.agree());
}

TEST_CASE("an empty result does not disturb a full one beside it", "[empty]") {
  Samples samples(62);
  const auto none = samples.dense({0, 6}), some = samples.dense({5, 6});
  Together all;
  all.expect("empty", none.tensor + 1, none.plain);
  all.expect("full", some.tensor + 1, some.plain + 1);
  CHECK(all.agree());
  CHECK(es::eval(std::vector<es::Lazy<es::Tensor>>{}).empty());
}
