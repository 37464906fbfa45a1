// CUDA graphs, whether the library captures them or the caller does.
#include <algorithm>
#include <set>

#include "espalier/optim.hpp"
#include "support/cuda_host.hpp"

TEST_CASE_METHOD(CudaHost, "a graph replays on new inputs, and owns all that it uses",
                 "[.][cuda]") {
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
    const es::CudaGraph few_rows(device, [&] { net(x, 30); });
    CHECK(live_bytes() - with_deep == 2 * shallow_bytes);

    for (void* stream : {new_stream(), new_stream()}) {
      const Array values = samples.array({cloud.rows(), 6});
      on(stream, [&] {
        overwrite(feats, values);
        graph.replay();
      });
      CHECK(agrees(y, net(values, 8), kAfterLayers));
    }
    if (has_counts()) {
      reset();
      graph.replay();
      CHECK(standin->totals().host_waits + standin->totals().allocations == 0);
      CHECK(standin->launch_count() == 8);
    }
  }
  CHECK(live_bytes() == before);
}

TEST_CASE_METHOD(CudaHost, "the caller's own capture outlives the network", "[.][cuda]") {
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
  if (has_counts()) CHECK(live_bytes() == before);
}

TEST_CASE_METHOD(CudaHost, "a graph packs weights that change, and keeps uploads", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "scales, windows and a backward pass are captured", "[.][cuda]") {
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

TEST_CASE_METHOD(CudaHost, "each replay draws new random numbers", "[.][cuda]") {
  const es::Tensor x = upload(Array::zeros({64, 8}) + 1).requires_grad_(), ones = x.detach();
  const bool checkpointed = GENERATE(false, true);
  es::Generator generator;
  es::Tensor y, gradient, noise;
  const auto step = [&] {
    const auto drop = [&](const es::Tensor& h) { return es::dropout(h, 0.5f, true, generator); };
    y = checkpointed ? es::checkpoint(drop, x) : es::Tensor(drop(x));
    gradient = es::grad(y, x, ones)[0];
    noise = es::rand({64, 8}, device, generator);
  };
  generator.manual_seed(7);
  step();
  const Array eager = download(y);
  generator.manual_seed(7);
  const es::CudaGraph graph(device, step);

  std::set<std::vector<double>> seen;
  for (int replay = 0; replay < 4; ++replay) {
    graph.replay();
    const Array mask = download(y);
    if (replay == 0) CHECK(mask.values == eager.values);
    CHECK(std::abs(std::ranges::count(mask.values, 0) - 256) < 60);
    CHECK(agrees(gradient, mask, exactly()));
    CHECK(seen.insert(mask.values).second);
    CHECK(seen.insert(download(noise).values).second);
  }
}

TEST_CASE_METHOD(CudaHost, "a later replay changes nothing that a statement saved", "[.][cuda]") {
  const es::Tensor x = upload(Array::vector({1, 2})), ones = upload(Array::vector({1, 1}));
  const es::Tensor leaf = upload(Array::vector({3, 4})).requires_grad_();
  es::to_blob(x);
  es::Tensor twice;
  const es::CudaGraph graph(device, [&] { twice = x * 2; });
  graph.replay();
  const es::Tensor y = leaf * twice;
  overwrite(x, Array::vector({50, 60}));
  graph.replay();
  CHECK(agrees(es::grad(y, leaf, ones)[0], Array::vector({2, 4})));
}

TEST_CASE_METHOD(CudaHost, "state that a replay could not advance is refused", "[.][cuda]") {
  es::nn::BatchNorm norm(6);
  norm.to(device);
  es::optim::SGD optimizer(norm.parameters());
  es::optim::WeightAverage average(norm.parameters());
  const es::SparseTensor x = input().tensor;
  norm(x).sum().backward();
  const es::CudaGraph graph(device, [&] {
    CHECK_REFUSED(norm(x), "BatchNorm", "capture");
    CHECK_REFUSED(optimizer.step(), "step", "capture");
    CHECK_REFUSED(average.update_parameters(), "WeightAverage", "capture");
  });
  CHECK(norm.num_batches_tracked.item<int>() == 1);
}

TEST_CASE_METHOD(CudaHost, "what cannot be captured is refused, and does no harm", "[.][cuda]") {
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
  if (standin != nullptr) standin->take_fault(nullptr);
  CHECK(agrees(net(x.tensor), net(x.plain)));
}

TEST_CASE_METHOD(CudaHost, "a capture writes only to memory that was borrowed or exported",
                 "[.][cuda]") {
  const auto x = input();
  const es::Tensor wide = samples.dense({cloud.rows(), 8}).tensor;
  const std::shared_ptr<void> memory = es::to_blob(wide);
  net(x.tensor);
  es::Tensor own;
  const es::CudaGraph graph(device, [&] {
    // A strided view becomes a copy, and a result that went there would be lost.
    const es::Tensor strided =
        es::from_blob(memory.get(), {cloud.rows(), 6}, es::float32, {device, {8, 1}});
    CHECK_REFUSED(es::eval_into(strided, net(x.tensor)), "eval_into", "row-major");
    own = net(x.tensor).feats();
    es::to_blob(own);
    es::eval_into(own, net(x.tensor, 2));
  });
  graph.replay();
  CHECK(agrees(own, net(x.plain, 2), kAfterLayers));
}

TEST_CASE_METHOD(CudaHost, "each allocation of a capture fails in turn", "[.][standin]") {
  REQUIRE(standin != nullptr);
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
