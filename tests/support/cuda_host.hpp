// The fixture of the tests that share a GPU with other CUDA code. They check values on any driver.
// The stand-in also counts waits and allocations, and it runs only the work that a wait needs, so
// any order that the library leaves out shows there as memory that was never written.
#pragma once

#include <list>

#include "core/numbers.hpp"
#include "cuda/context.hpp"
#include "standin/standin.h"
#include "support/testing.hpp"

using es::detail::cuda::Driver;

/// A program with CUDA code of its own, and a small network.
struct CudaHost {
  const Standin* standin = standin_find();
  const es::Device device = es::default_device();
  const Driver& api = es::detail::cuda::driver();
  const es::detail::cuda::GraphDriver& graphs = es::detail::cuda::graph_driver();
  const es::detail::cuda::CurrentContext current{primary_context()};

  Samples samples{170};
  Cloud cloud = samples.cloud({30, 20});
  Twin<es::Tensor> weight = samples.weight({6, 3, 3, 3, 6});

  /// What `overwrite` has queued copies from.
  std::list<std::vector<float>> sources;

  CudaHost() = default;
  CudaHost(const CudaHost&) = delete;
  ~CudaHost() {
    int (*synchronize_context)() = api.library["cuCtxSynchronize"];
    synchronize_context();
  }

  /// Whether the driver counts. If not, the test's output says that its counts were left out.
  bool has_counts() const {
    if (standin == nullptr) WARN("counts are skipped: only the stand-in driver keeps them");
    return standin != nullptr;
  }

  void* primary_context() const {
    void* context = nullptr;
    REQUIRE(device.is_cuda());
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
  void overwrite(const es::Tensor& tensor, const Array& values) {
    const std::vector<float>& floats = sources.emplace_back(upload(values).to_vector<float>());
    REQUIRE(api.upload(es::detail::address(es::to_blob(tensor).get()), floats.data(),
                       tensor.nbytes(), es::current_cuda_stream(device)) == 0);
  }

  /// Finishes the queued work, and restarts the counts.
  void reset() const {
    if (standin != nullptr) standin->reset();
  }

  /// Once the idle memory is freed. It is 0 on a driver that keeps no counts.
  std::uint64_t live_bytes() const {
    reset();
    es::cuda_empty_cache(device);
    return standin != nullptr ? standin->totals().live_bytes : 0;
  }
};

inline constexpr Precision kAfterLayers = nearly(es::float32, 1e-4);
