// The limits and instructions of whichever architecture ESPALIER_STANDIN_ARCH names.
#include <cstdlib>
#include <map>

#include "device.hpp"

namespace {

void check_refused(CUresult result, const std::string& reason) {
  CHECK_THAT(fault_of(result, CUDA_ERROR_INVALID_VALUE), says("launch limit") && says(reason));
}

}  // namespace

TEST_CASE_METHOD(Device, "the device says what it is", "[architecture]") {
  const char* chosen = std::getenv("ESPALIER_STANDIN_ARCH");
  CHECK(std::to_string(architecture()) == (chosen ? chosen : "80"));
  CUdevice device = -1;
  char name[64];
  ok(cuDeviceGet(&device, 0));
  ok(cuDeviceGetName(name, sizeof name, device));
  CHECK_THAT(name, says("stand-in"));
  int value = 0;
  fault_of(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0),
           CUDA_ERROR_NOT_SUPPORTED);
}

TEST_CASE_METHOD(Device, "grids and blocks have limits", "[architecture]") {
  const Program program("KERNEL any() {} KERNEL __launch_bounds__(96) bounded() {}");
  ok(program.try_launch("any", {1, 1024}));
  check_refused(program.try_launch("any", {1, 1025}), "block's x is 1025");
  check_refused(program.try_launch("any", {0, 32}), "grid's x is 0");
  ok(program.try_launch("bounded", {1, 96}));
  check_refused(program.try_launch("bounded", {1, 97}), "may have 96");

  const auto launch = [&](unsigned grid_y, unsigned block_y, unsigned block_z) {
    return cuLaunchKernel(program.function("any"), 1, grid_y, 1, 1, block_y, block_z, 0, nullptr,
                          nullptr, nullptr);
  };
  ok(launch(65535, 1, 1));
  ok(launch(1, 16, 64));
  check_refused(launch(65536, 1, 1), "grid's y");
  check_refused(launch(1, 1, 65), "block's z");
  check_refused(launch(1, 17, 64), "1088 threads");
}

TEST_CASE_METHOD(Device, "shared memory above 48 KB must be asked for", "[architecture]") {
  const Program program(R"(
    KERNEL fill(int last) {
      __shared__ volatile char fixed[1024];
      extern __shared__ char dynamic[];
      fixed[last % 1024] = dynamic[last] = 0;
    })");
  const auto launch = [&](int bytes) {
    return program.try_launch("fill", {1, 1, unsigned(bytes)}, bytes - 1);
  };
  const auto allow = [&](int bytes) {
    return cuFuncSetAttribute(program.function("fill"),
                              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  };
  int most = 0;
  ok(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
  CHECK(most ==
        std::map<int, int>{
            {75, 65536}, {80, 166912}, {89, 101376}, {90, 232448}, {120, 101376}}[architecture()]);

  ok(launch(47 * 1024));
  check_refused(launch(47 * 1024 + 1), "dynamic shared memory");
  check_refused(allow(most - 1023), "dynamic shared memory");
  ok(allow(most - 1024));
  ok(launch(most - 1024));
  CHECK(last_launch().shared_bytes == uint64_t(most));
}

TEST_CASE_METHOD(Device, "a kernel's parameters have CUDA 12.0's limit", "[architecture]") {
  const auto load = [](int bytes) {
    CUmodule loaded = nullptr;
    const std::string ptx =
        ".version 8.0 .target sm_75 .address_size 64 .entry k(.param .align 8 .b8 p[" +
        std::to_string(bytes) + "]) { ret; }";
    return cuModuleLoadData(&loaded, ptx.c_str());
  };
  ok(load(4096));
  CHECK_THAT(fault_of(load(4104), CUDA_ERROR_INVALID_PTX), says("4104 bytes of parameters"));
}

TEST_CASE_METHOD(Device, "instructions need their architecture", "[architecture]") {
  const auto load = [](int target, const std::string& code) {
    CUmodule loaded = nullptr;
    const std::string ptx = ".version 8.7 .target sm_" + std::to_string(target) +
                            " .address_size 64 .entry k() { .reg .b16 h; .reg .b32 r; " + code +
                            "; }";
    return cuModuleLoadData(&loaded, ptx.c_str());
  };
  const std::string mma = "mma.sync.aligned.row.col.";
  const std::pair<int, std::string> instructions[] = {
      {75, mma + "m16n8k8.f32.f16.f16.f32 {r,r,r,r}, {r,r}, {r}, {r,r,r,r}"},
      {80, mma + "m16n8k8.f32.bf16.bf16.f32 {r,r,r,r}, {r,r}, {r}, {r,r,r,r}"},
      {80, mma + "m16n8k16.f32.f16.f16.f32 {r,r,r,r}, {r,r,r,r}, {r,r}, {r,r,r,r}"},
      {75, mma + "m8n8k16.s32.u8.s8.s32 {r,r}, {r}, {r}, {r,r}"},
      {80, mma + "m16n8k16.s32.s8.s8.s32 {r,r,r,r}, {r,r}, {r}, {r,r,r,r}"},
      {80, mma + "sp.m16n8k16.f32.f16.f16.f32 {r,r,r,r}, {r,r}, {r,r}, {r,r,r,r}, r, 3"},
      {80, "cp.async.commit_group"},
      {80, "redux.sync.add.s32 r, r, -1"},
      {80, "min.NaN.f32 r, r, r"},
      {80, "cvt.rn.f16x2.f32 r, r, r"},
      {80, "cvt.rn.bf16.f32 h, r"},
      {90, "cvt.rn.bf16.s32 h, r"}};
  for (const auto& [first, code] : instructions) {
    INFO(code);
    const CUresult result = load(architecture(), code);
    if (architecture() >= first) {
      ok(result);
    } else {
      CHECK_THAT(fault_of(result, CUDA_ERROR_INVALID_PTX),
                 says("needs sm_" + std::to_string(first)));
    }
  }
  ok(load(75, "ret"));
  CHECK_THAT(fault_of(load(121, "ret"), CUDA_ERROR_INVALID_PTX), says("the target is sm_121"));
}
