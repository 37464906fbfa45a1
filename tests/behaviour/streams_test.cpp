// Work on the caller's streams.
#include <array>
#include <future>
#include <thread>

#include "runtime/devices.hpp"
#include "support/cuda_host.hpp"
#include "support/spy.hpp"

TEST_CASE_METHOD(CudaHost, "guards nest, and speak for one thread", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "results, maps and packed weights pass between streams", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "memory is not written while another stream may read it", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "warm streams wait for neither the host nor each other", "[.][cuda]") {
  const auto x = samples.sparse(cloud, {32}, es::float16);
  const auto wide = samples.weight({32, 3, 3, 3, 32}, es::float16);
  const auto bias = samples.dense({32}, es::float16);
  const auto run = [&] { return es::eval(es::subm_conv(x.tensor, wide.tensor, bias.tensor)); };
  void *first = new_stream(), *second = new_stream();
  for (void* stream : {first, second}) on(stream, run);

  reset();
  const es::SparseTensor a = on(first, run), b = on(second, run);
  if (has_counts()) {
    const StandinTotals totals = standin->totals();
    CHECK(totals.host_waits + totals.implicit_waits + totals.allocations == 0);
    REQUIRE(api.synchronize(second) == 0);
    CHECK(standin->launch(1) == nullptr);
  }
  // So their blocks may overlap on a GPU, and must count their arrivals apart.
  const auto counters = [&] { return es::detail::runtime::backend(device).zeroed_counters(1); };
  CHECK(on(first, counters) != on(second, counters));
  CHECK(same_bits(a.feats(), b.feats()));

  es::SparseTensor replayed;
  const es::CudaGraph graph(device, [&] { replayed = run(); });
  for (int replay = 0; replay < 2; ++replay) graph.replay();
  CHECK(same_bits(replayed.feats(), a.feats()));
}

TEST_CASE_METHOD(CudaHost, "threads with streams and captures share cold tensors", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "a result passes through a hundred streams", "[.][cuda]") {
  const auto x = samples.dense({40});
  es::Tensor y = x.tensor;
  for (int step = 0; step < 100; ++step) {
    void* stream = new_stream();
    y = on(stream, [&] { return es::eval(y + 1); });
    REQUIRE(api.destroy_stream(stream) == 0);
  }
  CHECK(agrees(y, x.plain + 100));
}

TEST_CASE_METHOD(CudaHost, "other threads launch while one waits for the GPU", "[.][cuda]") {
  const auto x = input();
  const es::Tensor other = samples.dense({40}).tensor;
  const auto launch = [&] { es::eval(other + 1); };
  launch();

  // Each wait for an event is held up until another thread has allocated and launched.
  std::vector<std::future<void>> launches;
  const Spy spy(&Driver::synchronize_event, [&](void*) {
    launches.push_back(std::async(std::launch::async, launch));
    CHECK(launches.back().wait_for(std::chrono::seconds(20)) == std::future_status::ready);
  });
  es::SparseTensor y;
  SECTION("before it frees memory") {
    on(new_stream(), [&] { es::eval(es::zeros({1 << 18}, device) + 1); });
    es::cuda_empty_cache(device);
  }
  SECTION("before it captures") {
    net(x.tensor);
    const es::CudaGraph graph(device, [&] { y = net(x.tensor); });
  }
  CHECK_FALSE(launches.empty());
}
