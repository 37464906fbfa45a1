// The checks on warp-specialised kernels. kernels/pipeline.cuh has one mistake for each.
#include <bit>

#include "device.hpp"

namespace {

struct Mistake {
  std::string name, report;
  CUresult result = CUDA_ERROR_LAUNCH_FAILED;
};

constexpr uint16_t kOne = 0x3c00;

}  // namespace

TEST_CASE_METHOD(Device, "each mistake in a pipeline is reported, whichever warp runs first",
                 "[pipelines]") {
  const std::vector<Mistake> mistakes{
      {"no_proxy_fence", "missing proxy fence"},
      {"early_accumulator", "accumulator in flight"},
      {"early_release", "stage in use"},
      {"no_wait_for_empty", "copy in flight"},
      {"no_wait_for_full", "shared race"},
      {"too_few_bytes", "expects 240 bytes, but its copies have 256"},
      {"too_many_bytes", "wrong byte count"},
      {"too_many_arrivals", "deadlock", CUDA_ERROR_LAUNCH_TIMEOUT},
      {"no_barrier_after_init", "mbarrier"},
      {"greedy_registers", "deadlock", CUDA_ERROR_LAUNCH_TIMEOUT},
      {"lonely_named_barrier", "deadlock", CUDA_ERROR_LAUNCH_TIMEOUT},
      {"early_store_reuse", "a bulk store may still read it"}};
  std::string source = "#include \"pipeline.cuh\"\nPIPELINE(none)";
  for (const Mistake& mistake : mistakes) source += " PIPELINE(" + mistake.name + ')';
  const Program program(source, {"-arch=compute_90a"});
  const Buffer<uint16_t> ones(std::vector(128, kOne));

  for (const int seed : {0, 1, 2, 3}) {
    controls().shuffle(seed);
    const Buffer<float> results(512);
    program.launch("with_none", {2, 256}, ones, results);
    CHECK(results.read() == std::vector(512, 80.F));
    CHECK(last_launch().mma_multiply_adds == 2 * 5 * 64 * 8 * 16);
    for (const Mistake& mistake : mistakes) {
      INFO(mistake.name << " with the seed " << seed);
      program.launch("with_" + mistake.name, {2, 256}, ones, results);
      CHECK_THAT(device_fault(mistake.result), says(mistake.report));
    }
  }
}

TEST_CASE_METHOD(Device, "wgmma needs sm_90a, and a tensor map needs a legal box", "[pipelines]") {
  CUmodule refused = nullptr;
  const std::string ptx = to_ptx(R"(KERNEL f() { asm volatile("wgmma.fence.sync.aligned;"); })");
  CHECK_THAT(fault_of(cuModuleLoadData(&refused, ptx.c_str()), CUDA_ERROR_INVALID_PTX),
             says("sm_90a"));

  const Buffer<uint16_t> matrix(1 << 16);
  const auto encode = [&](cuuint64_t stride, cuuint32_t columns) {
    CUtensorMap map;
    const cuuint64_t sizes[] = {256, 256};
    const cuuint32_t box[] = {columns, 8}, steps[] = {1, 1};
    return cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, std::bit_cast<void*>(matrix.address), sizes,
        &stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  ok(encode(512, 64));
  CHECK_THAT(fault_of(encode(520, 64), CUDA_ERROR_INVALID_VALUE), says("stride"));
  CHECK_THAT(fault_of(encode(512, 128), CUDA_ERROR_INVALID_VALUE), says("wider than the swizzle"));
}
