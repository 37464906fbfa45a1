// Users' elementwise ops that are written as lambdas.
#include <cmath>

#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

constexpr auto kMish = es::scalar_op("mish", [](auto x) { return x * es::tanh(es::softplus(x)); });
constexpr auto kHuber = es::scalar_op("huber", [](auto x, auto y) {
  const auto gap = es::abs(x - y);
  return es::where(gap < 1, gap * gap / 2, gap - 0.5);
});
constexpr auto kLerp =
    es::scalar_op("lerp", [](auto a, auto b, auto t) { return a + t * (b - a); });
constexpr auto kCross = es::scalar_op("cross", [](auto a, auto b, auto c, auto d) {
  return a * kMish(d) - b * c * (a > 0 && d < 1);
});

double mish(double v) { return v * std::tanh(oracle::softplus(v)); }
double huber(double a, double b) {
  const double gap = std::abs(a - b);
  return gap < 1 ? gap * gap / 2 : gap - 0.5;
}

std::vector<float> gradient_at(const std::vector<float>& values, const auto& op) {
  es::Tensor x = es::Tensor(values, {std::ssize(values)}).to(es::default_device());
  x.requires_grad_();
  es::sum(op(x)).backward();
  return x.grad().to_vector<float>();
}

}  // namespace

TEST_CASE("scalar ops of one to four operands, and their gradients", "[scalar-op][portable]") {
  const auto program = [](Samples& samples) -> std::vector<Outcome> {
    const auto a = samples.dense({7, 5}), b = samples.dense({7, 5}), c = samples.dense({5});
    const auto d = samples.dense({7, 1});
    const Array gate = (a.plain > 0) * (Array(1) > d.plain);
    return {{kMish(a.tensor), oracle::map(mish, a.plain)},
            {kHuber(a.tensor, c.tensor), oracle::zip(huber, a.plain, c.plain)},
            {kLerp(a.tensor, b.tensor, 0.25f), a.plain + 0.25 * (b.plain - a.plain)},
            {kCross(a.tensor, b.tensor, c.tensor, d.tensor),
             a.plain * oracle::map(mish, d.plain) - b.plain * c.plain * gate}};
  };
  Samples samples(11);
  Together together;
  for (const Outcome& outcome : program(samples))
    together.expect("op", outcome.lazy, outcome.plain);
  CHECK(together.agree());
  CHECK(gradients_agree(program));
}

TEST_CASE("a scalar op may call every built-in elementwise function", "[scalar-op][portable]") {
  // The same lambda on a tensor builds the ordinary statement, which other tests hold to the
  // oracle.
  constexpr auto kAll = [](auto x, auto y) {
    const auto p = es::abs(x) + 1;
    const auto smooth = es::exp(x) + es::expm1(y) + es::log(p) + es::log1p(p) + es::sqrt(p) +
                        es::rsqrt(p) + es::sin(x) * es::cos(y) + es::tanh(x) + es::erf(y) +
                        es::pow(p, y) + es::square(x) + es::reciprocal(p) + es::neg(y);
    const auto activations = es::relu(x) + es::sigmoid(y) + es::silu(x) + es::gelu(y) +
                             es::gelu_tanh(x) + es::softplus(y) + es::leaky_relu(x, 0.2f) +
                             es::elu(y);
    const auto steps = es::floor(x) + es::ceil(y) + es::round(x) + es::sign(y) + x % p +
                       es::floor_divide(y, p) + es::maximum(x, y) * es::minimum(x, 1) +
                       es::clamp(y, -1, x);
    const auto chosen = (x <= y || !(x != 1)) ^ (es::isnan(x) | (es::isfinite(y) & (y >= 0)));
    return es::where(chosen, smooth, activations) + steps;
  };
  Samples samples(12);
  es::Tensor x = samples.dense({200}).tensor, y = samples.dense({200}).tensor;
  x.requires_grad_();
  y.requires_grad_();
  const LazyDense got = es::scalar_op("all", kAll)(x, y), want = kAll(x, y);
  CHECK(agrees(got, download(want)));
  const auto got_gradients = es::grad(es::sum(got), {x, y});
  const auto want_gradients = es::grad(es::sum(want), {x, y});
  for (const int i : {0, 1}) CHECK(agrees(got_gradients[i], download(want_gradients[i])));
}

TEST_CASE("a scalar op fuses after a convolution", "[scalar-op][portable]") {
  Samples samples(13);
  const Cloud cloud = samples.cloud({30});
  const auto x = samples.sparse(cloud, {8});
  const auto w = samples.weight({8, 3, 3, 3, 8});
  CHECK(agrees(es::fused(kMish(es::subm_conv(x.tensor, w.tensor))),
               oracle::map(mish, oracle::subm_conv(cloud.voxels, x.plain, w.plain))));
}

TEST_CASE("a scalar op's derivative may be overridden", "[scalar-op][portable]") {
  const auto rounded = es::scalar_op(
      "straight_through", [](auto x) { return es::round(x); }, [](auto) { return 1; });
  CHECK(gradient_at({0.3f, 2.6f}, rounded) == std::vector<float>{1, 1});

  // The override also holds inside another op.
  constexpr static auto kReversed = es::scalar_op(
      "reversed", [](auto x, auto) { return x; }, [](auto, auto y) { return std::tuple(-y, 0); });
  const auto outer = es::scalar_op("outer", [](auto x) { return kReversed(x * x, 2); });
  CHECK(gradient_at({1, 3}, outer) == std::vector<float>{-4, -12});
}

TEST_CASE("the side of a where that is not taken stays out of the gradient",
          "[scalar-op][portable]") {
  const auto root = es::scalar_op("root", [](auto x) { return es::where(x > 0, es::sqrt(x), x); });
  CHECK(gradient_at({-4, 0, 4}, root) == std::vector<float>{1, 1, 0.25f});
  const auto inside = es::scalar_op(
      "inside", [](auto x) { return es::sqrt(es::where(x > 0, x, 0)) + es::sqrt(es::relu(x)); });
  CHECK(gradient_at({-4, 0, 4}, inside) == std::vector<float>{0, 0, 0.5f});
}

TEST_CASE("a scalar op may have variables, loops and local constants", "[scalar-op][portable]") {
  constexpr float kHalf = 0.5f;
  constexpr int kSteps = 20;
  const auto newton = es::scalar_op("newton", [](auto a) {
    auto root = a;
    root = 1;
    for (int step = 0; step < kSteps; ++step) {
      root += a / root;
      root = root * kHalf;
    }
    return root;
  });
  CHECK(agrees(newton(upload(Array::vector({4, 9, 100}))), Array::vector({2, 3, 10})));
  const std::vector<float> slopes = gradient_at({4, 100}, newton);
  CHECK((std::abs(slopes[0] - 0.25f) < 1e-6f && std::abs(slopes[1] - 0.05f) < 1e-6f));
}

TEST_CASE("scalar ops that share a name stay apart", "[scalar-op][portable]") {
  const auto twice = es::scalar_op("f", [](auto x) { return 2 * x; });
  const auto constant = es::scalar_op("f", [](auto) { return 7; });
  const es::Tensor x = upload(Array::vector({1, 2, 3}), es::int32);
  CHECK(agrees(twice(x) + constant(x), Array::vector({9, 11, 13})));
  CHECK_REFUSED(es::scalar_op("a b", [](auto v) { return v; })(x), "scalar_op", "'a b'");
}
