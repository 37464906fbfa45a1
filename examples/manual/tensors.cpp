// The code of the pages on tensors, ops and files.
#include <fstream>

#include "manual.hpp"

namespace manual {

void tensors() {
  const es::Tensor coords({0, 1, 2, 3, 0, 1, 2, 4, 2, 0, 0, 0}, {3, 4});
  const es::Tensor feats({1.f, 2.f, 3.f, 4.f, 5.f, 6.f}, {3, 2});
  const es::SparseTensor x(feats, coords, {.grid = {64, 64, 32}, .items = 4});
  std::cout << x << '\n';

  print_refusal([&] { return es::subm_conv(x, es::zeros({4, 3, 3, 3, 5})); });
}

void ops() {
  const es::Tensor points = es::rand({100, 4}), point_labels = es::arange(100);

  auto [voxels, point_to_voxel, counts, labels] = es::voxelize(
      points, {.voxel_size = 0.1f, .range = {{0, -40, -3}, {70, 40, 1}}, .labels = point_labels});
  es::Tensor per_point = es::index_select(voxels, point_to_voxel);  // dropped points get 0

  const es::SparseTensor x = cube(16), q = x.reshape({1, 16});
  auto codes = es::hilbert_code(x.spatial_coords(), 10);
  auto [sorted, places] = es::item_sort(codes);  // each item along the curve
  es::eval(sorted, places);

  auto z = es::select(x.spatial_coords().feats(), 1, 2).float32();
  auto bias = -0.1f * es::abs(z.reshape({-1, 1}) - z);
  es::SparseTensor y = es::window_attention(q, q, q, 8, 0, {.bias = bias});
}

void extending() {
  const es::SparseTensor x = cube(16), target = cube(16);
  const es::Tensor weight = es::randn({16, 3, 3, 3, 16});

  constexpr auto mish = es::scalar_op("mish", [](auto v) { return v * es::tanh(es::softplus(v)); });
  es::SparseTensor y = mish(es::subm_conv(x, weight));  // one kernel, and differentiable

  constexpr auto huber = es::scalar_op("huber", [](auto a, auto b) {
    const auto gap = es::abs(a - b);
    return es::where(gap < 1, gap * gap / 2, gap - 0.5f);
  });
  es::Tensor loss = es::mean(huber(y, target).feats());

  constexpr auto log_cosh = es::scalar_op(
      "log_cosh", [](auto v) { return v + es::softplus(-2 * v) - 0.693147f; },
      [](auto v) { return es::tanh(v); });
  y = log_cosh(y);

  const es::CustomOp<2> hypot("hypot", "sqrt(x * x + y * y)",
                              {"x * rsqrt(x * x + y * y)", "y * rsqrt(x * x + y * y)"});
  y = hypot(x - target, 1.f);

  // Rounds in the forward pass, and lets the gradient straight through.
  es::SparseTensor rounded = es::with_backward(
      es::round(x), {x}, [](const es::SparseTensor& dy) { return std::vector{dy.feats()}; });
}

void special_tensors() {
  const es::Tensor bias = es::randn({16});
  {
    const es::Tensor feats = es::randn({7, 16}), query = es::randn({1, 16});

    auto tokens = es::VarLenTensor::from_offsets(feats, {0, 2, 2, 7});  // lengths 2, 0 and 5
    auto weights = es::item_softmax(es::linear(tokens, query));         // [N, 1]
    es::Tensor pooled = es::global_pool(weights * tokens, es::Reduction::sum);
  }
  {
    const es::Tensor scan = es::rand({7, 16});

    auto depth = es::masked(scan, es::isfinite(scan));         // true means present
    es::MaskedTensor mean = es::mean(es::log(depth + 1), -1);  // one kernel
    es::Tensor filled = mean.to_tensor(-1);                    // -1 for a row with no depth
  }
  {
    const es::SparseTensor x = cube(16);
    const es::Tensor weight = es::randn({16, 3, 3, 3, 16});

    es::QuantizedTensor w = es::quantize(weight, es::qint8, es::QScheme::per_channel_symmetric);
    es::QParams in = es::MinMaxObserver().observe(x).calculate_qparams();
    es::QParams out(0.05, 0, es::quint8);

    es::QuantizedSparseTensor q = es::quantize(x, in);
    es::QuantizedSparseTensor y = es::quantize(es::relu(es::subm_conv(q, w, bias)), out);
  }
  const es::Tensor x = es::randn({7, 16}), weight = es::randn({16, 16});

  auto w = es::to_sparse_semi_structured(es::prune_semi_structured(weight));
  es::Tensor y = es::silu(es::linear(x, w, bias));  // one kernel, for any number of rows
}

void files() {
  std::ofstream("survey.csv") << "easting,northing,elevation\n500000.25,5400000.5,12\n"
                                 "500003.75,5400001.25,13\n";

  es::PointCloud site = es::load_points("survey.csv", {.recenter = true});
  es::SparseTensor x = es::voxelize(site.points, {.voxel_size = 0.1f}).voxels;
  es::save_ply("voxels.ply", x, {.voxel_size = 0.1f, .origin = site.origin});
  es::save_safetensors("site.safetensors", {.tensors = {{"coords", x.coords()}}});
  es::Tensor coords = es::load_safetensors("site.safetensors").at("coords");
}

}  // namespace manual
