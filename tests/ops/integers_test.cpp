// Elementwise ops on integers and booleans.
#include <cmath>
#include <cstdint>
#include <functional>

#include "support/testing.hpp"

TEST_CASE("int32 and uint8 arithmetic wraps", "[elementwise][portable]") {
  const es::DType dtype = GENERATE(es::int32, es::uint8);
  CAPTURE(dtype);
  // The right operand is small enough for products to be exact in the oracle's doubles.
  const auto x =
      twin(wrapped(Array({9, 1}, {0, 1, -1, 7, 200, -100, 0x1p24 + 1, 0x1p31 - 1, -0x1p31}), dtype),
           dtype);
  const auto y = twin(wrapped(Array::vector({0, 1, -1, 7, 100, -3, 65537}), dtype), dtype);

  Together all;
  const auto expect = [&](const char* name, const auto& got, const Array& want) {
    all.expect(name, got, wrapped(want, dtype), exactly(dtype));
  };
  expect("add", x.tensor + y.tensor, x.plain + y.plain);
  expect("sub", x.tensor - y.tensor, x.plain - y.plain);
  expect("mul", x.tensor * y.tensor, x.plain * y.plain);
  expect("maximum", es::maximum(x.tensor, y.tensor), zip(oracle::maximum, x.plain, y.plain));
  expect("minimum", es::minimum(x.tensor, y.tensor), zip(oracle::minimum, x.plain, y.plain));

  const auto sum = x.tensor + y.tensor;
  const Array plain_sum = wrapped(x.plain + y.plain, dtype);
  expect("neg", -sum, 0 - plain_sum);
  expect("abs", es::abs(sum), where(plain_sum > 0, plain_sum, 0 - plain_sum));
  expect("sign", es::sign(sum), map(oracle::sign, plain_sum));
  expect("relu", es::relu(sum), map(oracle::relu, plain_sum));
  expect("rounding", es::round(es::ceil(es::floor(sum))), plain_sum);
  expect("with numbers", sum * 3 + 100, plain_sum * 3 + 100);

  // A sum that stays in a register has wrapped, just as one that was stored.
  all.expect("sum > x", sum > x.tensor, plain_sum > x.plain, exactly(es::boolean));
  all.expect("x == y", x.tensor == y.tensor, zip(std::equal_to(), x.plain, y.plain),
             exactly(es::boolean));
  all.expect("div", x.tensor / y.tensor, rounded(x.plain, es::float32) / y.plain, exactly());
  CHECK(all.agree());
}

TEST_CASE("bitwise ops and shifts", "[elementwise][portable]") {
  const es::DType dtype = GENERATE(es::int32, es::uint8, es::int64);
  CAPTURE(dtype);
  const auto fitted = [&](const Array& values) {
    return dtype == es::int64 ? values : wrapped(values, dtype);
  };
  const auto x = twin(fitted(Array({6, 1}, {0, 1, -1, 0x55, -100, 0x1p20 + 3})), dtype);
  const auto y = twin(Array::vector({0, 1, 7, 12, 31}), dtype);
  Together all;
  using Long = std::int64_t;
  const auto expect = [&](const char* name, const auto& got, Long (*function)(Long, Long)) {
    const auto of_reals = [&](double a, double b) { return double(function(Long(a), Long(b))); };
    all.expect(name, got, fitted(oracle::zip(of_reals, x.plain, y.plain)), exactly(dtype));
  };
  expect("and", x.tensor & y.tensor, [](Long a, Long b) { return a & b; });
  expect("or", x.tensor | y.tensor, [](Long a, Long b) { return a | b; });
  expect("xor, not", ~x.tensor ^ y.tensor, [](Long a, Long b) { return ~a ^ b; });
  expect("left", x.tensor << y.tensor, [](Long a, Long b) { return a << b; });
  expect("right", x.tensor >> y.tensor, [](Long a, Long b) { return a >> b; });
  // As in PyTorch, a shift by the whole width or more leaves only the sign.
  expect("far left", x.tensor << (y.tensor + 64), [](Long, Long) { return Long{0}; });
  expect("far right", x.tensor >> (y.tensor + 64), [](Long a, Long) { return a >> 63; });
  CHECK(all.agree());
  CHECK_REFUSED(x.tensor.float32() & y.tensor, "bitwise_and", "float32");
}

TEST_CASE("int64 keeps all its bits", "[elementwise][portable]") {
  using Longs = std::vector<std::int64_t>;
  constexpr std::int64_t kOdd = (std::int64_t{1} << 53) + 1;  // No double holds it.
  const es::Tensor x =
      es::Tensor(Longs{0, -3, kOdd, INT64_MAX, -kOdd}, {5}).to(es::default_device());

  const auto [sum, product, size, least, found] =
      es::eval(x + kOdd, x * 2, es::abs(x), es::minimum(x, kOdd - 1), x == kOdd - 1);
  CHECK(sum.dtype() == es::int64);
  CHECK(sum.to_vector<std::int64_t>() == Longs{kOdd, kOdd - 3, 2 * kOdd, INT64_MIN + kOdd - 1, 0});
  CHECK(product.to_vector<std::int64_t>() == Longs{0, -6, 2 * kOdd, -2, -2 * kOdd});
  CHECK(size.to_vector<std::int64_t>() == Longs{0, 3, kOdd, INT64_MAX, kOdd});
  CHECK(least.to_vector<std::int64_t>() == Longs{0, -3, kOdd - 1, kOdd - 1, -kOdd});
  CHECK(found.to_vector<bool>() == std::vector<bool>(5, false));
}

TEST_CASE("booleans have their truth tables, and count as 0 and 1", "[elementwise][portable]") {
  const es::Tensor p = upload(Array::vector({0, 0, 1, 1}), es::boolean);
  const es::Tensor q = upload(Array::vector({0, 1, 0, 1}), es::boolean);
  const Precision truth = exactly(es::boolean);

  Together all;
  all.expect("and", p & q, Array::vector({0, 0, 0, 1}), truth);
  all.expect("or", p | q, Array::vector({0, 1, 1, 1}), truth);
  all.expect("xor", p ^ q, Array::vector({0, 1, 1, 0}), truth);
  all.expect("not", !p, Array::vector({1, 1, 0, 0}), truth);
  all.expect("xor true", q ^ true, Array::vector({1, 0, 1, 0}), truth);
  all.expect("equal", p == q, Array::vector({1, 0, 0, 1}), truth);
  all.expect("maximum", es::maximum(p, q), Array::vector({0, 1, 1, 1}), truth);
  all.expect("where", es::where(p, q, !q), Array::vector({1, 0, 0, 1}), truth);
  all.expect("sum", p + q, Array::vector({0, 1, 1, 2}), exactly(es::int32));
  all.expect("halved", p / 2, Array::vector({0, 0, 0.5, 0.5}), exactly());
  all.expect("scaled", p * 2.5, Array::vector({0, 0, 2.5, 2.5}), exactly());
  CHECK(all.agree());
}

TEST_CASE("integers become reals when they meet one", "[elementwise]") {
  const auto n = twin(Array::vector({-2, 0, 1, 4, 9}), es::int32);
  const auto h = twin(Array::vector({0.5, 1.5, -2.25, 3, 0.125}), es::float16);
  Together all;
  all.expect("n * 0.5", n.tensor * 0.5, n.plain * 0.5, exactly());
  all.expect("n / 2", n.tensor / 2, n.plain / 2, exactly());
  all.expect("n > -0.5", n.tensor > -0.5, n.plain > -0.5, exactly(es::boolean));
  all.expect("sqrt", es::sqrt(n.tensor), Array::vector({NAN, 0, 1, 2, 3}), exactly());
  all.expect("n + half", n.tensor + h.tensor, n.plain + h.plain, exactly(es::float16));
  CHECK(all.agree());
}

TEST_CASE("a floored quotient of zero has the sign of the true one", "[elementwise][portable]") {
  const auto x = twin(Array::vector({0., -0., 0., -1, 1, -1})),
             y = twin(Array::vector({-1, 1, 1, -2, INFINITY, -INFINITY}));
  CHECK(agrees(1 / es::floor_divide(x.tensor, y.tensor) > 0, Array::vector({0, 0, 1, 1, 1, 1}),
               exactly(es::boolean)));
}

TEST_CASE("logic on stored booleans takes any byte but 0 for true", "[elementwise][portable]") {
  const std::int64_t size = GENERATE(31, 64, 203, 40001);
  CAPTURE(size);
  constexpr std::uint8_t kBytes[] = {0, 1, 0, 2, 128, 0, 255};
  std::vector<std::uint8_t> left(size), right(size);
  std::vector<bool> both(size), either(size), one(size), neither(size);
  for (std::int64_t i = 0; i < size; ++i) {
    left[i] = kBytes[i % 7];
    right[i] = kBytes[i / 3 % 7];
    const bool p = left[i] != 0, q = right[i] != 0;
    both[i] = p && q;
    either[i] = p || q;
    one[i] = p != q;
    neither[i] = !p && !q;
  }
  const es::Tensor p = es::Tensor::from_bytes(left.data(), {size}, es::boolean),
                   q = es::Tensor::from_bytes(right.data(), {size}, es::boolean);
  const auto [all, any, odd, none] = es::eval(p && q, p || q, es::logical_xor(p, q), !p && !q);
  CHECK(all.to_vector<bool>() == both);
  CHECK(any.to_vector<bool>() == either);
  CHECK(odd.to_vector<bool>() == one);
  CHECK(none.to_vector<bool>() == neither);
}
