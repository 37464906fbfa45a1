// Tensors are immutable values, and trees hold them as such.
#include <utility>

#include "support/testing.hpp"

TEST_CASE("a tree outlives the tensors that it was built from", "[values]") {
  Array want = 0;
  const auto build = [&] {
    Samples samples(90);
    const Cloud cloud = samples.cloud({30, 12});
    const auto x = samples.sparse(cloud, {6});
    const auto weight = samples.weight({6, 3, 3, 3, 6});
    want = x.plain + oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
    const auto named = es::subm_conv(x.tensor, weight.tensor);
    return x.tensor + named;
  };
  const auto tree = build();
  // This would take over the memory of operands that had been freed.
  const es::Tensor other = Samples(91).dense({42, 6}).tensor;
  CHECK(agrees(tree, want));
}

TEST_CASE("assignment rebinds one name and changes nothing else", "[values]") {
  const auto start = Samples(92).dense({5, 4});
  es::Tensor x = start.tensor;
  const es::Tensor copy = x;
  const auto tree = x + 1;

  x += 3;
  x *= x;
  CHECK(agrees(x, (start.plain + 3) * (start.plain + 3)));
  CHECK(agrees(copy, start.plain, exactly()));
  CHECK(agrees(tree, start.plain + 1));
  x /= 2;
  x -= copy;
  CHECK(agrees(x, (start.plain + 3) * (start.plain + 3) / 2 - start.plain));
}

TEST_CASE("x = x + subm_conv(x, w) reads the old x", "[values]") {
  Samples samples(93);
  const Cloud cloud = samples.cloud({2100});
  auto [want, x] = samples.sparse(cloud, {6});
  const auto weight = samples.weight({6, 3, 3, 3, 6});
  for (int layer = 0; layer < 3; ++layer) {
    x = x + es::subm_conv(x, weight.tensor);
    want = want + oracle::subm_conv(cloud.voxels, want, weight.plain);
  }
  CHECK(agrees(x, want));
}

TEST_CASE("one evaluation gives each kind, repeats and plain tensors", "[values]") {
  Samples samples(94);
  const auto x = samples.sparse(samples.cloud({5}), {4});
  const auto dense = samples.dense({5, 4});
  const auto [first, second, same, other] =
      es::eval(x.tensor + 1, x.tensor + 1, x.tensor, dense.tensor + 1);
  CHECK(first.coordinate_set() == x.tensor.coordinate_set());
  CHECK(agrees(first, x.plain + 1));
  CHECK(agrees(second, x.plain + 1));
  CHECK(agrees(same, x.plain));
  CHECK(agrees(other, dense.plain + 1));
}

TEST_CASE("a chain that doubles at each of 30 levels is one kernel", "[values]") {
  auto [want, x] = Samples(95).dense({5, 4});
  es::Lazy<es::Tensor> chain = x;
  for (int level = 0; level < 30; ++level) {
    chain = 0.5f * chain + es::abs(chain);
    want = 0.5 * want + where(want > 0, want, 0 - want);
  }
  CHECK(agrees(chain, want));
  CHECK(warm_launches(chain) == 1);
}

TEST_CASE("a chain of 100,000 ops is built, evaluated and freed", "[values]") {
  constexpr int kOps = 100'000;
  const Array start({2, 2}, {0, 1, 2, 3});
  const es::Stats work = work_of([&] {
    es::Lazy<es::Tensor> chain = upload(start);
    for (int op = 0; op < kOps; ++op) chain = chain + 1;
    CHECK(agrees(chain, start + kOps, exactly()));
  });
  // The cap on a kernel's size cuts the chain into equal pieces, with odd ones only at the ends.
  CHECK(work.compiles <= 3);
}

TEST_CASE("more operands than a kernel has arguments", "[values]") {
  constexpr int kOperands = 700;  // Their pointers alone exceed CUDA's 4 KB of parameters.
  es::Lazy<es::Tensor> sum = upload(Array::vector({0, 0}));
  for (int i = 1; i <= kOperands; ++i) sum = sum + upload(Array::vector({1, 1.0 * i}));
  CHECK(agrees(sum, Array::vector({kOperands, kOperands * (kOperands + 1) / 2.0}), exactly()));
}
