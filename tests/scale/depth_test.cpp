// Very long expressions. ESPALIER_TEST_OPS changes their length, to see how the time grows.
#include <pthread.h>

#include <cstdlib>
#include <future>

#include "core/sanitizers.hpp"
#include "support/testing.hpp"

namespace {

int chain_length() {
  const char* given = std::getenv("ESPALIER_TEST_OPS");
  return given != nullptr ? std::stoi(given) : 100'000;
}

void on_stack_of(std::size_t kilobytes, std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  const auto start = [](void* own) -> void* {
    (*static_cast<std::packaged_task<void()>*>(own))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_t thread;
  ::pthread_attr_init(&attributes);
  // TSan keeps nearly a megabyte of its own on each thread's stack.
  if (es::detail::kThreadSanitizer) kilobytes += 1024;
  ::pthread_attr_setstacksize(&attributes, kilobytes << 10);
  const int error = ::pthread_create(&thread, &attributes, start, &task);
  ::pthread_attr_destroy(&attributes);
  REQUIRE(error == 0);
  ::pthread_join(thread, nullptr);
  task.get_future().get();
}

}  // namespace

TEST_CASE("a long chain that shares its values, and its gradient", "[.][deep]") {
  const Array start = Array::vector({0, 1, 2, 3}), steps = Array::vector({1, 2, 3, 4});
  es::Tensor x = upload(start);
  x.requires_grad_();
  const es::Tensor step = upload(steps);
  es::Lazy<es::Tensor> chain = x;
  Array want = start, slope = Array::vector({1, 1, 1, 1});
  for (int op = 0; op < chain_length(); op += 4) {
    chain = es::where(chain > 5.f, -chain, chain + step);
    for (int i = 0; i < 4; ++i) {
      double& value = want.values[i];
      slope.values[i] *= value > 5 ? -1 : 1;
      value = value > 5 ? -value : value + steps.values[i];
    }
  }

  es::Tensor result, gradient;
  std::string explained, source;
  es::Stats forward, backward;
  on_stack_of(512, [&] {
    explained = es::explain(chain);
    source = es::source(chain);
    forward = work_of([&] { result = chain; });
    backward = work_of([&] { gradient = es::grad(result, x, upload(start * 0 + 1))[0]; });
  });
  CHECK(agrees(result.detach(), want));
  CHECK(agrees(gradient, slope));
  CHECK_THAT(explained, says("size limit"));
  CHECK_THAT(source, says("es_greater"));
  // Thousands of launches share a few kernels. The backward pass has 20 to 28, by where its cuts
  // fall and not by the length.
  CHECK(forward.compiles <= 4);
  CHECK(backward.compiles <= 32);
  on_stack_of(128, [&] { chain = {}, result = {}; });
}

TEST_CASE("a long chain of convolutions, and its gradient", "[.][deep]") {
  // Each is a launch, and the stand-in driver takes milliseconds over one.
  const int length = chain_length() / (es::default_device().is_cpu() ? 1 : 100);
  const Cloud cloud({{0, 0, 0, 0}, {0, 0, 0, 1}});
  const Array start({2, 1}, {3, 5});
  es::Tensor x = upload(start), weight = upload(Array({1, 1, 1, 3, 1}, {1, 0, 1}));
  x.requires_grad_();
  weight.requires_grad_();

  // Each one exchanges the two rows.
  REQUIRE(length % 2 == 0);
  es::Lazy<es::SparseTensor> chain = es::SparseTensor(x, cloud.set);
  for (int op = 0; op < length; ++op) chain = es::subm_conv(chain, weight);
  es::SparseTensor result;
  std::vector<es::Tensor> gradients;
  es::Stats work;
  on_stack_of(512, [&] {
    work = work_of([&] {
      result = chain;
      gradients = es::grad(result, {x, weight}, upload(Array({2, 1}, {1, 0})));
    });
  });
  CHECK(agrees(result.detach(), start));
  CHECK(agrees(gradients[0], Array({2, 1}, {1, 0})));
  CHECK(agrees(gradients[1], Array({1, 1, 1, 3, 1}, {1.5, 5, 1.5}) * length));
  CHECK(work.compiles <= 24);
  on_stack_of(128, [&] { chain = {}, result = {}; });
}

TEST_CASE("cutting a long chain computes no shared value twice", "[host]") {
  constexpr int kTurns = 500;
  es::Lazy<es::Tensor> chain = upload(Array::zeros({2, 8}));
  for (int turn = 0; turn < kTurns; ++turn) {
    chain = es::where(chain > 0.f, es::tanh(chain), es::layer_norm(chain));
  }
  const std::string kernels = es::explain(chain);
  int computed = 0;
  for (auto at = kernels.find("tanh,"); at != std::string::npos; at = kernels.find("tanh,", at + 1))
    ++computed;
  CHECK(computed == kTurns);
}

TEST_CASE("the op that makes an expression too deep is refused", "[host]") {
  const es::Tensor x = upload(Array::vector({1, 2}));
  es::Lazy<es::Tensor> chain = x;
  for (int op = 0; op < 1 << 20; ++op) chain = -chain;
  CHECK_REFUSED(chain = x + chain, "add", "1048576");
  on_stack_of(128, [&] { chain = {}; });
}
