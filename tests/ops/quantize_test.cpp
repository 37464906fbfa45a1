// Quantised tensors. Scales in products are powers of two, so that exact sums give exact results.
#include <cmath>

#include "oracle/compression.hpp"
#include "support/testing.hpp"

namespace {

es::DType storage_for(es::QDType dtype) { return dtype == es::qint8 ? es::int8 : es::uint8; }

Array any_integers(Samples& samples, const oracle::Sizes& shape, es::QDType dtype) {
  const double least = dtype == es::qint8 ? -128 : 0;
  return map([](double x) { return std::floor(x); }, samples.array(shape, least, least + 256));
}

Twin<es::QuantizedTensor> per_tensor(const Array& integers, int zero, es::QDType dtype) {
  return {(integers - zero) / 64, {upload(integers, storage_for(dtype)), {1. / 64, zero, dtype}}};
}

Twin<es::QuantizedSparseTensor> quantized_rows(Samples& samples, const es::CoordinateSet& set,
                                               std::int64_t width, int zero, es::QDType dtype) {
  const auto [plain, feats] =
      per_tensor(any_integers(samples, {set.rows(), width}, dtype), zero, dtype);
  return {plain, {es::SparseTensor(feats.int_repr(), set), feats.qparams()}};
}

/// With a scale for each output, and with zero points of their own if it is `affine`.
Twin<es::QuantizedTensor> quantized_weight(Samples& samples, const oracle::Sizes& shape,
                                           es::QDType dtype = es::qint8, bool affine = false) {
  oracle::Sizes column(shape.size(), 1);
  column[0] = shape[0];
  const Array scales =
      map([](double x) { return std::exp2(std::floor(x)); }, samples.array({shape[0]}, -13, -9));
  const Array zeros = any_integers(samples, {shape[0]}, dtype) * (affine ? 1 : 0);
  const Array integers = any_integers(samples, shape, dtype);
  return {
      (integers - zeros.reshaped(column)) * scales.reshaped(column),
      {upload(integers, storage_for(dtype)), {upload(scales), upload(zeros, es::int64), 0, dtype}}};
}

}  // namespace

TEST_CASE("quantising rounds to even and saturates, and fuses", "[elementwise][portable]") {
  Samples samples(700);
  Array values = samples.array({3, 5, 6}, -40, 40);
  std::ranges::copy(with_both_signs({{0, 0.125, 0.375, 0.625, 31.75, 32, 1e30, INFINITY}}).values,
                    values.values.begin());
  const auto x = twin(values);
  Together all;
  for (const es::QDType dtype : {es::qint8, es::quint8}) {
    const double least = dtype == es::qint8 ? -128 : 0;
    const auto q = es::quantize_per_tensor(x.tensor, 0.25, 11, dtype);
    const Array integers = oracle::quantize(x.plain, 0.25, 11, least);
    all.expect("integers", q.int_repr(), integers, exactly(storage_for(dtype)));
    all.expect("reals", q + 1, (integers - 11) * 0.25 + 1, exactly());
    all.expect("stored", es::dequantize(per_tensor(integers, 3, dtype).tensor),
               (integers - 3) / 64);
  }
  for (const int axis : {0, 1, -1}) {
    const std::int64_t channels = x.tensor.shape()[axis];
    oracle::Sizes along(3, 1);
    along[(axis + 3) % 3] = channels;
    const auto scales = twin(samples.array({channels}, 0.1, 0.4));
    const auto zeros = twin(samples.array({channels}, -30, 30), es::int64);
    const auto q = es::quantize_per_channel(x.tensor, scales.tensor, zeros.tensor, axis, es::qint8);
    const Array scale = scales.plain.reshaped(along), zero = zeros.plain.reshaped(along);
    all.expect("per channel", q, (oracle::quantize(x.plain, scale, zero, -128) - zero) * scale,
               nearly());
  }
  CHECK(all.agree());
}

TEST_CASE("an observer finds the scales that PyTorch's does") {
  const es::Tensor x = upload(Array({2, 3}, {-1, 0.5, 0, 4.1, 2, 0}));
  es::MinMaxObserver observer;
  const es::QParams first = observer.observe(x).observe(es::zeros({0, 3})).calculate_qparams();
  CHECK(first.scales()[0] == Approx(0.02));
  CHECK(first.zero_points() == std::vector<std::int64_t>{50});
  CHECK(!first.axis());
  const es::Tensor lower = upload(Array({2, 3}, {-6.1, 0, 0, 1, 1, 1}));
  CHECK(observer.observe(lower).calculate_qparams().scales()[0] == Approx(0.04));

  const auto middle = es::quantize(x, es::quint8, es::QScheme::per_tensor_symmetric).qparams();
  CHECK(middle.scales()[0] == Approx(4.1 / 127.5));
  CHECK(middle.zero_points()[0] == 128);

  const auto each = es::quantize(x, es::qint8, es::QScheme::per_channel_affine, 1).qparams();
  CHECK(each.scales()[1] == Approx(2. / 255));
  CHECK(each.scales()[2] == 0x1p-23f);
  CHECK(each.zero_points() == std::vector<std::int64_t>{-78, -128, -128});
  CHECK_REFUSED(observer.observe(upload(Array({2, 3}, {0, NAN, 0, 0, 0, 0}))), "finite");
  CHECK_REFUSED(es::MinMaxObserver().calculate_qparams(), "observed nothing");
}

TEST_CASE("an int8 convolution is exact where neighbours are absent", "[conv][portable]") {
  // The second has rows that are not whole words, and more taps than a GPU lists at once.
  const auto [dtype, zero, in, out, side] = GENERATE(table<es::QDType, int, int, int, int>(
      {{es::quint8, 255, 64, 40, 3}, {es::qint8, -37, 7, 9, 5}}));
  CAPTURE(in);
  Samples samples(701);
  const auto weight = quantized_weight(samples, {out, side, 3, 3, in});
  for (const oracle::Sizes& lengths : {oracle::Sizes{260, 0, 40}, {3}, {0}}) {
    const Cloud cloud = samples.cloud(lengths);
    const auto x = quantized_rows(samples, cloud.set, in, zero, dtype);
    const auto y = es::subm_conv(x.tensor, weight.tensor);
    CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain), exactly()));
    CHECK(warm_launches(y) == (cloud.rows() > 0));
  }
}

TEST_CASE("int8 sums are exact beyond float32's digits", "[linear][portable]") {
  Samples samples(702);
  // Every product is near the greatest, which saturates `vpmaddubsw`. The halves nearly cancel.
  Array w = any_integers(samples, {20, 4096}, es::qint8);
  for (std::size_t i = 0; i < w.values.size(); ++i) {
    w.values[i] = (i % 4096 < 2048 ? 124 : -128) + std::fmod(w.values[i] + 128, 4);
  }
  const auto weight = per_tensor(w, 0, es::qint8);
  const auto x = per_tensor(rounded(samples.array({5, 4096}, 250, 256), es::uint8), 1, es::quint8);
  CHECK(agrees(es::linear(x.tensor, weight.tensor), oracle::linear(x.plain, weight.plain),
               exactly()));
}

TEST_CASE("a linear quantises its input and its result in one kernel", "[linear][portable]") {
  Samples samples(703);
  const auto x = samples.dense({150, 50});
  const auto weight = quantized_weight(samples, {70, 50});
  const auto bias = twin(any_integers(samples, {70}, es::qint8) / 256);
  const auto sums = es::linear(es::quantize_per_tensor(x.tensor, 1. / 64, -9, es::qint8),
                               weight.tensor, bias.tensor);
  const auto y = es::quantize_per_tensor(es::relu(sums), 1. / 32, 4, es::quint8);

  const Array input = (oracle::quantize(x.plain, 1. / 64, -9, -128) + 9) / 64;
  const Array reals = oracle::linear(input, weight.plain) + bias.plain;
  const es::QuantizedTensor stored = y;
  CHECK(agrees(stored.int_repr(), oracle::quantize(where(reals > 0, reals, 0), 1. / 32, 4, 0),
               exactly(es::uint8)));
  CHECK(warm_launches(y.int_repr()) == 1);
}

TEST_CASE("int8 products take groups, and weights with zero points") {
  Samples samples(704);
  const Cloud cloud = samples.cloud({90, 30});
  const auto x = quantized_rows(samples, cloud.set, 64, 0, es::quint8);
  for (const std::int64_t each : {16, 1}) {
    CAPTURE(each);
    const auto weight = quantized_weight(samples, {64, 3, 1, 3, each}, es::quint8, true);
    const auto y = es::subm_conv(x.tensor, weight.tensor);
    CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain),
                 each > 1 ? exactly() : nearly()));
    if (each > 1) CHECK(warm_launches(y) == 2);
  }
  // An int8 layer may lead into a float one, and follow it.
  const auto first = per_tensor(any_integers(samples, {16, 64}, es::qint8), -5, es::qint8);
  const auto between = twin(any_integers(samples, {16, 16}, es::qint8) > 100);
  const auto last = quantized_weight(samples, {8, 16});
  const auto hidden = es::linear(es::linear(x.tensor, first.tensor), between.tensor);
  const Array reals = oracle::linear(oracle::linear(x.plain, first.plain), between.plain);
  CHECK(agrees(es::linear(es::quantize_per_tensor(hidden, 1, 0, es::qint8), last.tensor),
               oracle::linear(oracle::quantize(reals, 1, 0, -128), last.plain), exactly()));
}

TEST_CASE("a wide int8 linear, with a norm in front and a weight that is not stored") {
  Samples samples(706);
  const auto x = samples.dense({37, 96});
  const auto weight = quantized_weight(samples, {300, 96});
  const es::Tensor reals = weight.tensor.cpu().to(es::default_device());
  const auto input = es::quantize_per_tensor(es::layer_norm(x.tensor), 1. / 64, 120, es::quint8);
  CHECK(agrees(es::linear(input, es::quantize(reals, weight.tensor.qparams())),
               oracle::linear(download(input), weight.plain), exactly()));
}

TEST_CASE("int8 convolutions that change the voxels") {
  Samples samples(705);
  const Scene scene(samples, {60, 0, 25});
  const oracle::Window window{{2, 2, 2}, {2, 2, 2}};
  const oracle::Step step = strided(scene.plain, window);
  const auto weight = quantized_weight(samples, {16, 2, 2, 2, 16});
  const auto x = quantized_rows(samples, scene.tensor.coordinate_set(), 16, 77, es::quint8);
  const es::SparseTensor down = es::conv(x.tensor, weight.tensor, {}, 2);
  const auto coarse = quantized_rows(samples, down.coordinate_set(), 16, 200, es::quint8);

  Together all;
  all.expect("conv", down, convolve_down(step, x.plain, weight.plain), exactly());
  all.expect("inverse_conv", es::inverse_conv(coarse.tensor, weight.tensor),
             convolve_up(step, coarse.plain, weight.plain), exactly());
  all.expect("conv_transpose", es::conv_transpose(x.tensor, weight.tensor, {}, 2),
             convolve_up(transposed(scene.plain, window), x.plain, weight.plain), exactly());
  CHECK(all.agree());
}

TEST_CASE("a product whose sums could overflow int32 is left to float32") {
  constexpr std::int64_t kWidth = 70'000;
  const auto x = per_tensor(Array::zeros({1, kWidth}) + 255, 0, es::quint8);
  const auto weight = per_tensor(Array::zeros({2, kWidth}) - 128, 0, es::qint8);
  CHECK(agrees(es::linear(x.tensor, weight.tensor), oracle::linear(x.plain, weight.plain),
               nearly(es::float32, 1e-2)));
}

TEST_CASE("bad scales and zero points are refused") {
  const es::Tensor x = upload(Array::zeros({2, 3})),
                   integers = upload(Array::zeros({3}), es::int32);
  for (const double scale : {0.0, -1.0, 1e-60, 1.0 * NAN, 1.0 * INFINITY}) {
    CHECK_REFUSED(es::quantize_per_tensor(x, scale, 0, es::qint8), "quantize",
                  "positive and finite");
  }
  CHECK_REFUSED(es::QParams(1, 128, es::qint8), "zero point", "-128 to 127", "128");
  CHECK_REFUSED(es::QParams({1, 1}, {0, -1}, 0, es::quint8), "0 to 255", "channel 1");
  CHECK_REFUSED(es::QParams(std::vector{1.f}, {0, 0}, 0, es::quint8), "2 for 1");
  CHECK_REFUSED(es::QParams(x, integers, 0, es::qint8), "scales", "vector of reals");
  const es::QParams three(upload(Array::vector({1, 2, 3})), integers, 0, es::qint8);
  CHECK_REFUSED(es::quantize(x, three), "2 channels", "3 scales");
  CHECK_REFUSED(es::quantize(integers, three), "floating-point");
  CHECK_REFUSED(es::QuantizedTensor(integers, three), "int8", "int32");
  CHECK_REFUSED(es::quantize(x, es::qint8, es::QScheme::per_channel_affine, 2), "2");
}
