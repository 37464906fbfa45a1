// Espalier inside a program that has CUDA code of its own: a stream, an allocator and graphs.
#include <cuda.h>

#include <iostream>

#include "espalier/espalier.hpp"

namespace es = espalier;

namespace {

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

void use_stream_ordered_allocator(es::Device gpu) {
  const auto allocate = [](std::size_t bytes, void* stream) {
    CUdeviceptr data = 0;
    const bool given = cuMemAllocAsync(&data, bytes, CUstream(stream)) == CUDA_SUCCESS;
    return given ? reinterpret_cast<void*>(data) : nullptr;
  };
  const auto deallocate = [](void* data, void* stream) {
    cuMemFreeAsync(CUdeviceptr(data), CUstream(stream));
  };
  es::set_cuda_allocator(gpu, {allocate, deallocate});
}

}  // namespace

int main() try {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

  const es::Device gpu = es::Device::cuda(0);
  const es::CudaStreamGuard guard(gpu, stream);
  use_stream_ordered_allocator(gpu);

  // Two neighbouring voxels, and a layer that adds them up.
  const es::Tensor coords = es::Tensor(std::vector{0, 0, 0, 0, 0, 0, 0, 1}, {2, 4}).to(gpu);
  const es::Tensor weight = es::Tensor(std::vector(27, 1.f), {1, 3, 3, 3, 1}).to(gpu);
  const es::SparseTensor x(es::Tensor(std::vector{1.f, 2.f}, {2, 1}).to(gpu), coords);
  const auto network = [&](const es::SparseTensor& in) { return in + es::subm_conv(in, weight); };

  const std::shared_ptr<void> input = es::to_blob(x.feats());  // Its memory may now change.
  es::SparseTensor y = network(x);  // Builds the map and packs the weight.
  const es::CudaGraph graph(gpu, [&] { y = network(x); });

  const std::vector next{10.f, 20.f};
  check(cuMemcpyHtoDAsync(CUdeviceptr(input.get()), next.data(), x.feats().nbytes(), stream));
  graph.replay();
  std::cout << "replayed " << y.feats().to_vector<float>()[1] << '\n';

  CUgraph captured = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const es::SparseTensor z = network(y);
  check(cuStreamEndCapture(stream, &captured));
  check(cuGraphInstantiateWithFlags(&executable, captured, 0));
  check(cuGraphLaunch(executable, stream));
  std::cout << "captured " << z.feats().to_vector<float>()[1] << '\n';
  check(cuGraphExecDestroy(executable));
  check(cuGraphDestroy(captured));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
