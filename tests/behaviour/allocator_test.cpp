// Memory from the caller's allocator.
#include <map>
#include <thread>

#include "support/cuda_host.hpp"

namespace {

/// A host with a stream-ordered allocator.
struct LendingHost : CudaHost {
  int (*allocate)(void**, std::size_t, void*) = api.library["cuMemAllocAsync"];
  int (*free)(void*, void*) = api.library["cuMemFreeAsync"];
  /// Each block's stream.
  std::map<void*, void*> lent;
  bool exhausted = false;
  const es::CudaAllocator allocator{[this](std::size_t bytes, void* stream) {
                                      void* data = nullptr;
                                      if (!exhausted && allocate(&data, bytes, stream) == 0)
                                        lent[data] = stream;
                                      return data;
                                    },
                                    [this](void* data, void* stream) {
                                      CHECK(lent.extract(data).mapped() == stream);
                                      CHECK(free(data, stream) == 0);
                                    }};
};

}  // namespace

TEST_CASE_METHOD(LendingHost, "the caller's allocator takes the pool's place", "[.][cuda]") {
  void *own = new_stream(), *foreign = new_stream();
  const auto x = input();
  for (void* stream : {own, foreign}) on(stream, [&] { return net(x.tensor); });

  es::set_cuda_allocator(device, allocator);
  reset();
  es::SparseTensor y = on(own, [&] { return net(x.tensor, 3); });
  CHECK(lent.size() == 1);
  exhausted = true;
  CHECK_REFUSED(net(y), "out of memory");
  es::set_cuda_allocator(device, {});

  const es::SparseTensor z = on(foreign, [&] { return net(y); });
  y = {};
  CHECK(lent.empty());
  if (has_counts()) CHECK(standin->totals().host_waits == 0);
  REQUIRE(api.synchronize(own) == 0);
  CHECK(agrees(z, net(x.plain, 4), kAfterLayers));

  es::set_cuda_allocator(device, {[](std::size_t, void*) { return reinterpret_cast<void*>(72); },
                                  [](void*, void*) {}});
  CHECK_REFUSED(net(z), "CudaAllocator", "64 bytes");
  es::set_cuda_allocator(device, {});
  CHECK_REFUSED(es::set_cuda_allocator(device, {allocator.allocate, {}}), "deallocate");
  CHECK_REFUSED(es::set_cuda_allocator(es::Device::cpu(), allocator), "GPU", "cpu");
}

TEST_CASE_METHOD(LendingHost, "an allocator's stream may be captured, or be another thread's",
                 "[.][cuda]") {
  void *own = new_stream(), *per_thread = reinterpret_cast<void*>(2), *graph = nullptr;
  const auto x = input();
  net(x.tensor);
  es::set_cuda_allocator(device, allocator);
  es::SparseTensor y = on(own, [&] { return net(x.tensor); }), z;
  es::set_cuda_allocator(device, {});
  REQUIRE(graphs.begin_capture(own, 0) == 0);
  y = {};  // With no guard, so that the current stream is not the captured one.
  CHECK(lent.size() == 1);
  REQUIRE(graphs.end_capture(own, &graph) == 0);
  REQUIRE(graphs.destroy_graph(graph) == 0);
  es::cuda_empty_cache(device);
  CHECK(lent.empty());

  std::thread([&] {
    const es::CudaStreamGuard guard(device, per_thread);
    es::set_cuda_allocator(device, allocator);
    y = net(x.tensor);
    es::set_cuda_allocator(device, {});
    z = net(y);
  }).join();
  y = {};
  REQUIRE(api.synchronize(per_thread) == 0);
  CHECK(agrees(z, net(x.plain, 2), kAfterLayers));
}
