// Statements whose generated text is easy to get wrong.
#include "oracle/attention.hpp"
#include "oracle/masked.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

// A pass that ends by returning its stores must first keep what a later pass takes over from it.
TEST_CASE("a gradient does not depend on the order of its loss's terms", "[gradients]") {
  const Cloud cloud = Samples(1).cloud({20});
  const oracle::Labels labels = oracle::item_labels({20});
  const auto block = [](const LazySparse& h) -> LazySparse {
    const LazySparse q = h.reshape({2, 4});
    return es::attention(es::rms_norm(q), q, q).reshape(8) + h;
  };
  const auto plain_block = [&](const Array& h) {
    const Array q = h.reshaped({20, 2, 4});
    return oracle::attention(oracle::rms_norm(q), q, q, labels, labels).reshaped({20, 8}) + h;
  };
  const auto total = [](const Array& x) {
    return reduce(x, {0, 1}, oracle::statistic(Reduction::sum));
  };
  const bool swapped = GENERATE(false, true);
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.sparse(cloud, {8});
    const auto u = twin(samples.array({20, 8})), v = twin(samples.array({20, 8}));
    const LazyDense a = es::sum(block(block(x.tensor)).feats() * u.tensor),
                    b = es::sum(es::item_softmax(x.tensor).feats() * v.tensor);
    const Array shares = item_softmax(oracle::Masked(x.plain, 1), {20}).values;
    return {{swapped ? LazyDense(b + a) : LazyDense(a + b),
             total(plain_block(plain_block(x.plain)) * u.plain + shares * v.plain)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("no variable of a long kernel hides a type", "[layout]") {
  const auto [count, dtype] =
      GENERATE(table<int, es::DType>({{6, es::int8}, {40, es::int64}, {20, es::float16}}));
  CAPTURE(count, dtype);
  Samples samples(2);
  std::vector<es::Tensor> parts;
  std::vector<Array> plain;
  for (int i = 0; i < count; ++i) {
    const auto part = samples.whole({2 + i % 3, 3}, es::float32);
    parts.push_back(part.tensor);
    plain.push_back(part.plain);
  }
  CHECK(agrees(es::cast(es::cat(parts), dtype), oracle::cat(plain, 0), exactly(dtype)));
}

TEST_CASE("no accumulator of a long kernel hides a type", "[reduce]") {
  const auto x = Samples(3).whole({5, 6}, es::float16);
  LazyDense total = x.tensor;
  Array plain = x.plain;
  for (int i = 0; i < 18; ++i) {
    total = es::cast(total + es::max(x.tensor + i, 1, true), es::float16);
    plain = plain + reduce(x.plain + i, {1}, oracle::statistic(Reduction::max)).reshaped({5, 1});
  }
  CHECK(agrees(total, plain, exactly(es::float16)));
}

TEST_CASE("a row's reduction may read one column of each of its parts", "[reduce]") {
  Samples samples(4);
  Together all;
  for (const std::int64_t width : {1, 2, 3, 5}) {
    const auto x = samples.dense({6, width, 4});
    all.expect(std::to_string(width), es::softmax(es::select(x.tensor, 2, 2)),
               softmax(take(x.plain, 2, {2}).reshaped({6, width}), 1));
  }
  CHECK(all.agree());
}

TEST_CASE("nodes that have one hash are not merged", "[elementwise]") {
  const es::Tensor yes = upload(Array::vector({1}), es::boolean);
  const auto factor = static_cast<std::int64_t>(0x94d049bb133111eb);
  const std::int64_t one = 1, twenty = 20;
  CHECK((es::where(yes, one, factor) + es::where(yes, twenty, factor)).item<std::int64_t>() == 21);

  // The hash adds a node's numbers up, each rotated by 21 bits more than the one before.
  const std::int64_t rotated = one << 21, zero = 0;
  const auto sum = es::where(yes, rotated, zero) + es::where(yes, zero, one);
  CHECK(sum.item<std::int64_t>() == rotated);
}
