// Memory that queued work still has to read.
#include <numeric>
#include <thread>

#include "support/cuda_host.hpp"
#include "support/spy.hpp"

namespace {

/// A host whose memory is wiped as soon as its owner is released, as if it had been reused.
struct WipingHost : CudaHost {
  void* const wiper = new_stream();
  const Array values = samples.array({cloud.rows(), 6});
  const es::Tensor memory = upload(values);
  void* const data = es::to_blob(memory).get();
  bool released = false;

  es::SparseTensor borrow() {
    const auto wipe = [this](void*) {
      released = true;
      CHECK(api.fill(es::detail::address(data), 0, memory.numel(), wiper) == 0);
      CHECK(api.synchronize(wiper) == 0);
    };
    const es::BlobOptions options{.device = device, .owner = std::shared_ptr<void>(data, wipe)};
    return {es::Tensor(es::from_blob(data, memory.shape(), es::float32, options)), cloud.set};
  }
};

}  // namespace

TEST_CASE_METHOD(WipingHost, "borrowed memory is kept until its kernels have run", "[.][cuda]") {
  void* const stream = GENERATE(false, true) ? new_stream() : nullptr;
  net(input().tensor);
  es::synchronize(device);
  reset();
  const es::SparseTensor y = on(stream, [&] { return net(borrow()); });
  if (stream != nullptr) REQUIRE(api.destroy_stream(stream) == 0);
  if (has_counts()) CHECK(standin->totals().host_waits == 0);
  CHECK(agrees(y, net(values)));
  CHECK(released);
}

TEST_CASE_METHOD(WipingHost, "a graph keeps the owner of what it borrows", "[.][cuda]") {
  es::SparseTensor y;
  {
    std::optional<es::SparseTensor> x = borrow();
    net(*x);
    const es::CudaGraph graph(device, [&] { y = net(*x); });
    x.reset();
    es::synchronize(device);
    CHECK_FALSE(released);
    graph.replay();
    CHECK(agrees(y, net(values)));
  }
  // The driver lets go of a graph on a thread of its own.
  for (int tries = 0; tries < 1000 && !released; ++tries) {
    es::synchronize(device);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  CHECK(released);
}

TEST_CASE_METHOD(CudaHost, "an upload's source may change at once", "[.][cuda]") {
  // The largest goes round all the memory that uploads are staged in.
  const std::int64_t count = GENERATE(1, 700'001, 18'000'001);
  std::vector<int> source(count);
  std::iota(source.begin(), source.end(), 0);
  const std::vector<int> want = source;
  const Spy spy(&Driver::upload, [&](Driver::Address, const void* from, std::size_t, void*) {
    unsigned type = 0;
    int attribute = Driver::kMemoryType;
    void* answer = &type;
    api.pointer_attributes(1, &attribute, &answer, es::detail::address(from));
    CHECK(type != 0);  // The driver is never given pageable memory.
  });

  const es::Tensor sent = on(new_stream(), [&] {
    return es::Tensor::from_bytes(source.data(), {count}, es::int32, device);
  });
  std::ranges::fill(source, -1);
  CHECK(bool(sent.to_vector<int>() == want));
}

TEST_CASE_METHOD(CudaHost, "pinned memory may change once it is uploaded", "[.][cuda]") {
  int (*free_pinned)(void*) = api.library["cuMemFreeHost"];
  std::byte* pinned = nullptr;
  REQUIRE(api.allocate_pinned(&pinned, 1, 0) == 0);
  *pinned = std::byte{1};
  const es::Tensor sent = es::Tensor::from_bytes(pinned, {1}, es::uint8, device);
  *pinned = std::byte{2};
  CHECK(sent.item<int>() == 1);
  free_pinned(pinned);
}
