// Reductions over axes and items, and the norms that are made of them.
#include <cmath>

#include "support/testing.hpp"

namespace {

using oracle::statistic;

constexpr std::array kReductions{Reduction::sum, Reduction::mean, Reduction::prod, Reduction::max,
                                 Reduction::min};

std::string name_of(Reduction op) { return "reduction " + std::to_string(static_cast<int>(op)); }

/// The usual batches, and one whose items are too long for one block or chunk.
Scene any_scene(Samples& samples, const oracle::Sizes& row) {
  const auto index = GENERATE(range<std::size_t>(0, batches().size() + 1));
  const oracle::Sizes lengths =
      index < batches().size() ? batches()[index] : oracle::Sizes{5000, 1, 0, 2100};
  UNSCOPED_INFO("batch " << index);
  return {samples, lengths, {.row = row, .box = {30, 30, 30}}};
}

}  // namespace

TEST_CASE("reductions over the axes of a dense tensor", "[reduce]") {
  const std::int64_t n = GENERATE(7, 0);
  Samples samples(240);
  const auto x = samples.dense({n, 3, 19});
  const auto plain = [&](Reduction op, const oracle::Indices& axes) {
    return reduce(x.plain, axes, statistic(op));
  };
  Together all;
  for (const Reduction op : kReductions) {
    all.expect(name_of(op), x.tensor.reduce(op, -1), plain(op, {2}));
  }
  all.expect("sum", es::sum(x.tensor, 1, true), plain(Reduction::sum, {1}).reshaped({n, 1, 19}));
  all.expect("mean", es::mean(x.tensor, {2, 0}), plain(Reduction::mean, {0, 2}));
  all.expect("prod", es::prod(x.tensor, 2), plain(Reduction::prod, {2}));
  all.expect("max", es::max(x.tensor, {1, 2}), plain(Reduction::max, {1, 2}));
  all.expect("min", es::min(x.tensor, 0), plain(Reduction::min, {0}));
  all.expect("var", es::var(x.tensor, -1, false, 1), reduce(x.plain, {2}, oracle::variance(1)));
  CHECK(all.agree());
}

TEST_CASE("each item is pooled", "[reduce]") {
  Samples samples(241);
  const Scene x = any_scene(samples, {19});
  // Values near 1 keep a long product in range.
  const LazySparse h = 1 + x.tensor / 64;
  const auto items = oracle::items_of(x.plain.lengths());
  Together all;
  for (const Reduction op : kReductions) {
    all.expect(name_of(op), es::global_pool(h, op),
               reduce_groups(1 + x.feats() / 64, items, statistic(op)),
               nearly(es::float32, op == Reduction::prod ? 1e-4 : 1e-5));
  }
  CHECK(all.agree());
}

TEST_CASE("reductions over all rows, over each item, and over everything", "[reduce]") {
  Samples samples(242);
  const Scene x = any_scene(samples, {6});
  const auto items = oracle::items_of(x.plain.lengths());
  Together all;
  all.expect("rows", x.tensor.max(0), reduce(x.feats(), {0}, statistic(Reduction::max)));
  all.expect("rows, kept", x.varlen().min(0, true),
             reduce(x.feats(), {0}, statistic(Reduction::min)).reshaped({1, 6}));
  all.expect("items", x.tensor.mean(1),
             reduce_groups(x.feats(), items, statistic(Reduction::mean), {1}));
  all.expect("items, std", x.tensor.std(-1, true),
             map(oracle::sqrt, reduce_groups(x.feats(), items, oracle::variance(), {1}))
                 .reshaped({x.plain.items, 1}));
  CHECK(all.agree());
  const double squares = statistic(Reduction::sum)((x.feats() * x.feats()).values);
  CHECK(std::abs(es::square(x.tensor).sum().item() - squares) <= 1e-5 * squares);
}

// On a GPU a block's thread groups share these rows, and each takes several of a run.
TEST_CASE("reductions down many rows", "[reduce][portable]") {
  Samples samples(249);
  const auto x = samples.dense({4500, 24});
  Together all;
  all.expect("max", x.tensor.max(0), reduce(x.plain, {0}, statistic(Reduction::max)));
  all.expect("mean", x.tensor.mean(0), reduce(x.plain, {0}, statistic(Reduction::mean)));
  CHECK(all.agree());
}

TEST_CASE("reductions of integers and of halves do not overflow", "[reduce]") {
  Samples samples(243);
  const auto whole = twin(samples.array({40, 6}, 1e9, 2e9), es::int32);
  const auto half = twin(samples.array({3000, 32}, 100, 200), es::float16);
  const auto rows = [](const Array& x, Reduction op) { return reduce(x, {0}, statistic(op)); };
  Together all;
  all.expect("sum", whole.tensor.sum(0), rows(whole.plain, Reduction::sum), exactly(es::int64));
  all.expect("max", whole.tensor.max(0), rows(whole.plain, Reduction::max), exactly(es::int32));
  all.expect("mean", whole.tensor.mean(0), rows(whole.plain, Reduction::mean));
  all.expect("count", (whole.tensor > 1500000000).sum(0), rows(whole.plain > 1.5e9, Reduction::sum),
             exactly(es::int64));
  all.expect("halves", half.tensor.mean(0), rows(half.plain, Reduction::mean), nearly(es::float16));
  CHECK(all.agree());
}

TEST_CASE("a large mean does not swamp a deviation", "[reduce]") {
  Samples samples(244);
  const Scene noise(samples, {4000, 0, 50}, {.box = {20, 20, 20}});
  const Scene x(noise.plain.with(oracle::rounded(noise.feats() * 0.866 + 1e4, es::float32)));
  const oracle::Sizes lengths = x.plain.lengths();
  const Array spread = reduce_groups(x.feats(), oracle::items_of(lengths), oracle::variance(), {1});
  // The mean itself is rounded by about 1e4 * 2^-24. A variance of E[x²] - E[x]² is off by 10.
  CHECK(agrees(x.tensor.std(1), map(oracle::sqrt, spread), {.absolute = 1e-4}));
  CHECK(agrees(es::group_norm(x.tensor, 2), group_norm(x.feats(), lengths, 2), {.absolute = 4e-3}));
}

TEST_CASE("the largest and the smallest, with ties, infinities and NaNs", "[reduce][portable]") {
  Samples samples(245);
  const Scene whole(samples, GENERATE(from_range(batches())), {.row = {19}, .dtype = es::int32});
  const auto spoil = [](double v) -> double {
    return v == 7 ? NAN : v < -30 ? -INFINITY : std::floor(v / 40) - 3;
  };
  const Scene x(whole.plain.with(map(spoil, whole.feats())));
  const auto places = [&](Reduction op) { return reduce(x.feats(), {1}, oracle::place_of(op)); };
  Together all;
  all.expect("argmax", es::argmax(x.tensor), x.plain.with(places(Reduction::max)),
             exactly(es::int64));
  all.expect("argmin", es::argmin(x.tensor.feats(), 1, true),
             places(Reduction::min).reshaped({x.plain.rows(), 1}), exactly(es::int64));
  all.expect("max", x.tensor.feats().max(1), reduce(x.feats(), {1}, statistic(Reduction::max)));
  CHECK(all.agree());
}

TEST_CASE("softmax and rms_norm of rows", "[reduce]") {
  Samples samples(246);
  const Scene x(samples, GENERATE(from_range(batches())), {.row = {3, 19}});
  const auto gain = samples.dense({19});
  Together all;
  all.expect("large logits", es::softmax(x.tensor + 100),
             x.plain.with(softmax(oracle::rounded(x.feats() + 100, es::float32), 2)));
  all.expect("an inner axis", es::softmax(x.tensor, 1), x.plain.with(softmax(x.feats(), 1)));
  all.expect("log_softmax", es::log_softmax(x.tensor * 64),
             map([](double p) { return std::log(p); }, softmax(x.feats() * 64, 2)));
  all.expect("rms_norm", es::rms_norm(x.tensor, gain.tensor),
             x.plain.with(rms_norm(x.feats()) * gain.plain));
  all.expect("with an epsilon", es::rms_norm(x.varlen(), 0.5f), rms_norm(x.feats(), 0.5));
  CHECK(all.agree());
}

TEST_CASE("softmax and argmax down the rows of a dense tensor", "[reduce]") {
  const auto x = Samples(247).dense({2100, 6});
  Together all;
  all.expect("softmax", es::softmax(x.tensor, 0), softmax(x.plain, 0));
  all.expect("argmax", es::argmax(x.tensor, 0),
             reduce(x.plain, {0}, oracle::place_of(Reduction::max)), exactly(es::int64));
  CHECK(all.agree());
}

TEST_CASE("group_norm", "[reduce]") {
  Samples samples(248);
  const Scene x = any_scene(samples, {6});
  const oracle::Sizes lengths = x.plain.lengths();
  CHECK(
      agrees(es::group_norm(x.varlen(), 2, {}, {}, 0.5f), group_norm(x.feats(), lengths, 2, 0.5)));

  const std::int64_t items = x.plain.items;
  const auto volume = samples.dense({items, 2, 5, 6});
  CHECK(agrees(es::group_norm(volume.tensor, 2),
               group_norm(volume.plain.reshaped({items * 10, 6}), oracle::Sizes(items, 10), 2)
                   .reshaped(volume.plain.shape)));
}

TEST_CASE("group_norm of halves, with all that surrounds it, is three kernels", "[reduce]") {
  Samples samples(249);
  const Scene x(samples, {70, 0, 33}, {.row = {32}, .dtype = es::float16});
  const auto gain = samples.dense({32}, es::float16), bias = samples.dense({32}, es::float16);
  const LazySparse y = es::silu(es::group_norm(es::relu(x.tensor), 8, gain.tensor, bias.tensor));
  const Array normal = group_norm(map(oracle::relu, x.feats()), x.plain.lengths(), 8);
  CHECK(agrees(y, map(oracle::silu, normal * gain.plain + bias.plain), nearly(es::float16)));
  CHECK(warm_launches(y) <= 3);
}
