// What the CUDA back end asks of its driver. Most of these tests need the stand-in, which can tell.
#include <cstdint>

#include "cuda/driver.hpp"
#include "standin/standin.h"
#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

struct OnStandin {
  const Standin* driver = standin_find();
  Samples samples{120};
  Twin<es::Tensor> weight = samples.weight({6, 3, 3, 3, 6});
  es::Tensor gate = samples.dense({2, 6}).tensor;

  OnStandin() {
    REQUIRE(es::default_device().is_cuda());
    REQUIRE(driver != nullptr);
  }
  OnStandin(const OnStandin&) = delete;
  OnStandin& operator=(const OnStandin&) = delete;
  ~OnStandin() {
    driver->fail_allocation(0);
    driver->limit_memory(UINT64_MAX);
  }

  es::SparseTensor block(const es::SparseTensor& x) const {
    return x + gate * es::subm_conv(x, weight.tensor);
  }

  template <class Action>
  StandinTotals totals_of(const Action& action) const {
    driver->reset();
    action();
    return driver->totals();
  }
};

}  // namespace

TEST_CASE_METHOD(OnStandin, "a new coordinate set costs at most one wait", "[.][standin]") {
  block(samples.sparse(samples.cloud({20, 10}), {6}).tensor);

  const es::Tensor coords = upload(samples.voxels({3000, 200}, 20, -5));
  const es::Tensor feats = samples.dense({3200, 6}).tensor;
  const StandinTotals totals = totals_of([&] {
    const es::SparseTensor y = block(block(es::SparseTensor(feats, coords)));
    y.coordinate_set().neighbor_map(3, 2);
    CHECK(y.seqlen() == oracle::Sizes{3000, 200});
    CHECK(y.shape() == es::Shape{2, 15, 15, 15, 6});
  });
  CHECK(totals.host_waits + totals.implicit_waits <= 1);
}

TEST_CASE_METHOD(OnStandin, "a warm statement neither waits nor allocates", "[.][standin]") {
  es::SparseTensor x = samples.sparse(samples.cloud({200, 100}), {6}).tensor;
  const auto run = [&] {
    for (int layer = 0; layer < 4; ++layer) x = block(x);
  };
  run();
  const StandinTotals totals = totals_of(run);
  CHECK(totals.host_waits == 0);
  CHECK(totals.implicit_waits == 0);
  CHECK(totals.allocations == 0);
  CHECK(driver->launch_count() == 4);
  CHECK(totals_of([&] { download(block(x).feats()); }).host_waits == 1);
}

TEST_CASE_METHOD(OnStandin, "memory stays flat as coordinate sets come and go", "[.][standin]") {
  const auto frames = [&] {
    for (int frame = 0; frame < 8; ++frame) {
      block(samples.sparse(samples.cloud({200 - frame, 100}), {6}).tensor);
    }
  };
  frames();
  CHECK(totals_of(frames).allocations == 0);
}

TEST_CASE("static shared memory does not count against the first 48 KB", "[.][cuda]") {
  const es::CustomKernel both("both", {.cuda = R"(
    __device__ void both(Place at, const int* x, int* y) {
      __shared__ volatile int fixed[32];
      volatile int* const last = static_cast<int*>(at.shared) + 12 * 1024 - 32;
      fixed[at.thread] = last[at.thread] = x[0] + at.thread;
      at.sync();
      if (at.thread == 0) y[0] = fixed[1] * last[2];
    })"});
  const es::Tensor x = upload(Array::vector({10}), es::int32);
  CHECK(both({1, 32, 48 << 10}, {x}, {{{1}, es::int32}})[0].item<int>() == 11 * 12);
}

TEST_CASE("a kernel's arguments fit in 4 KB", "[.][cuda]") {
  const es::CustomOp<3> affine("affine", "x * y + z");
  es::Lazy<es::Tensor> chain = upload(Array::vector({1}));
  for (int link = 0; link < 260; ++link) chain = affine(chain, 1.f, 2.f);
  CHECK(agrees(es::eval(chain), Array::vector({521})));
}

// The rest need a pool that no earlier test has filled.

TEST_CASE_METHOD(OnStandin, "child: memory runs out", "[.][child]") {
  const Cloud cloud = samples.cloud({200, 100});
  const auto x = samples.sparse(cloud, {6});
  const es::Tensor column = samples.dense({4096, 1}).tensor, row = samples.dense({4096}).tensor;

  driver->limit_memory(driver->totals().live_bytes);
  CHECK_REFUSED(es::eval(column * row), "memory", "cuda");
  CHECK_THROWS_AS(es::eval(column * row), es::OutOfMemoryError);
  driver->limit_memory(UINT64_MAX);
  CHECK(agrees(es::subm_conv(x.tensor, weight.tensor),
               oracle::subm_conv(cloud.voxels, x.plain, weight.plain)));
}

TEST_CASE_METHOD(OnStandin, "child: the pool gives way", "[.][child]") {
  constexpr std::int64_t kMegabyte = 1 << 20;
  const std::vector<std::uint8_t> bytes(24 * kMegabyte);
  driver->limit_memory(driver->totals().live_bytes + 32 * kMegabyte);
  for (const std::int64_t size : {12 * kMegabyte, 16 * kMegabyte, 24 * kMegabyte}) {
    CHECK_NOTHROW(es::Tensor::from_bytes(bytes.data(), {size}, es::uint8, es::default_device()));
  }
}

TEST_CASE("a failed allocation is an error, after which the library goes on", "[.][standin]") {
  CHECK(run_child("child: memory runs out", {}).verdict());
}

TEST_CASE("idle memory in the pool is freed before an allocation fails", "[.][standin]") {
  CHECK(run_child("child: the pool gives way", {}).verdict());
}

TEST_CASE_METHOD(OnStandin, "child: two devices", "[.][child]") {
  REQUIRE(es::cuda_device_count() == 2);
  const Cloud cloud = samples.cloud({40, 20});
  const auto x = samples.sparse(cloud, {6});
  const es::SparseTensor first = es::subm_conv(x.tensor, weight.tensor);
  const es::SparseTensor second = es::subm_conv(first.cuda(1), weight.tensor.cuda(1));
  CHECK(second.device() == es::Device::cuda(1));

  const Array once = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  CHECK(agrees(second.cuda(0), oracle::subm_conv(cloud.voxels, once, weight.plain)));
  {
    // A guard speaks for one device, and its stream must be that device's.
    const es::detail::cuda::Driver& api = es::detail::cuda::driver();
    void *context = nullptr, *stream = nullptr;
    REQUIRE(api.retain_context(&context, 1) == 0);
    REQUIRE(api.push_context(context) == 0);
    REQUIRE(api.create_stream(&stream, api.kNonBlocking) == 0);
    const es::CudaStreamGuard guard(es::Device::cuda(1), stream);
    CHECK(es::current_cuda_stream(es::Device::cuda(0)) == nullptr);
    const es::SparseTensor again = es::subm_conv(x.tensor, weight.tensor);
    CHECK(same_bits(es::eval(es::subm_conv(again.cuda(1), weight.tensor.cuda(1))).feats(),
                    second.feats()));
    const es::CudaStreamGuard wrong(es::Device::cuda(0), stream);
    CHECK_REFUSED(es::eval(es::subm_conv(x.tensor, weight.tensor)), "stream", "this device");
    void* left = nullptr;
    REQUIRE(api.pop_context(&left) == 0);
    CHECK(left == context);
    CHECK(api.pop_context(&left) != 0);
  }
  CHECK_REFUSED(first + second, "add", "cuda:1");
  CHECK_REFUSED(
      es::from_blob(es::to_blob(second.feats()).get(), {1}, es::float32, {first.device()}),
      "is cuda:0", "on cuda:1");
  CHECK_REFUSED(es::subm_conv(second, weight.tensor), "subm_conv", "cuda:1");
}

TEST_CASE("work moves between two GPUs", "[.][standin]") {
  CHECK(run_child("child: two devices", {{"ESPALIER_STANDIN_DEVICES", "2"}}).verdict());
}
