// Attention's backward passes, at the level of the IR.
#include <cmath>
#include <numeric>

#include "autograd/attention.hpp"
#include "oracle/attention.hpp"
#include "support/testing.hpp"

namespace {

/// The rows of one side.
struct ItemLengths {
  oracle::Sizes of_items;

  std::int64_t rows() const {
    return std::accumulate(of_items.begin(), of_items.end(), std::int64_t{0});
  }
  oracle::Labels labels() const { return oracle::item_labels(of_items); }
};

using HeadGradients = std::array<LazyDense, 3>;

/// Of the operands of `forward`, a call of an attention op whose value is also `result`.
template <class Forward>
HeadGradients gradients_of_heads(const Forward& forward, const LazyDense& result,
                                 const LazyDense& gradient) {
  namespace detail = es::detail;
  namespace ir = detail::ir;
  const detail::Value node = detail::Access::lower(forward).value;
  const ir::Attend& how = *node->as<ir::Attend>();
  const auto values = detail::attention_gradients(
                          how, node->operands[0], node->operands[1], node->operands[2],
                          detail::Access::term(result).value, detail::Access::term(gradient).value)
                          .of_qkv;
  const auto heads = [&](const detail::Value& value, std::int64_t size) {
    const es::Shape shape{value->size / how.heads / size, how.heads, size};
    return LazyDense(detail::make_term({shape, nullptr, gradient.device(), value->dtype}, value));
  };
  return {heads(values[0], how.head_dim), heads(values[1], how.head_dim),
          heads(values[2], how.width)};
}

/// Gradients are float32, but their products take operands that are rounded to `dtype`.
Verdict heads_agree(const HeadGradients& got, const std::array<Array, 3>& want, es::DType dtype,
                    double slack = 1) {
  const double tolerance = dtype == es::float32 ? 4e-5 : dtype == es::float16 ? 8e-3 : 6e-2;
  Together all;
  for (int i = 0; i < 3; ++i) {
    const es::Shape& shape = got[i].shape();
    all.expect(std::string(1, "qkv"[i]), got[i], want[i].reshaped({shape[0], shape[1], shape[2]}),
               nearly(es::float32, slack * tolerance));
  }
  return all.agree();
}

/// Operands and a gradient, in rows of [heads, D].
struct HeadOperands {
  es::DType dtype;
  Twin<es::Tensor> q, k, v, gradient;

  /// `sizes` are the heads, the depth and the width.
  HeadOperands(std::int64_t queries, std::int64_t keys, oracle::Triple sizes,
               es::DType type = es::float32, Samples samples = Samples(67))
      : dtype(type),
        q(samples.dense({queries, sizes[0], sizes[1]}, dtype)),
        k(samples.dense({keys, sizes[0], sizes[1]}, dtype)),
        v(samples.dense({keys, sizes[0], sizes[2]}, dtype)),
        gradient(samples.dense({queries, sizes[0], sizes[2]}, dtype)) {}

  /// The result comes from the oracle, which saves a kernel for each form.
  template <class Forward>
  Verdict check(const Forward& forward, const oracle::Labels& queries, const oracle::Labels& keys,
                const es::AttentionOptions& options = {}, double slack = 1) const {
    const Array result =
        oracle::attention(q.plain, k.plain, v.plain, queries, keys, options.causal, options.scale);
    return heads_agree(gradients_of_heads(forward, upload(result, dtype), gradient.tensor),
                       oracle::attention_gradients(q.plain, k.plain, v.plain, gradient.plain,
                                                   queries, keys, options.causal, options.scale),
                       dtype, slack);
  }
};

/// The lengths straddle the tiles of both back ends, with fewer keys than queries and with more.
Verdict differentiates_items(oracle::Triple sizes, es::DType dtype,
                             const es::AttentionOptions& options,
                             const ItemLengths& queries = {{1, 0, 150, 5, 49}},
                             const ItemLengths& keys = {{70, 3, 131, 0, 64}}, double slack = 1) {
  const HeadOperands x(queries.rows(), keys.rows(), sizes, dtype);
  return x.check(es::attention(es::VarLenTensor(x.q.tensor, queries.of_items),
                               es::VarLenTensor(x.k.tensor, keys.of_items),
                               es::VarLenTensor(x.v.tensor, keys.of_items), options),
                 queries.labels(), keys.labels(), options, slack);
}

}  // namespace

TEST_CASE("the oracle's attention gradients agree with its finite differences") {
  const ItemLengths queries{{3, 2}}, keys{{2, 4}};
  const HeadOperands x(queries.rows(), keys.rows(), {2, 3, 2});
  const std::array<Array, 3> operands{x.q.plain, x.k.plain, x.v.plain};
  const auto want = oracle::attention_gradients(x.q.plain, x.k.plain, x.v.plain, x.gradient.plain,
                                                queries.labels(), keys.labels(), true);
  const auto loss = [&](int which, std::size_t at, double step) {
    std::array<Array, 3> moved = operands;
    moved[which].values[at] += step;
    const Array y =
        oracle::attention(moved[0], moved[1], moved[2], queries.labels(), keys.labels(), true);
    return std::inner_product(y.values.begin(), y.values.end(), x.gradient.plain.values.begin(),
                              0.);
  };
  for (int which = 0; which < 3; ++which) {
    for (std::size_t at = 0; at < want[which].values.size(); ++at) {
      const double slope = (loss(which, at, 1e-5) - loss(which, at, -1e-5)) / 2e-5;
      CHECK(std::abs(slope - want[which].values[at]) < 1e-7);
    }
  }
}

TEST_CASE("attention's gradients at odd head sizes and at the limits", "[attention]") {
  CHECK(
      differentiates_items({3, 1, 5}, es::float32, {.causal = true}, {{420, 0, 7}}, {{400, 2, 9}}));
  CHECK(differentiates_items({1, 256, 256}, es::float32, {}, {{35, 2}}, {{33, 0}}));
  CHECK(differentiates_items({2, 37, 200}, es::bfloat16, {}, {{70, 2}}, {{33, 1}}));
  CHECK(differentiates_items({1, 192, 128}, es::float16, {.causal = true}, {{70, 2}}, {{50, 1}}));
}

TEST_CASE("attention's gradients in bfloat16, with heads of even sizes", "[attention]") {
  CHECK(differentiates_items({2, 34, 18}, es::bfloat16, {.causal = true}, {{71, 2}}, {{67, 1}}));
}

TEST_CASE("causal attention's gradients in float16", "[attention][portable]") {
  CHECK(differentiates_items({2, 64, 24}, es::float16, {.causal = true}));
}

TEST_CASE("attention's gradients for any kind of operand", "[attention]") {
  SECTION("items, some of which have no queries or no keys") {
    CHECK(differentiates_items({2, 16, 16}, es::float32, {.scale = -.3f}));
  }
  SECTION("scores far beyond the range of exp") {
    CHECK(differentiates_items({2, 16, 16}, es::float32, {.scale = 30.f}, {{37, 150}}, {{90, 70}},
                               100));
  }
  SECTION("dense keys") {
    const ItemLengths queries{{400, 0, 21}}, keys{{67, 67, 67}};
    const HeadOperands x(queries.rows(), keys.rows(), {2, 16, 16});
    CHECK(x.check(
        es::attention(es::VarLenTensor(x.q.tensor, queries.of_items),
                      x.k.tensor.reshape({3, 67, 2, 16}), x.v.tensor.reshape({3, 67, 2, 16})),
        queries.labels(), keys.labels()));
  }
  SECTION("an item's bits do not depend on the others, even if those are NaN") {
    const HeadOperands x(187, 187, {2, 16, 16});
    const auto last_item = [&](const oracle::Sizes& lengths) {
      std::vector<std::int64_t> rows(ItemLengths{lengths}.rows());
      std::iota(rows.begin(), rows.end(), 187 - std::ssize(rows));
      const auto spoiled = [&](Array plain) {
        std::fill_n(plain.values.begin(), 37 * 2 * 16, NAN);
        return es::VarLenTensor(upload(plain.take(rows)), lengths);
      };
      const auto forward =
          es::attention(spoiled(x.q.plain), spoiled(x.k.plain), spoiled(x.v.plain));
      const HeadGradients lazy =
          gradients_of_heads(forward, es::eval(forward).feats(), spoiled(x.gradient.plain).feats());
      const auto [q, k, v] = es::eval(lazy[0], lazy[1], lazy[2]);
      std::vector<float> tails;
      for (const es::Tensor& each : {q, k, v}) {
        const std::vector<float> all = each.to_vector<float>();
        tails.insert(tails.end(), all.end() - 150 * 2 * 16, all.end());
      }
      return tails;
    };
    CHECK((last_item({37, 150}) == last_item({150})));
  }
}

// Each query's weights add up to 1, so the values' gradients add up to the result's. A first
// column that all keys share adds the same large number to each score.
TEST_CASE("attention's backward pass keeps all its weight at large scores", "[attention]") {
  const es::DType dtype = GENERATE(es::float32, es::bfloat16);
  const double size = GENERATE(2000, 60000);
  CAPTURE(dtype, size);
  Samples samples(70);
  const oracle::Sizes shape{1, 150, 1, 16};
  Array first = Array::zeros({16});
  first.values[0] = size;
  const auto large = [&] { return upload(where(first, first, samples.array(shape)), dtype); };
  const es::Tensor v = samples.dense(shape, dtype).tensor.requires_grad_();
  const auto seed = twin(samples.array(shape, 1, 2), dtype);
  const es::Tensor gradient = es::grad(es::attention(large(), large(), v), v, seed.tensor)[0];
  const auto totals = [](const Array& x) {
    return reduce(x, {1}, oracle::statistic(Reduction::sum));
  };
  CHECK(agrees(upload(totals(download(gradient))), totals(seed.plain),
               nearly(es::float32, dtype == es::float32 ? 2e-6 : 3e-3)));
}

TEST_CASE("attention's gradients where large scores tie", "[attention][portable]") {
  HeadOperands x(40, 70, {2, 16, 16});
  const Array tied = Samples(71).array({1, 2, 16}, 400, 600);
  x.q = twin(x.q.plain + tied);
  x.k = twin(Array::zeros({70, 2, 16}) + tied);
  const oracle::Labels queries = oracle::item_labels({40}), keys = oracle::item_labels({70});
  const auto want =
      oracle::attention_gradients(x.q.plain, x.k.plain, x.v.plain, x.gradient.plain, queries, keys);
  const auto item = [](const es::Tensor& rows) { return es::unsqueeze(rows, 0); };
  const auto y = es::attention(item(x.q.tensor), item(x.k.tensor.requires_grad_()),
                               item(x.v.tensor.requires_grad_()));
  const auto got = es::grad(y, {x.k.tensor, x.v.tensor}, item(x.gradient.tensor));
  for (int i = 0; i < 2; ++i) CHECK(agrees(got[i], want[i + 1].reshaped({70, 2, 16})));
}

TEST_CASE("window_attention's gradients", "[attention]") {
  Samples samples(68);
  const Cloud fine(samples.voxels({300, 0, 40}, 8, -3)), coarse(samples.voxels({20, 3, 9}, 5, -2));
  const es::AttentionOptions causal{.causal = true};
  const auto differentiates = [&](const Cloud& keys, int size, int of_keys) {
    const HeadOperands x(fine.rows(), keys.rows(), {2, 8, 8});
    return x.check(
        es::window_attention(es::SparseTensor(x.q.tensor, fine.set),
                             es::SparseTensor(x.k.tensor, keys.set),
                             es::SparseTensor(x.v.tensor, keys.set), {.size = size, .shift = 2},
                             {.size = of_keys, .shift = 2}, causal),
        oracle::window_labels(fine.voxels, {size, size, size}, {2, 2, 2}),
        oracle::window_labels(keys.voxels, {of_keys, of_keys, of_keys}, {2, 2, 2}), causal);
  };
  CHECK(differentiates(fine, 3, 3));
  CHECK(differentiates(fine, 16, 16));
  // Each set has windows that the other lacks.
  CHECK(differentiates(coarse, 4, 2));
}

TEST_CASE("views, norms and epilogues fuse into attention's gradients", "[attention]") {
  Samples samples(69);
  const Cloud cloud = samples.cloud({90, 20});
  const auto packed = samples.sparse(cloud, {3, 2, 16}, es::float16);
  const auto qkv = packed.tensor.unbind(1);
  const auto part = [&](std::int64_t which) {
    std::vector<std::int64_t> rows(110);
    for (std::int64_t row = 0; row < 110; ++row) rows[row] = 3 * row + which;
    return packed.plain.reshaped({330, 2, 16}).take(rows);
  };
  const Array q = oracle::layer_norm(part(0)), k = 0 - part(1), v = part(2);
  const oracle::Labels labels = oracle::window_labels(cloud.voxels, {4, 4, 4}, {});
  const Array gradient = oracle::attention(q, k, v, labels, labels) * 2;
  auto want = oracle::attention_gradients(q, k, v, gradient, labels, labels);

  // Neither the result nor its gradient, which is float32, has been evaluated.
  const LazySparse y = es::window_attention(es::layer_norm(qkv[0]), -qkv[1], qkv[2], 4);
  HeadGradients got = gradients_of_heads(y, y.feats(), y.feats().to(es::float32) * 2.f);
  for (int i = 0; i < 3; ++i) {
    got[i] = got[i] * 3.f;
    want[i] = want[i] * 3;
  }
  CHECK(heads_agree(got, want, es::float16, 2));
  CHECK(warm_launches(got[0], got[1], got[2]) == 3);
}
