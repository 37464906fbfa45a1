// A lazy network runs once, however often it is looked at, and keeps each weight once.
#include <sstream>

#include "espalier/nn.hpp"
#include "support/child.hpp"
#include "support/gradients.hpp"
#include "support/heap.hpp"
#include "support/remembering.hpp"
#include "support/testing.hpp"

namespace {

using LazyVoxels = es::Lazy<es::SparseTensor>;

constexpr int kLayers = 12;

/// Runs the layers with `between` after each, checks the result, and returns the launches.
template <class Between>
std::int64_t launches_with(const Between& between) {
  Samples samples(1);
  const Cloud cloud = samples.cloud({30, 20});
  const auto x = samples.sparse(cloud, {8});
  const auto w = samples.weight({8, 3, 3, 3, 8});
  Array want = x.plain;
  for (int i = 0; i < kLayers; ++i)
    want = map(oracle::tanh, oracle::subm_conv(cloud.voxels, want, w.plain));
  const auto run = [&] {
    LazyVoxels h = x.tensor;
    for (int i = 0; i < kLayers; ++i) h = between(es::tanh(es::subm_conv(h, w.tensor)));
    CHECK(agrees(h, want));
  };
  run();
  return work_of(run).launches;
}

}  // namespace

TEST_CASE_METHOD(Remembering, "looking at a layer does not repeat those before it", "[cliffs]") {
  const std::int64_t plain = launches_with([](const LazyVoxels& h) { return h; });
  CHECK(launches_with([](const LazyVoxels& h) {
          return h.replace(es::regroup(h, {10, 40}));
        }) == plain);
  CHECK(launches_with([](const LazyVoxels& h) {
          return h.replace(es::VarLenTensor(h.feats(), {10, 40}));
        }) == plain);
  CHECK(launches_with([](const LazyVoxels& h) {
          std::ostringstream() << h;
          return h;
        }) <= plain + 1);
  CHECK(launches_with([](const LazyVoxels& h) {
          CHECK(es::prune(h, es::max(h.feats(), 1) > -2).rows() == 50);
          return h;
        }) < 10 * kLayers);
}

TEST_CASE_METHOD(Remembering, "a remembered result is not changed through a tensor",
                 "[cliffs][host]") {
  const es::Tensor x = es::ones({4});
  const es::Lazy<es::Tensor> doubled = x * 2;
  es::Tensor first = doubled;
  *static_cast<float*>(es::to_blob(first, {.read_only = false}).get()) = 7;
  CHECK(agrees(doubled, Array::vector({2, 2, 2, 2})));

  std::vector<float> memory{1, 2};
  const es::Lazy<es::Tensor> borrowed = es::from_blob(memory.data(), {2}, es::float32) + 1;
  CHECK(agrees(borrowed, Array::vector({2, 3})));
  memory[0] = 5;
  CHECK(agrees(borrowed, Array::vector({6, 3})));
}

TEST_CASE_METHOD(Remembering, "gradients pass through remembered results", "[cliffs]") {
  CHECK(gradients_agree([](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({9, 8}), w = samples.weight({8, 8});
    const es::Lazy<es::Tensor> first = es::tanh(es::linear(x.tensor, w.tensor)),
                               second = es::linear(first, w.tensor);
    {
      const es::NoGrad looking;
      es::eval(first);
    }
    es::eval(es::sum(second));
    const Array plain = map(oracle::tanh, oracle::linear(x.plain, w.plain));
    return {{second * first, oracle::linear(plain, w.plain) * plain}};
  }));
}

TEST_CASE_METHOD(Remembering, "a packed weight is read back whole, and can be trained",
                 "[cliffs][portable]") {
  Samples samples(3);
  const es::DType dtype = GENERATE(es::float32, es::bfloat16);
  const Cloud cloud = samples.cloud({20});
  const auto x = samples.sparse(cloud, {37}, dtype);
  const auto w = samples.weight({21, 3, 3, 3, 37}, dtype);
  const es::nn::Parameter weight(upload(w.plain, dtype));
  const Array want = oracle::subm_conv(cloud.voxels, x.plain, w.plain);
  for (int pass = 0; pass < 4; ++pass) {
    CHECK(agrees(es::subm_conv(x.tensor, weight), want, nearly(dtype)));
    CHECK(same_bits(weight.value(), w.tensor));
  }
  weight.requires_grad_();
  es::backward(es::sum(es::subm_conv(x.tensor, weight)));
  CHECK(weight.grad().shape() == weight.shape());
}

TEST_CASE_METHOD(Remembering, "inference keeps one copy of each weight", "[host]") {
  CHECK(run_child("child: the memory of weights", {{"ESPALIER_POOL", "0"}}).verdict());
}

TEST_CASE_METHOD(Remembering, "child: the memory of weights", "[.][child]") {
  constexpr std::int64_t kWidth = 2048, kBytes = 4 * kWidth * kWidth;
  const es::Tensor x = es::ones({100, kWidth});
  const auto bytes_kept = [&](const auto& make) {
    es::eval(make()(x));
    const std::int64_t before = heap_bytes();
    const auto layer = make();
    for (int pass = 0; pass < 4; ++pass) {
      if constexpr (requires { layer.state_dict(); }) layer.state_dict();
      es::eval(layer(x));
    }
    return double(heap_bytes() - before) / kBytes;
  };
  const double dense = bytes_kept([] { return es::nn::Linear(kWidth, kWidth); });
  CHECK((dense > 0.95 && dense < 1.2));
  const double compressed = bytes_kept([] {
    const es::Tensor pruned = es::prune_semi_structured(es::randn({kWidth, kWidth}));
    return [weight = es::to_sparse_semi_structured(pruned)](const es::Tensor& input) {
      return es::linear(input, weight);
    };
  });
  CHECK((compressed > 0.5 && compressed < 0.8));
}
