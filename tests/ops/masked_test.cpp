// Masked tensors. Wherever a value is absent, the input holds a NaN or an infinity.
#include "oracle/masked.hpp"

#include <cmath>

#include "support/testing.hpp"

namespace {

struct Gappy {
  oracle::Masked plain;
  es::Masked<LazyDense> tensor;
};

/// The first row is wholly absent.
Gappy gappy(Samples& samples, const oracle::Sizes& shape, double low = -2, double high = 2) {
  Array mask = random_mask(samples, shape).plain;
  std::fill_n(mask.values.begin(), std::min(shape.back(), std::ssize(mask.values)), 0);
  const Array values = twin(samples.array(shape, low, high)).plain;
  const Array junk = where(samples.array(shape) > 0, NAN, INFINITY);
  return {{values, mask}, es::masked(upload(where(mask, values, junk)), upload(mask, es::boolean))};
}

template <class Values>
void expect_masked(Together& all, const std::string& name, const es::Masked<Values>& got,
                   const oracle::Masked& want, const Precision& precision = nearly()) {
  all.expect(name, got.values(), want.values, precision);
  all.expect(name + "'s mask", got.mask(), want.mask, exactly(es::boolean));
}

}  // namespace

TEST_CASE("masks pass through elementwise ops", "[masked]") {
  const std::int64_t n = GENERATE(9, 0);
  Samples samples(700);
  const Gappy x = gappy(samples, {n, 19}), y = gappy(samples, {n, 19}, 1, 2);
  const Gappy column = gappy(samples, {n, 1});
  const auto row = samples.dense({19});
  const auto choice = random_mask(samples, {n, 19});
  const Array &a = x.plain.values, &b = y.plain.values, both = x.plain.mask * y.plain.mask;
  const es::CustomOp<2> hypot("hypot", "sqrt(x * x + y * y)");

  Together all;
  expect_masked(all, "numbers", es::silu(2 * (x.tensor + 1)),
                {map(oracle::silu, 2 * (a + 1)), x.plain.mask});
  expect_masked(all, "two masks", -x.tensor / y.tensor, {(0 - a) / b, both});
  expect_masked(all, "a dense operand", row.tensor / y.tensor, {row.plain / b, y.plain.mask});
  expect_masked(all, "a broadcast mask", column.tensor + row.tensor,
                {column.plain.values + row.plain, column.plain.mask});
  expect_masked(all, "a user's op", hypot(x.tensor, y.tensor),
                {map(oracle::sqrt, a * a + b * b), both});
  expect_masked(all, "logic", !(x.tensor > 0), {1 - (a > 0), x.plain.mask}, exactly(es::boolean));
  expect_masked(all, "where", es::where(choice.tensor, x.tensor, y.tensor),
                {where(choice.plain, a, b), where(choice.plain, x.plain.mask, y.plain.mask)});
  expect_masked(all, "a masked condition", es::where(x.tensor > 0, y.tensor, 5),
                {where(a > 0, b, 5), x.plain.mask * where(a > 0, y.plain.mask, 1)});
  all.expect("filled", x.tensor.to_tensor(7), where(x.plain.mask, a, 7), exactly());
  CHECK(all.agree());
}

TEST_CASE("reductions and softmax skip what is absent", "[masked]") {
  const std::int64_t n = GENERATE(9, 0);
  Samples samples(701);
  const Gappy x = gappy(samples, {n, 19});
  const oracle::Slicing rows = oracle::along_axes({1}), columns = oracle::along_axes({0});
  const auto of_rows = [&](Reduction op) { return reduce(x.plain, rows, oracle::statistic(op)); };
  const oracle::Masked shares = softmax(x.plain),
                       spread = reduce(x.plain, rows, oracle::variance(1));

  Together all;
  expect_masked(all, "sum", es::sum(x.tensor, 1), of_rows(Reduction::sum));
  expect_masked(all, "mean", es::mean(x.tensor, 1), of_rows(Reduction::mean));
  expect_masked(all, "prod", es::prod(x.tensor, 1), of_rows(Reduction::prod));
  expect_masked(all, "max", es::max(x.tensor, 1), of_rows(Reduction::max));
  expect_masked(all, "min", es::min(x.tensor, 1), of_rows(Reduction::min));
  expect_masked(all, "std", es::std(x.tensor, 1, false, 1),
                {map(oracle::sqrt, spread.values), spread.mask});
  expect_masked(all, "argmin", es::argmin(x.tensor), place_of(x.plain, Reduction::min),
                exactly(es::int64));
  expect_masked(all, "softmax", es::softmax(x.tensor), shares);
  expect_masked(all, "log_softmax", es::exp(es::log_softmax(x.tensor)), shares);
  expect_masked(all, "down the columns", es::mean(x.tensor, 0),
                reduce(x.plain, columns, oracle::statistic(Reduction::mean)));
  CHECK(all.agree());
}

TEST_CASE("an absent value never wins, even against the most extreme one", "[masked]") {
  const es::Tensor mask = upload({{3, 3}, {0, 1, 1, 0, 0, 0, 1, 0, 1}}, es::boolean);
  const auto of = [&](const oracle::Values& values, es::DType dtype) {
    return es::masked(upload({{3, 3}, values}, dtype), mask);
  };
  const auto want = [](const oracle::Values& values) {
    return oracle::Masked(Array::vector(values), Array::vector({1, 0, 1}));
  };
  const double low = -2147483648.;
  const auto reals = of({0, -INFINITY, -INFINITY, 1, 1, 1, 2, 9, NAN}, es::float32);
  const auto flags = of({1, 0, 0, 1, 1, 1, 1, 0, 1}, es::boolean);

  Together all;
  expect_masked(all, "argmax", es::argmax(reals), want({1, 0, 2}), exactly(es::int64));
  expect_masked(all, "a NaN that is present", es::max(reals, 1), want({-INFINITY, 0, NAN}));
  expect_masked(all, "int32", es::max(of({5, low, low, 1, 1, 1, -3, 9, -4}, es::int32), 1),
                want({low, 0, -3}), exactly(es::int32));
  expect_masked(all, "uint8", es::min(of({5, 255, 255, 1, 1, 1, 3, 0, 4}, es::uint8), 1),
                want({255, 0, 3}), exactly(es::uint8));
  expect_masked(all, "half", es::mean(of({1, 6e4, 6e4, 1, 1, 1, 3, 0, 4}, es::float16), 1),
                want({6e4, 0, 3.5}), exactly(es::float16));
  expect_masked(all, "any", es::any(flags, 1), want({0, 0, 1}), exactly(es::boolean));
  expect_masked(all, "all", es::all(flags, 1), want({0, 0, 1}), exactly(es::boolean));
  CHECK(all.agree());
}

TEST_CASE("masks over the rows of a sparse tensor", "[masked]") {
  Samples samples(702);
  const Scene scene(samples, GENERATE(from_range(batches())));
  const oracle::Sizes lengths = scene.plain.lengths();
  const auto keep = random_mask(samples, {scene.tensor.rows(), 1});
  const auto x = es::masked(scene.tensor.replace(upload(where(keep.plain, scene.feats(), NAN))),
                            es::per_row(keep.tensor));
  const oracle::Masked plain(scene.feats(), keep.plain);

  Together all;
  expect_masked(all, "with no mask", scene.tensor * x, {scene.feats() * scene.feats(), keep.plain});
  expect_masked(all, "pooled", es::global_pool(x),
                reduce(plain, oracle::along_items(lengths), oracle::statistic(Reduction::mean)));
  expect_masked(all, "item_softmax", es::item_softmax(x), item_softmax(plain, lengths));
  expect_masked(all, "argmax", es::argmax(x), place_of(plain, Reduction::max), exactly(es::int64));
  CHECK(all.agree());
}

TEST_CASE("nothing under a mask reaches a gradient", "[masked]") {
  const es::Tensor mask = upload({{3, 3}, {1, 0, 1, 0, 0, 0, 0, 1, 0}}, es::boolean);
  es::Tensor x = upload({{3, 3}, {1, NAN, 2, INFINITY, NAN, 0, -1, 4, 0}}, es::float32);
  es::Tensor w = upload(Array::vector({1, 2, 3}));
  x.requires_grad_();
  w.requires_grad_();
  const auto values = es::masked(x, mask);
  const auto gradients_of = [&](const auto& y) { return es::grad(es::sum(y.values()), {x, w}); };

  // The second row has no values, and the third has one, whose share is always 1.
  const es::MaskedTensor quotient = w / values;
  const auto of_mean = gradients_of(es::mean(quotient, 1));
  CHECK(agrees(of_mean[0], {{3, 3}, {-1. / 2, 0, -3. / 8, 0, 0, 0, 0, -1. / 8, 0}}));
  CHECK(agrees(of_mean[1], Array::vector({1. / 2, 1. / 4, 1. / 4})));

  const double share = oracle::sigmoid(1 - 6), slope = 1 - 2 * share;
  const auto of_shares = gradients_of(es::log(es::softmax(values * w)));
  CHECK(agrees(of_shares[0], {{3, 3}, {slope, 0, -3 * slope, 0, 0, 0, 0, 0, 0}}));
  CHECK(agrees(of_shares[1], Array::vector({slope, 0, -2 * slope})));

  const auto of_spread = gradients_of(es::var(values, 1) + es::max(values * w, 1));
  CHECK(agrees(of_spread[0], {{3, 3}, {-0.5, 0, 3.5, 0, 0, 0, 0, 2, 0}}));
  CHECK(agrees(of_spread[1], Array::vector({0, 4, 2})));
}

TEST_CASE("padding and rearranging keep track of what is absent", "[masked]") {
  const es::VarLenTensor rows(upload(Array({3, 1}, {1, 0, 3})), std::vector{1, 0, 2});
  const auto padded = es::to_masked(rows).reshape({3, 2});
  const auto flipped = padded.rearrange([](const auto& part) { return es::transpose(part); });
  Together all;
  all.expect("padded", padded.to_tensor(-1), {{3, 2}, {1, -1, -1, -1, 0, 3}}, exactly());
  all.expect("transposed", flipped[1].to_tensor(-1), Array::vector({-1, -1, 3}), exactly());
  CHECK(all.agree());
}

TEST_CASE("a masked statement is one kernel, which assignment runs", "[masked]") {
  Samples samples(703);
  const Gappy x = gappy(samples, {9, 19});
  es::MaskedTensor y;
  CHECK_FALSE(y.defined());
  CHECK(work_of([&] { y = es::softmax(2 * x.tensor); }).launches == 1);
  CHECK(work_of([&] { y = y.cpu().to(y.device()); }).launches == 0);
  CHECK(agrees(y.values(), softmax(oracle::Masked(2 * x.plain.values, x.plain.mask)).values));
  y += 1;
  CHECK(agrees(y.mask(), x.plain.mask, exactly(es::boolean)));
  CHECK(mentions(es::to_string(y), {"[9, 19]", "mask", "false"}));
}

TEST_CASE("bad masks", "[masked]") {
  const es::Tensor values = upload(Array::zeros({3, 1}));
  const auto flags = [](const oracle::Sizes& shape) {
    return upload(Array::zeros(shape), es::boolean);
  };
  const auto x = es::masked(values, flags({3, 1}));
  CHECK_REFUSED(es::masked(values, values), "masked", "boolean", "float32");
  CHECK_REFUSED(es::masked(values, flags({2, 1})), "masked", "[2, 1]", "[3, 1]");
  CHECK_REFUSED(es::masked(values, flags({3, 4})), "masked", "[3, 4]", "[3, 1]");
  CHECK_REFUSED(
      es::masked(es::reshape(values, {1, 3}), es::VarLenTensor(flags({1, 3}), std::vector{1})),
      "masked", "items");
  CHECK_REFUSED(x + upload(Array::zeros({2, 2})), "add", "[2, 2]");
  CHECK_REFUSED(es::sum(x, 2), "sum", "axis 2");
  CHECK_REFUSED(es::softmax(x.to(es::int32)), "softmax", "int32");
  CHECK_REFUSED(es::MaskedTensor() + 1, "undefined");
}
