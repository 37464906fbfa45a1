// The gradients of each family of ops. Random trees cover how they combine.
#include <cmath>

#include "oracle/attention.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

using Outcomes = std::vector<Outcome>;

struct ConvShape {
  std::int64_t in, out, groups = 1;
  es::DType dtype = es::float32;
  oracle::Triple kernel = {3, 3, 3};
  oracle::Sizes lengths = {40, 0, 21};
};

Verdict conv_gradients_agree(const ConvShape& shape) {
  const Cloud cloud = Samples(3).cloud(shape.lengths);
  const auto program = [&](Samples& samples) -> Outcomes {
    const auto [kx, ky, kz] = shape.kernel;
    const auto x = samples.sparse(cloud, {shape.in}, shape.dtype);
    const auto w = samples.weight({shape.out, kx, ky, kz, shape.in / shape.groups}, shape.dtype);
    return {{es::subm_conv(x.tensor, w.tensor), oracle::subm_conv(cloud.voxels, x.plain, w.plain)}};
  };
  return gradients_agree(program, shape.dtype == es::float32   ? 2e-5
                                  : shape.dtype == es::float16 ? 1e-3
                                                               : 8e-3);
}

}  // namespace

#define UNARY(expression, value) \
  unary([](const es::Tensor& x) { return expression; }, [](double v) -> double { return value; })

TEST_CASE("gradients of the elementwise ops", "[gradients][portable]") {
  const auto program = [](Samples& samples) -> Outcomes {
    // The terms add up in one kernel, and each has leaves of its own.
    LazyDense lazy = es::zeros({40}, es::default_device());
    Array plain = Array::zeros({40});
    const auto unary = [&](const auto& op, double (*function)(double)) {
      const auto x = samples.dense({40});
      lazy = lazy + op(x.tensor);
      plain = plain + oracle::map(function, x.plain);
    };
    UNARY(es::relu(x) + es::abs(x) - es::leaky_relu(x, 0.25f),
          oracle::relu(v) + std::abs(v) - (v < 0 ? v / 4 : v));
    UNARY(es::silu(x) + es::sigmoid(-x), oracle::silu(v) + oracle::sigmoid(-v));
    UNARY(es::gelu(x) + es::gelu_tanh(x), oracle::gelu(v) + oracle::gelu_tanh(v));
    UNARY(es::softplus(x) + es::elu(x, 2), oracle::softplus(v) + (v < 0 ? 2 * std::expm1(v) : v));
    UNARY(es::exp(x) + es::expm1(x) + es::tanh(x) + es::erf(x),
          2 * std::exp(v) + std::tanh(v) + std::erf(v));
    UNARY(es::sin(x) * es::cos(x) + es::square(x), std::sin(v) * std::cos(v) + v * v);
    UNARY(es::log(x + 3) + es::log1p(x + 2) + es::reciprocal(x + 3),
          2 * std::log(v + 3) + 1 / (v + 3));
    UNARY(es::sqrt(x + 3) + es::rsqrt(x + 3), std::sqrt(v + 3) + 1 / std::sqrt(v + 3));
    UNARY(es::pow(x + 3, x) + (x + 9) % (x + 3), std::pow(v + 3, v) + std::fmod(v + 9, v + 3));
    UNARY(es::clamp(x, -x, 1) + es::minimum(x, x * x),
          std::fmin(std::abs(v), 1) + std::fmin(v, v * v));
    UNARY(es::floor(x) + es::ceil(x) + es::round(x) + es::sign(x) + es::floor_divide(x, 2), 0 * v);
    return {{lazy, plain}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("gradients of convolutions", "[gradients]") {
  const ConvShape shape = GENERATE(
      ConvShape{131, 70, 1, es::float32, {2, 1, 3}}, ConvShape{72, 128, 1, es::float16, {1, 3, 1}},
      ConvShape{40, 40, 40, es::float32, {5, 3, 3}}, ConvShape{66, 36, 3, es::bfloat16, {1, 1, 3}},
      ConvShape{35, 20, 1, es::bfloat16, {3, 1, 1}});
  CAPTURE(shape.in, shape.out, shape.groups, shape.dtype);
  CHECK(conv_gradients_agree(shape));
}

TEST_CASE("a weight's gradient over one row, and over several shares", "[gradients][portable]") {
  const oracle::Sizes lengths = GENERATE(oracle::Sizes{1}, oracle::Sizes{2300, 0, 1500});
  CHECK(conv_gradients_agree({16, 9, 1, es::float16, {1, 1, 3}, lengths}));
  CHECK(conv_gradients_agree({32, 16, 1, es::float32, {1, 1, 3}, lengths}));
}

TEST_CASE("gradients through prologues, chained GEMMs and wide layers", "[gradients]") {
  const auto program = [](Samples& samples) -> Outcomes {
    const auto x = samples.dense({2, 35, 24}), gain = samples.dense({24});
    const auto up = samples.weight({300, 24}), down = samples.weight({24, 300});
    const auto h = es::linear(es::layer_norm(x.tensor) * gain.tensor, up.tensor);
    const Array plain = oracle::linear(oracle::layer_norm(x.plain) * gain.plain, up.plain);
    return {{x.tensor + es::linear(es::silu(h), down.tensor),
             x.plain + oracle::linear(map(oracle::silu, plain), down.plain)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("gradients of dense views and reductions", "[gradients]") {
  const auto program = [](Samples& samples) -> Outcomes {
    const auto x = samples.dense({4, 10, 7}), y = samples.dense({4, 1, 7}),
               z = samples.dense({4, 7, 3});
    const auto view = es::slice(es::slice(x.tensor, 1, {1, 9, 3}), 2, {5, {}, -2});
    const Array picked = take(take(x.plain, 1, {1, 4, 7}), 2, {5, 3, 1});
    const auto fold = [](const Array& of, const oracle::Indices& axes, Reduction op) {
      return reduce(of, axes, oracle::statistic(op));
    };
    return {{view.permute({2, 0, 1}), permute(picked, {2, 0, 1})},
            {(x.tensor * y.tensor).prod(1), fold(x.plain * y.plain, {1}, Reduction::prod)},
            {x.tensor.min({0, 2}), fold(x.plain, {0, 2}, Reduction::min)},
            {es::var(z.tensor, 1), reduce(z.plain, {1}, oracle::variance())},
            {es::matmul(y.tensor, z.tensor), oracle::matmul(y.plain, z.plain)},
            {es::repeat_interleave(y.tensor, 2, 2),
             take(y.plain, 2, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6})}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("gradients between voxels, grids and points", "[gradients]") {
  const Cloud cloud = Samples(5).cloud({700, 0, 30});
  Array points = Samples(6).array({20, 4}, 0, 6);
  for (std::size_t at = 0; at < points.values.size(); at += 4) points.values[at] = 0;
  const auto where = twin(points);
  oracle::Indices index(1500);
  for (std::size_t i = 0; i < index.size(); ++i) index[i] = std::int64_t(i * i % 5) - 1;
  const auto program = [&](Samples& samples) -> Outcomes {
    const auto x = samples.sparse(cloud, {3});
    const auto table = samples.dense({4, 3}), gate = samples.dense({3, 3});
    const oracle::Sparse plain{cloud.voxels, x.plain, 3};
    const auto weight = samples.weight({3, 2, 2, 2, 3});
    const oracle::Step step = transposed(plain, {{2, 2, 2}, {2, 2, 2}});
    return {
        {x.tensor.to_dense(es::Channels::first), permute(oracle::to_dense(plain), {0, 4, 1, 2, 3})},
        {es::sample(x.tensor, where.tensor, es::Sampling::zeros), trilinear(plain, where.plain)},
        {x.tensor * gate.tensor, x.plain * cloud.spread(gate.plain)},
        {es::conv_transpose(x.tensor, weight.tensor, {}, 2),
         convolve_up(step, x.plain, weight.plain).feats},
        {es::index_select(table.tensor, upload(oracle::listed(index), es::int32)),
         take(table.plain, 0, index)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("gradients of attention, with its prologues", "[gradients]") {
  const Cloud cloud = Samples(7).cloud({30, 0, 19});
  const oracle::Labels labels = oracle::item_labels({30, 0, 19});
  const auto program = [&](Samples& samples) -> Outcomes {
    const auto qkv = samples.sparse(cloud, {3, 2, 12});
    const auto parts = qkv.tensor.unbind(1);
    const auto part = [&](int i) { return take(qkv.plain, 1, {i}).reshaped({49, 2, 12}); };
    const auto turned = [&](int i) {
      return oracle::rope(cloud.voxels, oracle::rms_norm(part(i)));
    };
    return {{es::attention(es::rope(es::rms_norm(parts[0])), es::rope(es::rms_norm(parts[1])),
                           parts[2]),
             oracle::attention(turned(0), turned(1), part(2), labels, labels)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("gradients of sparse matrices, masks and 2:4 weights", "[gradients]") {
  // Entry (2, 1) is given twice, row 1 is empty, and each row has an entry under the mask.
  const std::vector<double> rows{2, 0, 2, 3, 2, 0}, columns{1, 4, 0, 2, 1, 0};
  const es::Tensor indices =
      upload(oracle::cat({Array({1, 6}, rows), Array({1, 6}, columns)}, 0), es::int64);
  const Array mask({2, 4}, {1, 0, 1, 1, 0, 1, 0, 0}),
      two_of_four({2, 4}, {1, 0, 2, 0, 0, 0, -1, 3});
  const auto program = [&](Samples& samples) -> Outcomes {
    const auto values = samples.dense({6}), x = samples.dense({5, 4}), y = samples.dense({2, 4});
    Array dense = Array::zeros({4, 5});
    for (int i = 0; i < 6; ++i)
      dense.values[std::size_t(5 * rows[i] + columns[i])] += values.plain.values[i];
    const es::SparseMatrix m = es::SparseMatrix::coo(indices, values.tensor, {4, 5});
    // The logarithm is NaN under the mask.
    const es::Tensor shift = upload(mask * 9 - 6);
    const auto logs = es::log(es::masked(y.tensor + shift, upload(mask, es::boolean)));
    const Array present = oracle::map([](double v) { return std::log(v); }, y.plain + 3) * mask;
    return {
        {es::matmul(m, x.tensor), oracle::matmul(dense, x.plain)},
        {es::sum(logs, 1).to_tensor(0), reduce(present, {1}, oracle::statistic(Reduction::sum))},
        {es::linear(x.tensor, es::to_sparse_semi_structured(upload(two_of_four))),
         oracle::linear(x.plain, two_of_four)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("ties share a gradient, and a product's zeros divide nothing", "[gradients]") {
  es::Tensor x = upload(Array({5, 2}, {3, 0, 1, 2, 3, 5, 3, 4, 0, 1}));
  x.requires_grad_();
  const auto gradient = [&](const auto& y) { return es::grad(y.sum(), x).front(); };
  const double third = 1.0 / 3;
  CHECK(agrees(gradient(x.max(0)), Array({5, 2}, {third, 0, 0, 0, third, 1, third, 0, 0, 0})));
  CHECK(agrees(gradient(x.prod(0)), Array({5, 2}, {0, 40, 0, 0, 0, 0, 0, 0, 27, 0})));

  // A NaN is the extreme, so it takes the gradient, and a step that checks for one can see it.
  x = upload(Array({5, 2}, {3, 0, NAN, 2, 3, 5, 3, 4, 0, 1})).requires_grad_();
  CHECK(agrees(gradient(x.max(0)), Array({5, 2}, {0, 0, 1, 0, 0, 1, 0, 0, 0, 0})));
}
