// Numbers beside tensors of narrower dtypes.
#include <cmath>
#include <functional>

#include "support/testing.hpp"

TEST_CASE("a comparison rounds a number to its tensor's dtype", "[elementwise][portable]") {
  const es::DType dtype = GENERATE(es::float16, es::bfloat16, es::float32);
  const auto x = twin(with_both_signs({{0, 0.1, 0.1001, 0.3, 2048, 2050, 65504, INFINITY}}), dtype);
  for (const double number : {0.1, -0.3, 2049.0, 65510.0, 1e6, 1e-12}) {
    CAPTURE(dtype, number);
    Together all;
    const auto expect = [&](const char* name, const LazyDense& got, const auto& relation) {
      all.expect(name, got, zip(relation, x.plain, oracle::rounded(number, dtype)),
                 exactly(es::boolean));
    };
    expect("==", x.tensor == number, std::equal_to());
    expect("!=", x.tensor != number, std::not_equal_to());
    expect("<", x.tensor < number, std::less());
    expect("<=", x.tensor <= number, std::less_equal());
    expect("reversed >", number < x.tensor, std::greater());
    expect("reversed >=", number <= x.tensor, std::greater_equal());
    CHECK(all.agree());
  }
}

TEST_CASE("a comparison sees a half type's values as they would be stored", "[elementwise]") {
  const es::Tensor one = upload(Array::vector({1}), es::float16);
  const es::Tensor tenth = one * 0.1;
  Together all;
  const auto holds = [&](const char* name, const LazyDense& truth) {
    all.expect(name, truth, Array::vector({1}), exactly(es::boolean));
  };
  holds("full", es::full({1}, 0.1, {es::float16, es::default_device()}) == 0.1);
  holds("a product and a number", one * 0.1 == 0.1);
  holds("a product and its stored self", one * 0.1 == tenth);
  holds("an integer", one * 2048 == 2049);
  holds("an integer tensor", one * 2048 == upload(Array::vector({2049}), es::int32));
  holds("a float32 tensor", one * 0.1 != upload(Array::vector({0.1})));
  holds("an overflow", !es::isfinite(one * 1e5));
  // Arithmetic keeps the number in float32.
  all.expect("a difference", tenth - 0.1, oracle::rounded(0.1, es::float16) - Array::vector({0.1f}),
             exactly(es::float16));
  CHECK(all.agree());
}

TEST_CASE("a value at a rounded bound has the bound's gradient", "[gradients]") {
  const es::Tensor x = upload(Array::vector({0.1, 0.3}), es::float16).requires_grad_();
  const es::Tensor ones = upload(Array::vector({1, 1}), es::float16);
  CHECK(agrees(es::grad(es::clamp(x, 0.1, 0.3), x, ones)[0], Array::vector({1, 1}),
               exactly(es::float16)));
}

TEST_CASE("a wide integer is kept whole, or refused", "[elementwise]") {
  const es::Tensor mask = upload(Array::vector({1, 0}), es::boolean);
  const es::Tensor small = upload(Array::vector({7, -7}), es::int32);
  const std::int64_t wide = 5'000'000'000, zero = 0;
  Together all;
  all.expect("where", es::where(mask, wide, zero), Array::vector({5e9, 0}), exactly(es::int64));
  all.expect("beside an int", es::where(mask, 1, -wide), Array::vector({1, -5e9}),
             exactly(es::int64));
  all.expect("ints", es::where(mask, 1, 2), Array::vector({1, 2}), exactly(es::int32));
  all.expect("a product", mask * wide, Array::vector({5e9, 0}), exactly(es::int64));
  all.expect("a comparison", small < wide, Array::vector({1, 1}), exactly(es::boolean));
  all.expect("a bound out of reach", es::minimum(small, wide), Array::vector({7, -7}),
             exactly(es::int32));
  CHECK(all.agree());

  CHECK_REFUSED(es::eval(es::where(mask, small, wide)), "where", "5000000000", "int32");
  CHECK_REFUSED(es::eval(es::where(mask, 300, small.to(es::int8))), "where", "300", "int8");
  CHECK_REFUSED(es::eval(es::maximum(small, wide)), "maximum", "5000000000", "int32");
  CHECK_REFUSED(es::eval(es::full({2}, wide, es::int32)), "full", "5000000000", "int32");

  const std::uint64_t largest = ~std::uint64_t{0};
  CHECK_REFUSED(es::eval(es::where(mask, largest, zero)), "where", "18446744073709551615");
  CHECK_REFUSED(es::eval(small < largest), "less", "int64");
  CHECK_REFUSED(es::eval(es::full({2}, largest, es::int64)), "full", "int64");
  CHECK(es::full({1}, largest).item() == 0x1p64f);
}
