// The caller's streams, allocator and graphs. The stand-in runs only the work that a wait needs, so
// any order that the library leaves out shows as memory that was never written.
#include <array>
#include <map>
#include <set>
#include <span>
#include <thread>

#include "core/numbers.hpp"
#include "cuda/context.hpp"
#include "standin/standin.h"
#include "support/testing.hpp"

namespace {

using es::detail::Driver;

/// A program with CUDA code of its own, and a small network.
struct CudaHost {
  const Standin* standin = standin_find();
  const es::Device device = es::default_device();
  const Driver& api = es::detail::driver();
  const es::detail::GraphDriver& graphs = es::detail::graph_driver();
  const es::detail::CurrentContext current{primary_context()};

  Samples samples{170};
  Cloud cloud = samples.cloud({30, 20});
  Twin<es::Tensor> weight = samples.weight({6, 3, 3, 3, 6});

  void* primary_context() const {
    void* context = nullptr;
    REQUIRE(device.is_cuda());
    REQUIRE(standin != nullptr);
    REQUIRE(api.retain_context(&context, 0) == 0);
    return context;
  }

  void* new_stream(unsigned flags = Driver::kNonBlocking) const {
    void* stream = nullptr;
    REQUIRE(api.create_stream(&stream, flags) == 0);
    return stream;
  }

  template <class Work>
  auto on(void* stream, const Work& work) const {
    const es::CudaStreamGuard guard(device, stream);
    return work();
  }

  Twin<es::SparseTensor> input() { return samples.sparse(cloud, {6}); }
  es::SparseTensor net(es::SparseTensor x, int layers = 1) const {
    for (int layer = 0; layer < layers; ++layer) x = es::subm_conv(x, weight.tensor);
    return x;
  }
  Array net(Array x, int layers = 1) const {
    for (int layer = 0; layer < layers; ++layer)
      x = oracle::subm_conv(cloud.voxels, x, weight.plain);
    return x;
  }

  /// Copies over a tensor, as the host's own kernels might.
  void overwrite(const es::Tensor& tensor, const Array& values) const {
    const std::vector<float> floats = upload(values).to_vector<float>();
    REQUIRE(api.upload(es::detail::address(es::to_blob(tensor).get()), floats.data(),
                       tensor.nbytes(), es::current_cuda_stream(device)) == 0);
  }

  std::uint64_t live_bytes() const {
    standin->reset();
    es::cuda_empty_cache(device);
    return standin->totals().live_bytes;
  }
};

/// One with a stream-ordered allocator, too.
struct LendingHost : CudaHost {
  int (*allocate)(void**, std::size_t, void*) = api.library["cuMemAllocAsync"];
  int (*free)(void*, void*) = api.library["cuMemFreeAsync"];
  /// Each block's stream.
  std::map<void*, void*> lent;
  const es::CudaAllocator allocator{[this](std::size_t bytes, void* stream) {
                                      void* data = nullptr;
                                      if (allocate(&data, bytes, stream) == 0) lent[data] = stream;
                                      return data;
                                    },
                                    [this](void* data, void* stream) {
                                      CHECK(lent.extract(data).mapped() == stream);
                                      CHECK(free(data, stream) == 0);
                                    }};
};

constexpr Precision kAfterLayers = nearly(es::float32, 1e-4);

}  // namespace

TEST_CASE_METHOD(CudaHost, "guards nest, and speak for one thread", "[.][standin]") {
  void *outer = new_stream(), *inner = new_stream(), *elsewhere = outer;
  const auto x = input();
  const es::SparseTensor y = on(outer, [&] {
    on(inner, [&] { CHECK(es::current_cuda_stream(device) == inner); });
    CHECK(es::current_cuda_stream(device) == outer);
    std::thread([&] { elsewhere = es::current_cuda_stream(device); }).join();
    return net(x.tensor);
  });
  CHECK(elsewhere == nullptr);
  CHECK(es::current_cuda_stream(device) == nullptr);

  // The host reads the result itself, in the order of a stream of its own.
  std::vector<float> read(y.feats().numel());
  const auto memory = on(inner, [&] { return es::to_blob(y.feats(), {.read_only = true}); });
  REQUIRE(api.download(read.data(), es::detail::address(memory.get()), 4 * read.size(), inner) ==
          0);
  CHECK(agrees(es::Tensor(read, y.feats().shape()), net(x.plain)));
}

TEST_CASE_METHOD(CudaHost, "results, maps and packed weights pass between streams",
                 "[.][standin]") {
  const auto x = input(), other = input();
  void *first = new_stream(), *second = new_stream();
  const es::SparseTensor y = on(first, [&] { return net(x.tensor); });
  REQUIRE(api.destroy_stream(first) == 0);
  // This shares only the map and the packed weight, which the first stream has yet to build.
  on(second, [&] { CHECK(agrees(net(other.tensor), net(other.plain))); });
  const es::SparseTensor z = on(second, [&] { return net(y); });
  CHECK(agrees(net(z), net(x.plain, 3), kAfterLayers));

  // One handle, and two streams.
  void* const per_thread = reinterpret_cast<void*>(2);
  es::SparseTensor theirs;
  std::thread([&] { theirs = on(per_thread, [&] { return net(other.tensor, 2); }); }).join();
  on(per_thread, [&] { CHECK(agrees(theirs, net(other.plain, 2), kAfterLayers)); });
}

TEST_CASE_METHOD(CudaHost, "memory is not written while another stream may read it",
                 "[.][standin]") {
  const auto x = input(), other = input();
  void *writer = new_stream(), *reader = new_stream();
  es::SparseTensor y = on(writer, [&] { return net(x.tensor); });
  es::SparseTensor z = on(reader, [&] { return net(y); });
  y = {};
  y = on(writer, [&] { return net(other.tensor); });  // In the same block, if there is a pool.
  on(writer, [&] { CHECK(agrees(y, net(other.plain))); });
  CHECK(agrees(z, net(x.plain, 2), kAfterLayers));

  es::to_blob(y.feats());
  z = on(reader, [&] { return net(y); });
  on(writer, [&] {
    es::eval_into(y.feats(), net(x.tensor));
    es::synchronize(device);
  });
  CHECK(agrees(z, net(other.plain, 2), kAfterLayers));
}

TEST_CASE_METHOD(CudaHost, "warm streams wait for neither the host nor each other",
                 "[.][standin]") {
  const auto x = samples.sparse(cloud, {32}, es::float16);
  const auto wide = samples.weight({32, 3, 3, 3, 32}, es::float16);
  const auto bias = samples.dense({32}, es::float16);
  const auto run = [&] { return es::eval(es::subm_conv(x.tensor, wide.tensor, bias.tensor)); };
  void *first = new_stream(), *second = new_stream();
  for (void* stream : {first, second}) on(stream, run);

  standin->reset();
  const es::SparseTensor a = on(first, run), b = on(second, run);
  const StandinTotals totals = standin->totals();
  CHECK(totals.host_waits + totals.implicit_waits + totals.allocations == 0);
  REQUIRE(api.synchronize(second) == 0);
  CHECK(standin->launch(1) == nullptr);

  // So their blocks may overlap on a GPU, and must count their arrivals apart.
  std::set<std::uint64_t> counters;
  for (std::size_t index = 0; index < standin->launch_count(); ++index) {
    const StandinLaunch& launch = *standin->launch(index);
    for (const StandinBuffer& buffer : std::span(launch.buffers, launch.buffer_count)) {
      if (buffer.atomics.bytes > 0) counters.insert(buffer.base);
    }
  }
  CHECK(counters.size() == 2);
  CHECK(same_bits(a.feats(), b.feats()));

  es::SparseTensor replayed;
  const es::CudaGraph graph(device, [&] { replayed = run(); });
  for (int replay = 0; replay < 2; ++replay) graph.replay();
  CHECK(same_bits(replayed.feats(), a.feats()));
}

TEST_CASE_METHOD(CudaHost, "threads with streams and captures share cold tensors", "[.][standin]") {
  const auto x = input();
  std::array<es::SparseTensor, 4> results;
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (es::SparseTensor& y : results) {
    threads.emplace_back([&, stream = new_stream()] {
      const es::CudaStreamGuard guard(device, stream);
      const es::SparseTensor h = net(x.tensor);
      es::CudaGraph(device, [&] { y = net(h, 2); }).replay();
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const es::SparseTensor& y : results) CHECK(agrees(y, net(x.plain, 3), kAfterLayers));
}

TEST_CASE_METHOD(LendingHost, "the caller's allocator takes the pool's place", "[.][standin]") {
  void *own = new_stream(), *foreign = new_stream();
  const auto x = input();
  for (void* stream : {own, foreign}) on(stream, [&] { return net(x.tensor); });

  es::set_cuda_allocator(device, allocator);
  standin->reset();
  es::SparseTensor y = on(own, [&] { return net(x.tensor, 3); });
  CHECK(standin->totals().host_waits == 0);
  CHECK(lent.size() == 1);
  standin->fail_allocation(1);
  CHECK_REFUSED(net(y), "out of memory");
  es::set_cuda_allocator(device, {});

  const es::SparseTensor z = on(foreign, [&] { return net(y); });
  y = {};
  CHECK(lent.empty());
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
                 "[.][standin]") {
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

TEST_CASE_METHOD(CudaHost, "a graph replays on new inputs, and owns all that it uses",
                 "[.][standin]") {
  net(input().tensor);
  const std::uint64_t before = live_bytes();
  {
    const Cloud own(cloud.voxels);
    es::SparseTensor x = samples.sparse(own, {6}).tensor, y;
    const es::Tensor feats = x.feats();
    es::to_blob(feats);
    net(x);
    const es::CudaGraph graph(device, [&] { y = net(x, 8); });
    // Intermediate results take turns in the graph's memory.
    const std::uint64_t with_deep = live_bytes();
    const es::CudaGraph shallow(device, [&] { net(x, 3); });
    const std::uint64_t shallow_bytes = live_bytes() - with_deep;
    const es::CudaGraph deep(device, [&] { net(x, 30); });
    CHECK(live_bytes() - with_deep == 2 * shallow_bytes);

    for (void* stream : {new_stream(), new_stream()}) {
      const Array values = samples.array({cloud.rows(), 6});
      on(stream, [&] {
        overwrite(feats, values);
        graph.replay();
      });
      CHECK(agrees(y, net(values, 8), kAfterLayers));
    }
    standin->reset();
    graph.replay();
    CHECK(standin->totals().host_waits + standin->totals().allocations == 0);
    CHECK(standin->launch_count() == 8);
  }
  CHECK(live_bytes() == before);
}

TEST_CASE_METHOD(CudaHost, "the caller's own capture outlives the network", "[.][standin]") {
  const unsigned flags = GENERATE(0U, Driver::kNonBlocking);
  void *stream = new_stream(flags), *graph = nullptr, *executable = nullptr;
  net(input().tensor);
  const std::uint64_t before = live_bytes();
  es::Tensor result;
  Array want = Array::vector({0});
  {
    const Cloud own(cloud.voxels);
    const auto x = samples.sparse(own, {6});
    const auto second = samples.weight({6, 3, 3, 3, 6});
    const auto run = [&] { return es::eval(es::subm_conv(net(x.tensor), second.tensor)); };
    want = oracle::subm_conv(cloud.voxels, net(x.plain), second.plain);
    es::SparseTensor warm = run();  // Still queued, on the default stream.

    const es::CudaStreamGuard guard(device, stream);
    REQUIRE(graphs.begin_capture(stream, 0) == 0);  // The strictest mode.
    result = run().feats();
    warm = {};
    es::cuda_empty_cache(device);
    REQUIRE(graphs.end_capture(stream, &graph) == 0);
  }
  REQUIRE(graphs.instantiate(&executable, graph, 0) == 0);
  REQUIRE(graphs.destroy_graph(graph) == 0);
  es::cuda_empty_cache(device);
  REQUIRE(graphs.launch(executable, stream) == 0);
  REQUIRE(graphs.destroy_executable(executable) == 0);
  es::cuda_empty_cache(device);
  on(stream, [&] { CHECK(agrees(result, want, kAfterLayers)); });
  result = {};
  CHECK(live_bytes() == before);
}

TEST_CASE_METHOD(CudaHost, "a graph packs weights that change, and keeps uploads", "[.][standin]") {
  const auto x = input();
  es::to_blob(weight.tensor);
  net(x.tensor);
  const auto fixed = input();
  es::SparseTensor y, z;
  const es::Profile profile;
  const es::CudaGraph graph(device, [&] {
    y = net(x.tensor);
    z = net(es::SparseTensor(upload(fixed.plain), cloud.set));
  });
  CHECK(profile.events().empty());
  for (int step = 0; step < 2; ++step) {
    weight.plain = samples.weight({6, 3, 3, 3, 6}).plain;
    overwrite(weight.tensor, weight.plain);
    graph.replay();
    CHECK(agrees(y, net(x.plain)));
    CHECK(agrees(z, net(fixed.plain)));
  }
}

TEST_CASE_METHOD(CudaHost, "scales, windows and a backward pass are captured", "[.][standin]") {
  const es::SparseTensor x = input().tensor;
  es::to_blob(x.feats());
  const es::Tensor leaf = weight.tensor.requires_grad_();
  const auto step = [&] {
    const es::SparseTensor coarse = es::downsample(es::subm_conv(x, leaf), 2);
    const es::SparseTensor heads = es::layer_norm(es::upsample(coarse, 2) + x).reshape({1, 6});
    const es::SparseTensor y = es::window_attention(heads, heads, heads, 2);
    return es::grad(es::sum(y.feats()), leaf)[0];
  };
  step();
  es::Tensor replayed;
  const es::CudaGraph graph(device, [&] { replayed = step(); });
  overwrite(x.feats(), input().plain);
  graph.replay();
  CHECK(same_bits(replayed, step()));
}

TEST_CASE_METHOD(CudaHost, "what cannot be captured is refused, and does no harm", "[.][standin]") {
  const auto x = input();
  const es::Tensor coords = upload(cloud.voxels);
  const es::CudaGraph empty(device, [] {});
  CHECK_REFUSED(es::CudaGraph(device, [&] { net(x.tensor); }), "capture", "once before");
  CHECK(agrees(net(x.tensor), net(x.plain)));

  es::SparseTensor y;
  const es::CudaGraph graph(device, [&] {
    const es::Tensor cold = samples.weight({6, 3, 3, 3, 6}).tensor;
    CHECK_REFUSED(es::eval(es::subm_conv(x.tensor, cold)), "PackWeight", "once before");
    CHECK_REFUSED(x.tensor.feats().to_vector<float>(), "capture", "to_vector");
    CHECK_REFUSED(es::SparseTensor(x.tensor.feats(), coords), "capture", "coordinate set");
    CHECK_REFUSED(es::synchronize(device), "capture", "waiting");
    CHECK_REFUSED(empty.replay(), "capture", "replay");
    CHECK_REFUSED(es::CudaGraph(device, [] {}), "another capture");
    y = net(x.tensor);
  });
  graph.replay();
  CHECK(agrees(y, net(x.plain)));

  const auto spoil = [&] {
    api.synchronize(es::current_cuda_stream(device));
    net(x.tensor);
  };
  CHECK_REFUSED(es::CudaGraph(device, spoil), "capture", "invalidated");
  CHECK_REFUSED(es::CudaGraph(es::Device::cpu(), [] {}), "GPU", "cpu");
  CHECK_REFUSED(es::CudaGraph().replay(), "default-constructed");

  void *blocking = new_stream(0), *captured = nullptr;
  REQUIRE(graphs.begin_capture(blocking, 0) == 0);
  CHECK_REFUSED(net(x.tensor), "default stream", "CudaStreamGuard");
  graphs.end_capture(blocking, &captured);
  standin->take_fault(nullptr);
  CHECK(agrees(net(x.tensor), net(x.plain)));
}

TEST_CASE_METHOD(CudaHost, "each allocation of a capture fails in turn", "[.][standin]") {
  const auto x = input();
  net(x.tensor);
  es::SparseTensor y;
  const auto capture = [&] { return es::CudaGraph(device, [&] { y = net(x.tensor, 3); }); };
  const std::uint64_t before = live_bytes();
  capture();
  const std::uint64_t allocations = standin->totals().allocations;
  REQUIRE(allocations >= 2);
  for (std::uint64_t failing = 1; failing <= allocations; ++failing) {
    y = {};
    CHECK(live_bytes() == before);
    standin->fail_allocation(failing);
    try {
      capture().replay();  // The library may try a failed allocation again by itself.
    } catch (const es::Error& error) {
      CHECK_THAT(error.what(), says("out of memory"));
      capture().replay();
    }
    CHECK(agrees(y, net(x.plain, 3), kAfterLayers));
  }
}
