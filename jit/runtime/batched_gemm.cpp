#include "runtime/batched_gemm.hpp"

#include "core/text.hpp"
#include "kernels/batched_arguments.hpp"
#include "runtime/devices.hpp"
#include "runtime/timed.hpp"
#include "templates/cpu_gemm.hpp"

namespace espalier::detail::runtime {

BufferPtr batched_gemm(const Buffer& left, const Buffer& right, i64 items, i64 m, i64 k, i64 n) {
  using kernels::BatchedArguments;
  constexpr const char* kName = "es_batched_matmul";
  backend::Backend& runner = backend(Device::cpu());
  const templates::Target target = runner.target();
  const i64 vectors = templates::block_n_vectors(target, n), block_n = vectors * target.lanes;
  const backend::KernelPtr kernel =
      runner.kernel({kName, "kernels/cpu/batched.hpp",
                     str("using Args = BatchedArguments;\nES_KERNEL(", kName, ", Batched<",
                         templates::block_rows(target, vectors), ", ", vectors, ">)\n")});

  BufferPtr result = allocate<float>(Device::cpu(), items * m * n);
  const BatchedArguments arguments{
      left.as<float>(), right.as<float>(), result->as<float>(), m, k, n};
  const Timed timed(Device::cpu(), kName, left.bytes + right.bytes + result->bytes);
  kernel->launch(&arguments, {},
                 items * ceil_div(m, BatchedArguments::kRange) * ceil_div(n, block_n),
                 {.scratch_bytes = sizeof(float) * (BatchedArguments::kTileRows + k) * block_n});
  return result;
}

}  // namespace espalier::detail::runtime
