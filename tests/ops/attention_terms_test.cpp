// Attention with a mask, a bias and dropout.
#include <cfloat>
#include <cmath>

#include "oracle/attention.hpp"
#include "oracle/axes.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

Array as_bias(const Array& mask) { return oracle::where(mask, 0, -INFINITY); }

}  // namespace

TEST_CASE("dense attention takes a mask and a bias", "[attention][portable]") {
  // One query sees nothing.
  Array mask = Samples(2).array({20, 70}) > -0.5;
  std::fill_n(mask.values.begin(), 70, 0);
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto q = samples.dense({2, 20, 3, 16}), k = samples.dense({2, 70, 3, 16}),
               v = samples.dense({2, 70, 3, 8}), bias = samples.dense({3, 20, 70});
    const Array one = permute(bias.plain + as_bias(mask), {1, 2, 0}),
                wide = oracle::cat({one, one}, 1);
    return {{es::attention(q.tensor, k.tensor, v.tensor,
                           {.mask = upload(mask, es::boolean), .bias = bias.tensor}),
             biased_attention(q.plain, k.plain, v.plain, oracle::item_labels({20, 20}),
                              oracle::item_labels({70, 70}), oracle::cat({wide, wide}, 0))}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("a bias of the rows' positions is fused", "[attention]") {
  const Cloud cloud = Samples(3).cloud({150, 0, 9});
  const oracle::Labels windows = oracle::window_labels(cloud.voxels, {4, 4, 4}, {1, 1, 1});
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.sparse(cloud, {2, 16});
    const auto place = samples.dense({159}), slopes = samples.dense({2});
    const auto apart = place.tensor.reshape({159, 1, 1}) - place.tensor.reshape({1, 159, 1});
    const Array plain = place.plain.reshaped({159, 1, 1}) - place.plain.reshaped({1, 159, 1});
    const auto y = es::window_attention(x.tensor, x.tensor, x.tensor, 4, 1,
                                        {.bias = es::square(apart) * slopes.tensor * 0.25});
    return {{y, biased_attention(x.plain, x.plain, x.plain, windows, windows,
                                 plain * plain * slopes.plain * 0.25)}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));

  // All pairs of these rows would take 160 GB.
  constexpr std::int64_t kRows = 200'000;
  const es::Device device = es::default_device();
  const auto row = es::arange(kRows, device).float32();
  const auto v = es::regroup(row.reshape({kRows, 1, 1}) + es::zeros({16}, device),
                             std::vector<std::int64_t>(kRows / 100, 100));
  const auto y = es::attention(v * 0, v * 0, v, {.mask = row.reshape({kRows, 1}) == row});
  if (device.is_cpu()) {
    CHECK(same_bits(y.feats(), v.feats()));
  } else {
    CHECK(!mentions(es::explain(y), {"40000000000"}));
  }
}

TEST_CASE("a bias is differentiated only where rows attend", "[attention]") {
  const oracle::Sizes lengths{7, 0, 9, 1, 8, 6, 9, 5, 8, 7};
  const oracle::Labels items = oracle::item_labels(lengths);
  Array later = Array::zeros({60, 60, 1});
  for (int pair = 0; pair < 3600; ++pair)
    later.values[pair] = pair % 60 > pair / 60 ? -INFINITY : 0;
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({60, 2, 16}), points = samples.dense({60, 3}),
               slopes = samples.dense({2});
    const auto rows = es::regroup(x.tensor, lengths);
    const auto far =
        es::sum(es::square(points.tensor.reshape({60, 1, 3}) - points.tensor), -1, true);
    const Array apart = points.plain.reshaped({60, 1, 3}) - points.plain,
                plain = reduce(apart * apart, {2}, oracle::statistic(Reduction::sum))
                            .reshaped({60, 60, 1});
    const auto plainly = [&](const Array& bias) {
      return biased_attention(x.plain, x.plain, x.plain, items, items, bias);
    };
    return {{es::attention(rows, rows, rows, {.bias = far * slopes.tensor * 0.1}),
             plainly(plain * slopes.plain * 0.1)},
            {es::attention(rows, rows, rows, {.causal = true, .bias = es::tanh(far)}),
             plainly(map(oracle::tanh, plain) + later)}};
  };
  CHECK(gradients_agree(program));
}

TEST_CASE("a learned bias costs nothing for pairs that do not attend", "[attention][host]") {
  // In each item of two rows, the values are 0 and 1 and the bias between them is the slope.
  constexpr std::int64_t kRows = 400'000;
  const es::Tensor row = es::arange(kRows).float32(),
                   slope = es::eval(es::zeros({})).requires_grad_();
  const auto v = es::regroup((row % 2).reshape({kRows, 1, 1}), oracle::Sizes(kRows / 2, 2));
  const auto bias = slope * (row - row.reshape({kRows, 1}));
  es::backward(es::sum(es::attention(v * 0, v * 0, v, {.bias = bias, .dropout = 1e-9f})));
  CHECK(agrees(slope.grad(), kRows / 4., nearly(es::float32, 1e-4)));
}

TEST_CASE("attention drops the same weights in both passes", "[attention]") {
  const oracle::Sizes lengths{30, 10};
  const oracle::Labels items = oracle::item_labels(lengths);
  const auto dropped = [&](const es::Tensor& q, const es::Tensor& k, const es::Tensor& v) {
    es::Generator generator(7);
    return es::attention(es::regroup(q, lengths), es::regroup(k, lengths), es::regroup(v, lengths),
                         {.dropout = 0.25f, .generator = &generator});
  };
  // With equal scores and one-hot values, the result shows which weights were kept.
  const es::Tensor zeros = upload(Array::zeros({40, 2, 16}));
  Array one_hot = Array::zeros({40, 1, 40});
  for (std::size_t row = 0; row < 40; ++row) one_hot.values[41 * row] = 1;
  const Array kept =
      permute(download(dropped(zeros, zeros, upload(one_hot + Array::zeros({2, 1}))).feats()) > 0.,
              {0, 2, 1});
  CHECK(std::abs(double(oracle::nonzero(kept).size()) - 1500) < 80);

  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto q = samples.dense({40, 2, 16}), k = samples.dense({40, 2, 16}),
               v = samples.dense({40, 2, 16});
    return {{dropped(q.tensor, k.tensor, v.tensor),
             biased_attention(q.plain, k.plain, v.plain, items, items, 0, kept / 0.75)}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("attention in a half type takes a mask", "[attention]") {
  Samples samples(5);
  const auto x = samples.dense({1, 90, 1, 64}, es::float16);
  const Array mask = samples.array({90, 90}) > 0.;
  const oracle::Labels all = oracle::item_labels({90});
  CHECK(agrees(
      es::attention(x.tensor, x.tensor, x.tensor, {.mask = upload(mask, es::boolean)}),
      biased_attention(x.plain, x.plain, x.plain, all, all, as_bias(mask).reshaped({90, 90, 1})),
      nearly(es::float16, 2e-3)));
  // The lowest float hides nothing if every key has it.
  const es::Tensor lowest = upload(Array::vector({-FLT_MAX}));
  CHECK(agrees(es::attention(x.tensor, x.tensor, x.tensor, {.bias = lowest}),
               oracle::attention(x.plain * 0., x.plain, x.plain, all, all),
               nearly(es::float16, 2e-3)));
  const auto attend = [&](const es::AttentionOptions& options) {
    return es::attention(x.tensor, x.tensor, x.tensor, options);
  };
  CHECK_REFUSED(attend({.mask = upload(mask)}), "mask", "boolean");
  CHECK_REFUSED(attend({.bias = x.tensor}), "bias", "[1, 1, 90, 90]");
  CHECK_REFUSED(attend({.dropout = 2}), "2");
}
