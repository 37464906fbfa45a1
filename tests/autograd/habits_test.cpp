// Leaves, accumulation, scopes, checkpoints and users' own derivatives.
#include <atomic>
#include <chrono>
#include <thread>

#include "espalier/nn.hpp"
#include "support/testing.hpp"

namespace {

es::Tensor new_leaf(const std::vector<double>& values) {
  return upload(Array::vector(values)).requires_grad_();
}

Verdict holds(const es::Tensor& got, const std::vector<double>& want) {
  return agrees(got, Array::vector(want));
}

}  // namespace

TEST_CASE("gradients accumulate until they are cleared", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3}), ones = upload(Array::vector({1, 1, 1}));
  CHECK(x.requires_grad());
  CHECK_FALSE(x.grad().defined());
  const es::Tensor y = x * x;
  es::backward(y, ones, {.retain_graph = true});
  CHECK(holds(x.grad(), {2, 4, 6}));
  CHECK_FALSE(x.grad().requires_grad());
  y.backward(ones);
  CHECK(holds(x.grad(), {4, 8, 12}));
  CHECK_REFUSED(y.backward(ones), "retain_graph");
  CHECK(holds(x.grad(), {4, 8, 12}));
  x.zero_grad();
  CHECK_FALSE(x.grad().defined());

  const es::Tensor h = x * x;
  const std::vector<es::Tensor> both = es::grad(h * h, {h, x}, ones);
  CHECK(holds(both[0], {2, 8, 18}));
  CHECK(holds(both[1], {4, 32, 108}));
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("grad goes no further back than its inputs", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3}), ones = upload(Array::vector({1, 1, 1}));
  const es::Tensor h = x * x;
  h.backward(es::grad(h * h, h, ones)[0]);
  CHECK(holds(x.grad(), {4, 32, 108}));
}

TEST_CASE("of two threads that would free one statement, the second is refused", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3});
  std::thread rival;
  std::atomic<int> calls = 0, refusals = 0;
  es::Tensor y;
  const auto race = [&] {
    try {
      y.backward(x.detach());
    } catch (const es::Error&) {
      ++refusals;
    }
  };
  y = es::with_backward(x, x, [&](const es::Tensor& gradient) {
    if (calls++ == 0) {
      rival = std::thread(race);
      // Time for the rival to get in, if it can.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return std::vector{gradient};
  });
  race();
  rival.join();
  CHECK((calls == 1 && refusals == 1));
  CHECK(holds(x.grad(), {1, 2, 3}));
}

TEST_CASE("detach and NoGrad stop gradients", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3}), ones = upload(Array::vector({1, 1, 1}));
  CHECK(holds(es::grad(x * x.detach(), x, ones)[0], {1, 2, 3}));
  CHECK(holds(es::grad(x * (x * 2).detach(), x, ones)[0], {2, 4, 6}));
  CHECK_FALSE((x > 0).requires_grad());

  const LazyDense before = x * x;
  LazyDense within;
  {
    const es::NoGrad inference;
    within = x * x;
    CHECK_FALSE(es::eval(before).requires_grad());
    CHECK_FALSE(es::eval(x.reshape({3, 1})).requires_grad());
    bool elsewhere = false;
    std::thread([&] { elsewhere = es::is_grad_enabled(); }).join();
    CHECK(elsewhere);
    {
      const es::EnableGrad again;
      CHECK(es::eval(x * x).requires_grad());
    }
    CHECK_FALSE(es::is_grad_enabled());
  }
  CHECK_FALSE(es::eval(within).requires_grad());
  CHECK(es::eval(before).requires_grad());
}

TEST_CASE("a parameter keeps its gradient when it is rebound", "[autograd]") {
  const es::nn::Parameter p(upload(Array::vector({1, 2, 3})));
  const es::Tensor ones = upload(Array::vector({1, 1, 1}));
  CHECK_FALSE((p * p).requires_grad());
  p.requires_grad_();
  (p * p).backward(ones);
  p.assign(p * p);
  (p * p).backward(ones);
  CHECK(holds(p.grad(), {4, 12, 24}));
  CHECK_FALSE(p.requires_grad_(false).requires_grad());
  CHECK(p.is_frozen());
}

TEST_CASE("gradients cross devices and dtypes", "[autograd]") {
  const es::Tensor x = es::Tensor(std::vector<float>{1, 2, 3}, {3}).requires_grad_();
  const es::Tensor there = x.to(es::default_device(), es::float16);
  (there * there).backward(upload(Array::vector({1, 1, 1})));
  CHECK(x.grad().device().is_cpu());
  CHECK(x.grad().dtype() == es::float32);
  CHECK(x.grad().to_vector<float>() == std::vector<float>{2, 4, 6});
}

TEST_CASE("a checkpoint changes no gradient, and repeats no side effect", "[autograd]") {
  es::nn::BatchNorm norm(3);
  norm.to(es::default_device()).requires_grad_();
  const es::Tensor x = Samples(1).dense({6, 3}).tensor.requires_grad_();
  es::Generator generator;
  int calls = 0;
  const auto block = [&](const es::Tensor& h) {
    ++calls;
    return norm(h) * es::rand(h.shape(), h.device(), generator);
  };
  const auto gradients = [&](const auto& apply) {
    generator.manual_seed(5);
    return es::grad(apply(x), {x, norm.weight}, x);
  };
  const auto plain = gradients([&](const es::Tensor& h) { return block(block(h)); });
  const std::uint64_t state = generator.state();
  calls = 0;
  const auto nested = [&](const es::Tensor& h) { return block(es::checkpoint(block, h)); };
  const auto again = gradients([&](const es::Tensor& h) { return es::checkpoint(nested, h); });
  CHECK(agrees(again[0], download(plain[0]), nearly(es::float32, 1e-4)));
  CHECK(agrees(again[1], download(plain[1]), nearly(es::float32, 1e-4)));
  CHECK(calls == 5);
  CHECK(generator.state() == state);
  CHECK(norm.num_batches_tracked.item<int>() == 4);
}

TEST_CASE("a checkpoint requires a gradient only if its function's result does", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3}), ones = upload(Array::vector({1, 1, 1}));
  CHECK_FALSE(es::checkpoint([](const es::Tensor& h) { return h * h; }, ones).requires_grad());

  es::Tensor aside;
  const auto captures = [&](const es::Tensor& h) {
    aside = x * x;
    return aside * h;
  };
  const es::Tensor y = es::checkpoint(captures, ones);
  CHECK_REFUSED(aside.backward(ones), "checkpointed", "did not return");
  CHECK(holds(es::grad(y, x, ones)[0], {2, 4, 6}));
}

TEST_CASE("a copy of borrowed memory keeps its gradient", "[autograd]") {
  es::Tensor points = upload(Array({1, 4}, {0, 1, 1, 1}));
  const std::shared_ptr<void> lent = es::to_blob(points, {.read_only = false});
  points.requires_grad_();
  Samples samples(4);
  const es::SparseTensor x = samples.sparse(samples.cloud({3}), {2}).tensor;
  CHECK(es::sample(x, points).requires_grad());
}

TEST_CASE("users supply derivatives, and a missing one is refused", "[autograd]") {
  const es::Tensor x = new_leaf({3, 5, 8}), y = new_leaf({4, 12, 15}),
                   ones = upload(Array::vector({1, 1, 1}));
  const es::CustomOp<2> area("area", "x * y * y", {"y * y"});
  CHECK(holds(es::grad(area(x, y.detach()), x, ones)[0], {16, 144, 225}));
  CHECK_REFUSED(area(x, y).backward(ones), "area", "no derivative", "operand y");
  CHECK_FALSE(x.grad().defined());

  const auto reversed = [](const es::Tensor& gradient) {
    return std::vector<es::Tensor>{-gradient};
  };
  const es::Tensor h = es::with_backward(x, x * x, reversed);
  CHECK(holds(h, {3, 5, 8}));
  CHECK(holds(es::grad(h, x, ones)[0], {-6, -10, -16}));
  CHECK_REFUSED(es::with_backward(x, {x, y}, reversed).backward(ones), "2 inputs",
                "gradients for 1");
}

TEST_CASE("misuse of gradients is refused", "[autograd]") {
  const es::Tensor x = new_leaf({1, 2, 3}), unused = new_leaf({1}), plain = x.detach();
  CHECK_REFUSED(upload(Array::vector({1}), es::int32).requires_grad_(), "floating-point", "int32");
  CHECK_REFUSED(plain.sum().backward(), "requires no gradient", "requires_grad_");
  CHECK_REFUSED((x * x).backward(), "[3]", "needs a gradient");
  CHECK_REFUSED((x * x).backward(unused), "[3]", "[1]");
  CHECK_REFUSED(es::backward({x, x}, plain), "2 outputs", "1 gradients");
  CHECK_REFUSED(es::grad(x * x, plain, plain), "input 0", "requires no gradient");
  CHECK_REFUSED(es::grad(x * x, x * x, plain), "input 0", "expression");
  CHECK_REFUSED(es::grad(x * x, {x, unused}, plain), "input 1", "allow_unused");
  CHECK_FALSE(es::grad(x * x, unused, plain, {.allow_unused = true})[0].defined());
  CHECK_REFUSED(es::eval(x * x).grad(), "leaf");
  CHECK_REFUSED(x.set_grad(unused), "[3]", "[1]");
  CHECK_REFUSED(es::eval(es::quantize_per_tensor(x, 0.5, 0, es::qint8).int_repr()), "quantize",
                "no derivative");
  const es::Tensor exported = upload(Array::vector({0, 0, 0}));
  const auto memory = es::to_blob(exported);
  CHECK_REFUSED(es::eval_into(exported, x * x), "eval_into", "no derivative");
}

TEST_CASE("a batch with no voxels has zero gradients", "[autograd]") {
  Samples samples(2);
  es::SparseTensor x = samples.sparse(samples.cloud({0, 0}), {4}).tensor;
  const es::Tensor weight = samples.weight({4, 3, 3, 3, 4}).tensor.requires_grad_();
  x.requires_grad_();
  const es::SparseTensor y = es::layer_norm(es::subm_conv(x, weight));
  const std::vector<es::Tensor> gradients = es::grad(y.sum(), {x, weight});
  CHECK(gradients[0].shape() == es::Shape{0, 4});
  CHECK(agrees(gradients[1], Array::zeros({4, 3, 3, 3, 4})));

  const es::Tensor none = new_leaf({}), some = new_leaf({1, 2, 3});
  CHECK(es::grad(es::cat({some, none}), none, some)[0].shape() == es::Shape{0});
  CHECK(es::linear(none.reshape({2, 0}), none.reshape({3, 0})).requires_grad());
}

TEST_CASE("a long chain of statements is differentiated and freed", "[autograd][host]") {
  const es::Tensor x = new_leaf({1, 2, 3});
  es::Tensor y = x;
  for (int i = 0; i < 100'000; ++i) y = -y;
  y = x;
  for (int i = 0; i < 2'001; ++i) y = -y;
  CHECK(holds(es::grad(y, x, x)[0], {-1, -2, -3}));
}

TEST_CASE("a backward function may return expressions", "[gradients][portable]") {
  Samples samples(31);
  auto x = samples.sparse(samples.cloud({5}), {3});
  x.tensor.requires_grad_();
  const auto doubled = [](const es::SparseTensor& dy) { return std::vector{dy.feats() * 2}; };
  es::sum(es::with_backward(es::round(x.tensor), {x.tensor}, doubled).feats() * 3).backward();
  CHECK(agrees(x.tensor.grad(), x.plain * 0 + 6));
}

TEST_CASE("converting a module keeps its gradients", "[gradients]") {
  es::nn::Linear layer(2, 1);
  layer.to(es::default_device());
  layer.weight.requires_grad_();
  const es::Tensor x = upload(Array({1, 2}, {3, 5}));
  es::sum(layer(x)).backward();
  layer.to(es::float16);
  es::sum(layer(x.half())).backward();
  CHECK(agrees(layer.weight.grad(), Array({1, 2}, {6, 10}), exactly(es::float16)));
}
