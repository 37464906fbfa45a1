// Row counts and kinds are arguments, so most of these share the kernel for two heads of 16.
#include "oracle/attention.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/testing.hpp"

namespace {

using oracle::item_labels;
using oracle::Sizes;
using oracle::window_labels;
using std::int64_t;

Twin<es::VarLenTensor> ragged(Samples& samples, const Sizes& lengths, int64_t heads, int64_t size,
                              es::DType dtype = es::float32) {
  const int64_t rows = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  const auto x = samples.dense({rows, heads, size}, dtype);
  return {x.plain, {x.tensor, lengths}};
}

/// Tensor cores take the weights, and what a prologue gives, rounded to the operands' type.
Precision precision_of(es::DType dtype) {
  return nearly(dtype, dtype == es::float32 ? 2e-5 : dtype == es::float16 ? 4e-3 : 3e-2);
}

struct Form {
  int64_t heads, depth, width;
  es::DType dtype;
  bool causal;
};

/// The lengths straddle the tiles of both back ends, with fewer keys than queries and with more.
Verdict attends(const Form& form, const Sizes& queries = {1, 0, 150, 5, 49},
                const Sizes& keys = {70, 3, 131, 0, 64}) {
  Samples samples(60);
  const auto q = ragged(samples, queries, form.heads, form.depth, form.dtype);
  const auto k = ragged(samples, keys, form.heads, form.depth, form.dtype);
  const auto v = ragged(samples, keys, form.heads, form.width, form.dtype);
  return agrees(es::attention(q.tensor, k.tensor, v.tensor, {.causal = form.causal}),
                oracle::attention(q.plain, k.plain, v.plain, item_labels(queries),
                                  item_labels(keys), form.causal),
                precision_of(form.dtype));
}

/// Of rows that are [3, 2, 16].
Array part_of(const Array& packed, int64_t which) {
  std::vector<int64_t> rows(packed.shape[0]);
  for (int64_t row = 0; row < std::ssize(rows); ++row) rows[row] = 3 * row + which;
  return packed.reshaped({3 * packed.shape[0], 2, 16}).take(rows);
}

Array normed_and_turned(const Cloud& cloud, const Array& x) {
  const Array power = oracle::linear(x * x, Array::zeros({1, 16}) + 1. / 16) + 1e-6;
  return oracle::rope(cloud.voxels, x / oracle::map([](double y) { return std::sqrt(y); }, power));
}

int64_t cached_windows(const es::CoordinateSet& set) {
  return std::ranges::count(set.spatial_cache(), "windows", &es::CacheEntry::name);
}

}  // namespace

TEST_CASE("attention at odd head sizes and at the limits", "[attention]") {
  CHECK(attends({3, 1, 5, es::float32, true}, {420, 0, 7}, {400, 2, 9}));
  CHECK(attends({1, 256, 256, es::float32, false}, {35, 2}, {33, 0}));
  CHECK(attends({2, 37, 200, es::bfloat16, false}, {70, 2}, {33, 1}));
}

TEST_CASE("few queries with many keys, whose bits do not depend on other items",
          "[attention][portable]") {
  // The second, third and last of these have their keys divided among blocks on a GPU.
  CHECK(attends({2, 16, 40, es::float16, false}, {3, 1, 70, 0, 130, 128},
                {1500, 2048, 3300, 2100, 2050, 2200}));
  CHECK(attends({1, 8, 8, es::float32, false}, {5, 2}, {17500, 3}));

  Samples samples(61);
  const auto q = ragged(samples, {40, 9, 200}, 2, 16, es::float16);
  const auto k = ragged(samples, {700, 3100, 90}, 2, 16, es::float16);
  const es::VarLenTensor together = es::attention(q.tensor, k.tensor, k.tensor);
  for (const int item : {1, 2}) {
    const es::VarLenTensor queries = q.tensor[item], keys = k.tensor[item];
    CHECK(same_bits(es::attention(queries, keys, keys).feats(), together[item].feats()));
  }
}

TEST_CASE("attention in bfloat16, whose products a CPU may take in pairs",
          "[attention][portable]") {
  CHECK(attends({2, 34, 18, es::bfloat16, GENERATE(false, true)}));
}

TEST_CASE("causal attention in float16", "[attention][portable]") {
  CHECK(attends({2, 64, 24, es::float16, true}));
}

TEST_CASE("attention takes any kind of operand, and gives the queries'", "[attention]") {
  Samples samples(61);
  const Sizes lengths{400, 0, 21};
  const Cloud cloud = samples.cloud(lengths);
  const auto x = samples.sparse(cloud, {2, 16}), y = samples.sparse(cloud, {2, 16});
  const auto a = samples.dense({3, 67, 2, 16}), b = samples.dense({3, 67, 2, 16});
  const oracle::Labels sparse = item_labels(lengths), dense = item_labels({67, 67, 67});

  const es::SparseTensor cross = es::attention(x.tensor, a.tensor, b.tensor, {.scale = -.3f});
  CHECK(agrees(cross, oracle::attention(x.plain, a.plain, b.plain, sparse, dense, false, -.3)));
  const es::Tensor back = es::attention(a.tensor, x.tensor, y.tensor);
  CHECK(agrees(back, oracle::attention(a.plain, x.plain, y.plain, dense, sparse)));
  CHECK(work_of([&] { CHECK(attends({2, 16, 16, es::float32, false})); }).map_builds == 0);

  const es::Tensor nothing = samples.dense({3, 0, 2, 16}).tensor;
  CHECK(agrees(es::attention(x.tensor, nothing, nothing), Array::zeros(x.plain.shape), exactly()));
  CHECK(es::eval(es::attention(nothing, x.tensor, x.tensor)).shape() == es::Shape{3, 0, 2, 16});
}

TEST_CASE("attention of hard operands", "[attention]") {
  Samples samples(62);
  const Sizes lengths{37, 150};
  const auto q = ragged(samples, lengths, 2, 16), k = ragged(samples, lengths, 2, 16),
             v = ragged(samples, lengths, 2, 16);

  SECTION("scores far beyond the range of exp") {
    const oracle::Labels labels = item_labels(lengths);
    CHECK(agrees(es::attention(q.tensor, k.tensor, v.tensor, {.scale = 100.f}),
                 oracle::attention(q.plain, k.plain, v.plain, labels, labels, false, 100),
                 nearly(es::float32, 1e-3)));
  }
  SECTION("an item's bits do not depend on the others, even if those are NaN") {
    std::vector<int64_t> second(150);
    std::iota(second.begin(), second.end(), 37);
    const auto alone = [&](const Array& x) {
      return es::VarLenTensor(upload(x.take(second)), {150});
    };
    const auto spoiled = [&](Array x) {
      std::fill_n(x.values.begin(), 37 * 2 * 16, NAN);
      return es::VarLenTensor(upload(x), lengths);
    };
    const es::VarLenTensor want = es::attention(alone(q.plain), alone(k.plain), alone(v.plain));
    const es::VarLenTensor both = es::attention(q.tensor, spoiled(k.plain), spoiled(v.plain));
    const Array got = download(both.feats());
    CHECK(std::isnan(got.values.front()));
    CHECK(agrees(want, got.take(second), exactly()));
  }
}

TEST_CASE("window_attention", "[attention]") {
  Samples samples(63);
  const Cloud cloud(samples.voxels({300, 0, 40}, 8, -3));
  const auto q = samples.sparse(cloud, {2, 8}), k = samples.sparse(cloud, {2, 8}),
             v = samples.sparse(cloud, {2, 8});

  SECTION("small windows and large, shifted either way") {
    for (const oracle::Triple size : {oracle::Triple{1, 1, 1}, {2, 3, 4}, {16, 16, 4}}) {
      const oracle::Labels labels = window_labels(cloud.voxels, size, {5, 4, -1});
      CHECK(agrees(es::window_attention(q.tensor, k.tensor, v.tensor, {size[0], size[1], size[2]},
                                        {5, 4, -1}),
                   oracle::attention(q.plain, k.plain, v.plain, labels, labels)));
    }
  }
  SECTION("the partition is built once and kept with the set") {
    const auto run = [&] { es::eval(es::window_attention(q.tensor, k.tensor, v.tensor, 4, 2)); };
    CHECK(work_of(run).map_builds == 1);
    const es::Stats again = work_of(run);
    CHECK(again.map_builds == 0);
    CHECK(again.launches == 1);
    CHECK(cached_windows(cloud.set) == 1);
  }
  SECTION("between two sets, where either may lack a window") {
    const Cloud coarse(samples.voxels({20, 3, 9}, 5, -2));
    const auto keys = samples.sparse(coarse, {2, 8}), values = samples.sparse(coarse, {2, 8});
    CHECK(agrees(es::window_attention(q.tensor, keys.tensor, values.tensor, {.size = 4, .shift = 2},
                                      {.size = 2, .shift = 1}),
                 oracle::attention(q.plain, keys.plain, values.plain,
                                   window_labels(cloud.voxels, {4, 4, 4}, {2, 2, 2}),
                                   window_labels(coarse.voxels, {2, 2, 2}, {1, 1, 1}))));
  }
}

TEST_CASE("views, norms, rope and an epilogue fuse into attention", "[attention]") {
  Samples samples(64);
  const Sizes lengths{90, 20};
  const Cloud cloud = samples.cloud(lengths);
  const auto packed = samples.sparse(cloud, {3, 2, 16}, es::float16);
  const auto residual = samples.sparse(cloud, {32}, es::float16);
  const auto qkv = packed.tensor.unbind(1);
  const auto y = residual.tensor +
                 es::attention(es::rope(es::layer_norm(qkv[0])), -qkv[1], qkv[2]).reshape(-1);
  const Array attended =
      oracle::attention(oracle::rope(cloud.voxels, oracle::layer_norm(part_of(packed.plain, 0))),
                        0 - part_of(packed.plain, 1), part_of(packed.plain, 2),
                        item_labels(lengths), item_labels(lengths));
  CHECK(agrees(y, residual.plain + attended.reshaped({110, 32}), precision_of(es::float16)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("attention after a packed product", "[attention]") {
  Samples samples(65);
  const Cloud cloud = samples.cloud({90});
  const auto x = samples.sparse(cloud, {32}, es::float16);
  const auto weight = samples.weight({96, 32}, es::float16);
  const auto qkv = es::linear(x.tensor, weight.tensor).reshape({3, 2, 16}).unbind(1);
  const auto q = es::rope(es::rms_norm(qkv[0])), k = es::rope(es::rms_norm(qkv[1]));

  SECTION("the product is stored once, and its heads are normed as they are read") {
    const auto y = es::window_attention(q, k, qkv[2], 4);
    const std::string text = es::explain(y);
    CHECK(mentions(text, {"2 kernels", "writes float16[90, 96]"}));
    CHECK(text.find("writes float16[90, 32]") == std::string::npos);

    const Array packed = oracle::linear(x.plain, weight.plain);
    const oracle::Labels labels = window_labels(cloud.voxels, {4, 4, 4}, {});
    CHECK(agrees(y,
                 oracle::attention(normed_and_turned(cloud, part_of(packed, 0)),
                                   normed_and_turned(cloud, part_of(packed, 1)), part_of(packed, 2),
                                   labels, labels),
                 precision_of(es::float16)));
  }
  SECTION("costly keys") {
    es::Lazy<es::SparseTensor> costly = k;
    for (int i = 0; i < 8; ++i) costly = es::tanh(costly);
    CHECK(
        mentions(es::explain(es::attention(q, costly, qkv[2])), {"3 kernels", "cheaper_to_store"}));
  }
}

TEST_CASE("attention refuses operands that do not fit", "[attention]") {
  Samples samples(66);
  const auto rows = [&](const Sizes& lengths, int64_t heads, int64_t size) {
    return ragged(samples, lengths, heads, size).tensor;
  };
  const es::VarLenTensor x = rows({3, 2}, 2, 8), wide = rows({3, 2}, 2, 257);
  const es::Tensor dense = samples.dense({2, 4, 2, 8}).tensor;
  const es::SparseTensor sparse = samples.sparse(samples.cloud({4}), {2, 8}).tensor;

  CHECK_REFUSED(es::attention(x.reshape(16), x, x), "attention", "row of q", "[heads, D]", "[16]");
  CHECK_REFUSED(es::attention(x, x.feats(), x), "dense k", "[items, length, heads, D]");
  CHECK_REFUSED(es::attention(x, x, x.to(es::int32)), "v must be floating-point");
  CHECK_REFUSED(es::attention(x, x, wide), "head size of v", "256", "257");
  CHECK_REFUSED(es::attention(x, rows({3, 2}, 2, 4), x), "head size 8", "k has 4");
  CHECK_REFUSED(es::attention(x, rows({3, 2}, 1, 8), x), "2 heads", "k has 1");
  CHECK_REFUSED(es::attention(x, sparse, sparse), "2 items", "k has 1");
  CHECK_REFUSED(es::attention(x, x, rows({2, 3}, 2, 8)), "attention", "same lengths");
  CHECK_REFUSED(es::attention(x, dense, x), "k and v must have the same rows");
  CHECK_REFUSED(es::attention(x, x, x, {.scale = INFINITY}), "scale must be finite");
  CHECK_REFUSED(es::window_attention(sparse, sparse, sparse, {4, 0, 4}), "window_attention",
                "size must be positive");
  CHECK_REFUSED(es::window_attention(sparse, sparse, sparse, 4, 1 << 19), "shift", "limit");
}
