// Host programs that misuse contexts, memory and modules, and their correct twins.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "device.hpp"

namespace {

/// The exit status of a copy of this process that runs `body`: 99 after a segmentation fault.
int status_of(void (*body)(CUdeviceptr), CUdeviceptr address) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int) { _exit(99); });
    body(address);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string invalid(CUresult result) { return fault_of(result, CUDA_ERROR_INVALID_VALUE); }

CUresult load(const std::string& body) {
  CUmodule loaded = nullptr;
  const std::string header = ".version 8.0\n.target sm_80\n.address_size 64\n";
  return cuModuleLoadData(&loaded, (header + ".entry k() { .reg .b32 r;\n" + body + " }").c_str());
}

}  // namespace

TEST_CASE_METHOD(Device, "the host cannot read a device pointer", "[driver]") {
  const auto read = [](CUdeviceptr address) { _exit(*reinterpret_cast<volatile int*>(address)); };
  const int on_host = 7;
  CHECK(status_of(read, reinterpret_cast<CUdeviceptr>(&on_host)) == 7);
  CHECK(status_of(read, Buffer<int>(std::vector{7}).address) == 99);
}

TEST_CASE_METHOD(Device, "calls work while the process is exiting", "[driver]") {
  const auto free_at_exit = [](CUdeviceptr address) {
    static const CUdeviceptr kept = address;
    std::atexit([] { _exit(cuMemFree(kept) == CUDA_SUCCESS ? 7 : 1); });
    std::exit(0);
  };
  CHECK(status_of(free_at_exit, Buffer<int>(1).address) == 7);
}

TEST_CASE_METHOD(Device, "each thread needs a current context", "[driver]") {
  CUdeviceptr address = 0;
  CUresult without{}, with{};
  std::thread([&] {
    without = cuMemAlloc(&address, 4);
    cuCtxPushCurrent(context);
    with = cuMemAlloc(&address, 4);
  }).join();
  CHECK_THAT(fault_of(without, CUDA_ERROR_INVALID_CONTEXT), says("cuMemAlloc_v2: no context"));
  CHECK(with == CUDA_SUCCESS);

  CUcontext seen = nullptr;
  ok(cuCtxPopCurrent(&seen));
  CHECK(seen == context);
  ok(cuCtxGetCurrent(&seen));
  CHECK(seen == nullptr);
  fault_of(cuCtxPopCurrent(&seen), CUDA_ERROR_INVALID_CONTEXT);
  fault_of(cuStreamSynchronize(nullptr), CUDA_ERROR_INVALID_CONTEXT);
}

TEST_CASE_METHOD(Device, "the last release destroys what a context held", "[driver]") {
  const Buffer<int> buffer(1);
  ok(cuDevicePrimaryCtxRelease(0));
  CHECK(controls().totals().live_bytes == 0);
  fault_of(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  fault_of(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
  ok(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK_THAT(invalid(cuMemsetD8Async(buffer.address, 0, 4, nullptr)), says("use after free"));
}

TEST_CASE_METHOD(Device, "threads share the driver", "[driver]") {
  const Program program("KERNEL add(int* total) { atomicAdd(total, 1); }");
  CUfunction add = program.function("add");
  Buffer<int> total(std::vector{0});
  const auto work = [&] {
    void* arguments[] = {&total};
    CUstream own = nullptr;
    cuCtxSetCurrent(context);
    for (int turn = 0; turn < 200; ++turn) {
      cuStreamCreate(&own, CU_STREAM_DEFAULT);
      cuLaunchKernel(add, 1, 1, 1, 32, 1, 1, 0, own, arguments, nullptr);
      turn % 2 ? cuStreamSynchronize(own) : cuStreamDestroy(own);
    }
  };
  for (std::thread& thread : tabulate(4, [&](int) { return std::thread(work); })) thread.join();
  CHECK(total.read()[0] == 4 * 200 * 32);
}

TEST_CASE_METHOD(Device, "devices share nothing but copies", "[driver]") {
  const std::string source = "KERNEL twice(int* x) { *x *= 2; }";
  const Program first_program(source);
  const Buffer<int> first(std::vector{21});
  ok(cuCtxSynchronize());

  int count = 0;
  ok(cuDeviceGetCount(&count));
  REQUIRE(count == 2);
  CUcontext other = nullptr;
  fault_of(cuDevicePrimaryCtxRetain(&other, 2), CUDA_ERROR_INVALID_DEVICE);
  ok(cuDevicePrimaryCtxRetain(&other, 1));
  ok(cuCtxPushCurrent(other));
  const Program second_program(source);
  const Buffer<int> second(1);

  fault_of(first_program.try_launch("twice", {1, 1}, second), CUDA_ERROR_INVALID_HANDLE);
  second_program.launch("twice", {1, 1}, first);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_ADDRESS), says("wrong device"));
  invalid(cuMemcpyPeerAsync(second.address, context, first.address, other, 4, nullptr));
  ok(cuMemcpyPeerAsync(second.address, other, first.address, context, 4, nullptr));
  second_program.launch("twice", {1, 1}, second);
  CHECK(second.read()[0] == 42);
  ok(cuCtxPopCurrent(nullptr));
  ok(cuDevicePrimaryCtxRelease(1));
}

TEST_CASE_METHOD(Device, "copies and fills check their ranges", "[driver]") {
  const CUdeviceptr a = Buffer<int>(4).address;
  int host[5] = {};
  CHECK_THAT(invalid(cuMemcpyHtoDAsync(a, host, 20, nullptr)), says("out of bounds"));
  CHECK_THAT(invalid(cuMemcpyDtoHAsync(host, a + 4, 16, nullptr)), says("out of bounds"));
  CHECK_THAT(invalid(cuMemsetD32Async(a, 0, 5, nullptr)), says("out of bounds"));
  CHECK_THAT(invalid(cuMemsetD32Async(a + 2, 0, 1, nullptr)), says("aligned"));
  CHECK_THAT(invalid(cuMemcpyDtoDAsync(a + 4, a, 8, nullptr)), says("overlap"));
  CHECK_THAT(invalid(cuMemcpyHtoDAsync(a, reinterpret_cast<void*>(a), 4, nullptr)),
             says("as host"));
  CHECK_THAT(invalid(cuMemFree(a + 4)), says("matching allocator"));
  CHECK_THAT(invalid(cuMemFreeHost(host)), says("matching allocator"));

  // A copy on the device carries the fact that its second word was never written.
  ok(cuMemsetD8Async(a, 1, 4, nullptr));
  ok(cuMemcpyDtoDAsync(a + 8, a, 8, nullptr));
  ok(cuMemcpyDtoHAsync(host, a + 8, 4, nullptr));
  CHECK(host[0] == 0x01010101);
  CHECK_THAT(fault_of(cuMemcpyDtoHAsync(host, a + 8, 8, nullptr), CUDA_ERROR_LAUNCH_FAILED),
             says("nothing wrote offset 12"));
  ok(cuMemFree(a));
  CHECK_THAT(invalid(cuMemFree(a)), says("already been freed"));
}

TEST_CASE_METHOD(Device, "allocations fail on request", "[driver]") {
  CUdeviceptr address = 0;
  const auto fails = [&](size_t bytes) {
    return cuMemAlloc(&address, bytes) == CUDA_ERROR_OUT_OF_MEMORY;
  };
  controls().fail_allocation(2);
  CHECK(std::vector{fails(100), fails(100), fails(100)} == std::vector{false, true, false});
  controls().limit_memory(300);
  CHECK(std::vector{fails(101), fails(100), fails(1)} == std::vector{true, false, true});
  ok(cuMemFree(address));
  CHECK(!fails(100));
  controls().limit_memory(UINT64_MAX);
  CHECK(fails(size_t{1} << 40));
  invalid(cuMemAlloc(&address, 0));
}

TEST_CASE_METHOD(Device, "only PTX that is wholly understood is loaded", "[driver]") {
  const auto refusal = [](const char* body) {
    return fault_of(load(body), CUDA_ERROR_INVALID_PTX);
  };
  ok(load("add.s32 r, r, 1;"));
  CHECK_THAT(refusal("sad.s32 r, r, 1, 2;"),
             says("unknown instruction, in `sad.s32` at PTX line 5"));
  CHECK_THAT(refusal("add.sat.s32 r, r, 1;"), says("unknown modifier .sat"));
  CHECK_THAT(refusal("add.f16x2 r, r, r;"), says("unknown instruction"));
  CHECK_THAT(refusal("add.s64 r, r, 1;"), says("wrong width"));
  CHECK_THAT(refusal("add.s32 r, s, 1;"), says("unknown name `s`"));
  CHECK_THAT(refusal("add.s32 r, r;"), says("too few operands"));
  CHECK_THAT(refusal("add.s32 r, r 1;"), says("unexpected `1` at PTX line 5"));
  CHECK_THAT(refusal("bra away;"), says("no label"));
  CHECK_THAT(refusal("{ .reg .pred p; .reg .u32 n; bar.red.popc.u32 n, 1, 64, p; }"),
             says("not supported"));
  CHECK_THAT(refusal("call vprintf;"), says("not a function"));
  CHECK_THAT(refusal("call f; } .func f() { call f;"), says("recursive"));
  ok(load(".shared .b8 s[49152]; mov.u32 r, s;"));
  CHECK_THAT(refusal(".shared .b8 s[49153]; mov.u32 r, s;"), says("static shared memory"));

  CUmodule loaded = nullptr;
  CHECK(cuModuleLoadData(&loaded, "\177ELF\2\1\1") == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST_CASE_METHOD(Device, "a module's functions go with it", "[driver]") {
  const Program program("__device__ int seven = 7; KERNEL get(int* x) { *x = seven++; }");
  CUfunction function = nullptr;
  CHECK(cuModuleGetFunction(&function, program.handle, "put") == CUDA_ERROR_NOT_FOUND);
  function = program.function("get");
  const Buffer<int> value(1);
  program.launch("get", {1, 1}, value);
  ok(cuModuleUnload(program.handle));
  CHECK(value.read()[0] == 7);
  fault_of(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr),
           CUDA_ERROR_INVALID_HANDLE);
}

TEST_CASE("results have names", "[driver]") {
  const char* text = nullptr;
  ok(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &text));
  CHECK(std::string(text) == "CUDA_ERROR_OUT_OF_MEMORY");
  ok(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  CHECK(std::string(text) == "out of memory");
  CHECK(cuGetErrorName(static_cast<CUresult>(998), &text) == CUDA_ERROR_INVALID_VALUE);
  CHECK(text == nullptr);
}

TEST_CASE("nothing works until cuInit has accepted the settings", "[.][uninitialized]") {
  int value = 0;
  ok(cuDriverGetVersion(&value));
  CHECK(value == CUDA_VERSION);
  setenv("ESPALIER_STANDIN_ARCH", "60", 1);
  CHECK_THAT(invalid(cuInit(0)), says("70, 75, 80, 89, 90, 120 or 990"));
  unsetenv("ESPALIER_STANDIN_ARCH");
  setenv("ESPALIER_STANDIN_DEVICES", "two", 1);
  CHECK_THAT(invalid(cuInit(0)), says("must be a number"));
  setenv("ESPALIER_STANDIN_DEVICES", "0", 1);
  CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
  fault_of(cuDeviceGetCount(&value), CUDA_ERROR_NOT_INITIALIZED);

  unsetenv("ESPALIER_STANDIN_DEVICES");
  ok(cuInit(0));
  ok(cuDeviceGetCount(&value));
  CHECK(value == 1);
  CHECK(architecture() == 80);
}
