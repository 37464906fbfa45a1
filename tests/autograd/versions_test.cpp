// A backward pass uses the values that its forward pass saw, or throws.
#include "embedding/foreign.hpp"
#include "espalier/nn.hpp"
#include "espalier/optim.hpp"
#include "oracle/attention.hpp"

namespace {

Array pair(double first, double second) { return Array::vector({first, second}); }

struct TwoWeights {
  es::Tensor w = upload(pair(3, 4)).requires_grad_(), ones = upload(pair(1, 1));
  Foreign memory{pair(1, 2)};
  std::uint64_t writes = 0;

  es::Tensor versioned(const Foreign& foreign, const es::Shape& shape, bool misses = false) const {
    return es::from_blob(foreign.data(), shape, es::float32,
                         {.device = es::default_device(),
                          .version = [this] { return writes; },
                          .version_misses_writes = misses});
  }

  Verdict has_gradient(const es::Tensor& y, const Array& want) const {
    return agrees(es::grad(y, w, ones, {.retain_graph = true})[0], want);
  }
};

void write_through_export(const es::Tensor& tensor, const Array& values) {
  overwrite(es::to_blob(tensor).get(), bytes_of(upload(values)));
}

}  // namespace

TEST_CASE_METHOD(TwoWeights, "borrowed memory may change before the backward pass", "[autograd]") {
  const es::Tensor m = memory.view();
  const es::Tensor y = w * m;
  const std::string change = GENERATE("by the host", "by eval_into");
  CAPTURE(change);
  if (change == "by the host") memory.write(pair(100, 200));
  if (change == "by eval_into") es::eval_into(m, m * 100);
  const es::Tensor later = w * m;
  memory.write(pair(0, 0));
  CHECK(has_gradient(y, pair(1, 2)));
  CHECK(has_gradient(later, pair(100, 200)));
}

TEST_CASE_METHOD(TwoWeights, "a saved tensor may be exported and written", "[autograd]") {
  const es::Tensor m = upload(pair(1, 2));
  if (GENERATE(false, true)) es::to_blob(m);
  const es::Tensor y = w * w * m;
  write_through_export(m, pair(100, 200));
  write_through_export(w, pair(0, 0));
  CHECK(agrees(m, pair(100, 200)));
  CHECK(has_gradient(y, pair(6, 16)));
}

TEST_CASE("attention's result may be exported and written", "[autograd]") {
  Samples samples(1);
  auto q = samples.dense({1, 9, 2, 4});
  const auto k = samples.dense({1, 9, 2, 4}), v = samples.dense({1, 9, 2, 4}),
             gradient = samples.dense({1, 9, 2, 4});
  const es::Tensor y = es::attention(q.tensor.requires_grad_(), k.tensor, v.tensor);
  write_through_export(y, samples.array({1, 9, 2, 4}));
  const oracle::Labels labels = oracle::item_labels({9});
  const auto want =
      oracle::attention_gradients(q.plain, k.plain, v.plain, gradient.plain, labels, labels);
  CHECK(agrees(es::grad(y, q.tensor, gradient.tensor)[0], want[0].reshaped({1, 9, 2, 4})));
}

TEST_CASE_METHOD(TwoWeights, "only memory that may change is copied for a backward pass",
                 "[autograd]") {
  const auto shares = [&](const es::Tensor& m) {
    memory.write(pair(1, 2));
    const es::Tensor y = w * m;
    memory.write(pair(5, 6));  // Behind the back of a version, or of a promise.
    return bool(has_gradient(y, pair(5, 6)));
  };
  CHECK_FALSE(shares(memory.view()));
  CHECK(shares(memory.view(true)));
  CHECK(shares(versioned(memory, {2})));
}

TEST_CASE_METHOD(TwoWeights, "a version that has changed refuses the backward pass", "[autograd]") {
  const es::Tensor m = versioned(memory, {2}, GENERATE(false, true));
  const es::Tensor y = w * m, unaffected = w + m;
  CHECK(has_gradient(y, pair(1, 2)));
  const std::string change = GENERATE("by the host", "by eval_into");
  CAPTURE(change);
  if (change == "by the host") ++writes;
  if (change == "by eval_into") es::eval_into(m, m * 100);
  CHECK_REFUSED(y.backward(ones), "backward", "written since", "version");
  CHECK_FALSE(w.grad().defined());
  CHECK(has_gradient(unaffected, pair(1, 1)));
}

TEST_CASE_METHOD(TwoWeights, "a weight is packed once for each version", "[autograd]") {
  Samples samples(2);
  const auto x = samples.dense({5, 8});
  const Foreign weight(Array::zeros({8, 8}), es::float32, GENERATE(0, 2));
  const LazyDense y = es::linear(x.tensor, versioned(weight, {8, 8}));
  const LazyDense unsure = es::linear(x.tensor, versioned(weight, {8, 8}, true));
  for (; writes < 3; ++writes) {
    weight.write(samples.weight({8, 8}).plain);
    CHECK(agrees(y, oracle::linear(x.plain, weight.read())));
    CHECK(work_of([&] { es::eval(y); }).launches == 1);
    weight.write(samples.weight({8, 8}).plain);
    CHECK(agrees(unsure, oracle::linear(x.plain, weight.read())));
  }
}

TEST_CASE_METHOD(TwoWeights, "a checkpoint sees the parameters of its forward pass", "[autograd]") {
  const es::nn::Parameter p(upload(pair(2, 5)));
  es::optim::SGD optimizer({p}, {.lr = 1});
  const auto scaled = [p](const es::Tensor& h) { return h * p * p; };
  const auto nested = [=](const es::Tensor& h) { return es::checkpoint(scaled, h); };
  const es::Tensor y = GENERATE(false, true) ? es::checkpoint(nested, w) : nested(w);
  const std::string change = GENERATE("after assign", "after a step", "after an export");
  CAPTURE(change);
  if (change == "after assign") p.assign(upload(pair(50, 60)));
  if (change == "after a step") {
    p.set_grad(upload(pair(-48, -55)));
    optimizer.step();
    optimizer.zero_grad();
  }
  if (change == "after an export") write_through_export(p.value(), pair(50, 60));
  y.backward(ones);
  CHECK(agrees(w.grad(), pair(4, 25)));
  CHECK(agrees(p.grad(), pair(12, 40)));
  CHECK(agrees(p.value(), pair(50, 60)));
}

TEST_CASE_METHOD(TwoWeights, "a checkpoint sees the borrowed memory of its forward pass",
                 "[autograd]") {
  const es::Tensor m = memory.view();
  const es::Tensor captured = es::checkpoint([m](const es::Tensor& h) { return h * m; }, w);
  const es::Tensor given = es::checkpoint([](auto h, auto factor) { return h * factor; }, w, m);
  const es::Tensor inside = es::checkpoint([&](auto h) { return h * memory.view(); }, w);
  memory.write(pair(100, 200));
  for (const es::Tensor& y : {captured, given, inside}) CHECK(has_gradient(y, pair(1, 2)));
}

TEST_CASE_METHOD(TwoWeights, "a checkpoint refuses a function that has changed", "[autograd]") {
  es::Tensor factor = upload(pair(1, 2));
  float number = 2;
  es::nn::Dropout dropout(0.5f);
  dropout.eval();
  const es::Tensor y =
      es::checkpoint([&](const es::Tensor& h) { return dropout(h * factor * number); }, w);
  CHECK(has_gradient(y, pair(2, 4)));
  const std::string change = GENERATE("a tensor", "a number", "a mode");
  CAPTURE(change);
  if (change == "a tensor") factor = upload(pair(5, 6));
  if (change == "a number") number = 3;
  if (change == "a mode") dropout.train();
  CHECK_REFUSED(y.backward(ones), "checkpoint", "by value");
  CHECK_FALSE(w.grad().defined());
}

TEST_CASE_METHOD(TwoWeights, "a user's derivative sees the operands of its forward pass",
                 "[autograd]") {
  const es::nn::Parameter p(upload(pair(2, 5)));
  p.requires_grad_();
  const es::Tensor m = memory.view();
  const es::Tensor y = es::with_backward(w * m * p, {w}, [=](const es::Tensor& gradient) {
    return std::vector<es::Tensor>{gradient * m * p};
  });
  memory.write(pair(100, 200));
  p.assign(upload(pair(50, 60)));
  CHECK(has_gradient(y, pair(2, 10)));

  const es::nn::Buffer scale(upload(pair(2, 5))), calls(upload(pair(0, 0)));
  const es::Tensor z = es::with_backward(w * scale, {w}, [=](const es::Tensor& gradient) {
    calls.assign(calls + 1);
    return std::vector<es::Tensor>{gradient * scale};
  });
  for (int pass = 0; pass < 2; ++pass) CHECK(has_gradient(z, pair(2, 5)));
  CHECK(agrees(calls.value(), pair(2, 2)));
  scale.assign(upload(pair(50, 60)));
  CHECK_REFUSED(z.backward(ones), "with_backward", "assigned since");
}

TEST_CASE_METHOD(TwoWeights, "a checkpoint refuses any operand that has changed", "[autograd]") {
  es::Tensor a = upload(pair(1, 2)), b = upload(pair(7, 8)), whole = upload(pair(1, 1), es::int32);
  es::Tensor inner = upload(pair(1, 1));
  std::vector<float> host{1, 1};
  float number = 1;
  const auto function = [&](const es::Tensor& h) {
    const es::Tensor untracked = es::abs(inner) * number;
    return h * a * whole * untracked * es::Tensor(host, {2}).to(h.device()) + b;
  };
  const es::Tensor y = es::checkpoint(function, w);
  CHECK(has_gradient(y, pair(1, 2)));
  const int change = GENERATE(range(0, 5));
  CAPTURE(change);
  if (change == 0) std::swap(a, b);
  if (change == 1) whole = upload(pair(9, 9), es::int32);
  if (change == 2) inner = upload(pair(3, 3));
  if (change == 3) number = 50;
  if (change == 4) host[0] = 9;
  CHECK_REFUSED(y.backward(ones), "checkpoint", "by value");
}

TEST_CASE_METHOD(TwoWeights, "a user's derivative refuses memory that may have changed",
                 "[autograd]") {
  const es::Tensor m = memory.view(), result = w.detach() * m;
  const es::Tensor y = es::with_backward(result, {w}, [m](const es::Tensor& gradient) {
    return std::vector<es::Tensor>{gradient * m};
  });
  CHECK_REFUSED(y.backward(ones), "with_backward", "clone");
}

TEST_CASE_METHOD(TwoWeights, "a write through another view changes a version", "[autograd]") {
  const es::Tensor m = versioned(memory, {2}), y = w * m;
  if (GENERATE(false, true)) {
    es::eval_into(memory.view(), ones * 9);
  } else {
    write_through_export(m, pair(9, 9));
  }
  CHECK_REFUSED(y.backward(ones), "backward", "written since");
}

TEST_CASE_METHOD(TwoWeights, "a scaler refuses gradients that were clipped without it",
                 "[autograd]") {
  const es::nn::Parameter p(upload(pair(0, 0)));
  es::optim::SGD optimizer({p}, {.lr = 1});
  es::optim::GradScaler scaler;
  const auto halved_gradient = [&] {
    optimizer.zero_grad();
    scaler.scale(es::sum(p * upload(pair(6, 8)))).backward();
    p.set_grad(es::Tensor(p.grad() / 2));
  };
  halved_gradient();
  es::optim::clip_grad_norm_({p}, 1);
  CHECK_REFUSED(scaler.step(optimizer), "SGD", "clipped");
  halved_gradient();
  scaler.clip_grad_norm_({p}, 1);
  scaler.step(optimizer);
  CHECK(agrees(p.value(), pair(-0.6, -0.8)));
}

TEST_CASE_METHOD(TwoWeights, "a graph trains parameters in place, and refuses new ones",
                 "[.][cuda]") {
  const es::Device gpu = es::default_device();
  const es::nn::Parameter p(upload(pair(1, 2)));
  es::optim::SGD optimizer({p}, {.lr = 0.25f});
  const std::shared_ptr<void> exported = es::to_blob(p.value());
  const auto backward = [&] { es::sum(p * p).backward(); };
  backward();
  CHECK_REFUSED(es::CudaGraph(gpu, backward), "capture", "zero_grad");
  optimizer.zero_grad();
  const es::CudaGraph graph(gpu, backward);
  for (int step = 0; step < 2; ++step) {
    graph.replay();
    es::eval_into(p.value(), p.value().detach() - 0.25f * p.grad());
  }
  CHECK(agrees(p.value(), pair(0.25, 0.5)));
  optimizer.step();
  CHECK_REFUSED(graph.replay(), "replay", "new value");
}
