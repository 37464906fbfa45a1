// Each check on kernels, with one kernel that trips it and a twin that does not.
#include <algorithm>

#include "device.hpp"

namespace {

/// Compiles `body` with `bad` false and then true. `data` points to 64 ones, and `fresh` to 64 ints
/// that were never written. There are 64 threads, and 256 bytes of dynamic shared memory.
void check_twins(const std::string& body, const std::string& report,
                 CUresult result = CUDA_ERROR_LAUNCH_FAILED) {
  INFO(body);
  const Program program(R"(
    template <bool bad> __device__ void twin(int* data, int* fresh) {
      __shared__ __align__(16) int s[256];
      extern __shared__ __align__(16) int dynamic[];
      const int t = tid();
      )" + body + R"(
    }
    KERNEL correct(int* data, int* fresh) { twin<false>(data, fresh); }
    KERNEL faulty(int* data, int* fresh) { twin<true>(data, fresh); })");
  const auto launch = [&](const char* kernel) {
    program.launch(kernel, {2, 64, 256}, Buffer<int>(std::vector(64, 1)), Buffer<int>(64));
  };
  // No verdict may depend on which warp runs first. Seed 1 puts the second first.
  for (int seed : {0, 1}) {
    controls().shuffle(seed);
    launch("correct");
    ok(cuCtxSynchronize());
    launch("faulty");
    CHECK_THAT(device_fault(result), says(report) && says("kernel faulty"));
  }
}

void check_bounds(const std::string& body, const std::string& report) {
  check_twins(body, "out of bounds: " + report, CUDA_ERROR_ILLEGAL_ADDRESS);
}

void check_race(const std::string& body) { check_twins(body, "shared race"); }

}  // namespace

TEST_CASE_METHOD(Device, "a fault names its check and its place", "[checks]") {
  const std::string source = "KERNEL stray(int* x) { x[gid() == 75 ? 1000 : 0] = 1; }";
  const std::string ptx = to_ptx(source);
  const auto line = 1 + std::count(ptx.begin(), ptx.begin() + ptx.find("st.global"), '\n');
  Program(source).launch("stray", {3, 32}, Buffer<int>(10));
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_ADDRESS),
             says("out of bounds: 4 bytes at offset 4000 of the 40-byte allocation") &&
                 says("kernel stray, block (2, 0, 0), thread (11, 0, 0), PTX line " +
                      std::to_string(line)));
}

TEST_CASE_METHOD(Device, "accesses out of bounds", "[checks]") {
  check_bounds("fresh[t + bad] = 0;", "4 bytes at offset 256");
  check_bounds("fresh[t] = data[t - bad];", "4 bytes at offset -4");
  check_bounds("atomicAdd(data + t + bad, 1);", "4 bytes at offset 256");
  check_bounds("*(bad ? (int*)(long long)(4 * data[0]) : fresh) = 0;",
               "0x4 is not a device address");
  check_bounds("dynamic[t + bad] = 0;", "shared address");
  check_bounds("volatile int* v = s; v[192 + t + bad] = 0; dynamic[t] = 0;", "shared address");
  check_bounds(
      "int own[9]; for (int i = 0; i < 9; ++i) own[i] = data[i];"
      "fresh[t] = own[data[t] + 7 + bad];",
      "4 bytes at offset 36");
  check_bounds("if (t == 0) copy_async(s, data + 60 + 4 * bad);", "16 bytes at offset 256");
}

TEST_CASE_METHOD(Device, "misaligned accesses", "[checks]") {
  for (const char* body : {"*(int4*)fresh = *(int4*)(data + (bad ? 2 : 4));",
                           "*(short*)((char*)dynamic + 2 * t + bad * data[0]) = 0;",
                           "if (t == 0) copy_async(s, data + (bad ? 2 : 4), 8);"}) {
    check_twins(body, "misaligned", CUDA_ERROR_MISALIGNED_ADDRESS);
  }
}

TEST_CASE_METHOD(Device, "reads of memory never written", "[checks]") {
  check_twins(
      "if (bad) *(short*)&fresh[t] = 1; else fresh[t] = 1;"
      "__syncthreads(); data[t] = fresh[63 - t];",
      "never written");
  check_twins("if (!bad) fresh[t] = 0; atomicAdd(fresh + t, 1);", "never written");
  // What another block left in shared memory does not count.
  check_twins(
      "if (!bad || blockIdx.x == 0) dynamic[t] = t; __syncthreads();"
      "fresh[t] = dynamic[63 - t];",
      "never written");
}

TEST_CASE_METHOD(Device, "a vector load may discard elements never written", "[checks]") {
  for (const std::string memory : {"fresh", "dynamic"}) {
    check_twins("int* p = " + memory + R"(; int a, b, c, d;
      if (t != 0) return;
      p[0] = p[1] = p[3] = 1;
      asm volatile("ld.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(p) : "memory");
      data[0] = a + d + (bad ? c : b);)",
                "never written");
  }
}

TEST_CASE_METHOD(Device, "the read-only cache does not see the launch's own writes", "[checks]") {
  check_twins(
      "fresh[t] = __ldg(data + t); __syncthreads();"
      "if ((bad ? __ldg(fresh + 63 - t) : fresh[63 - t]) != 1) __trap();",
      "stale read");
}

TEST_CASE_METHOD(Device, "races between warps", "[checks]") {
  check_race("dynamic[t] = t; bad ? __syncwarp() : __syncthreads(); dynamic[63 - t] = -1;");
  check_race(
      "s[t] = 0; __syncthreads(); s[t] = t + 1; if (!bad) __syncthreads(); fresh[t] = s[63 - t];");
  check_race(
      "dynamic[t] = t; __syncthreads(); fresh[t] = dynamic[0];"
      "bad ? __syncwarp() : __syncthreads(); if (t == 0) dynamic[0] = 1;");
  check_race("dynamic[0] = bad ? t / 32 : 7;");
  check_race(
      "s[t] = 0; __syncthreads(); atomicAdd(s, 1); if (!bad) __syncthreads(); fresh[t] = s[0];");
  // Neighbouring halves of a word are different places.
  check_race("((short*)dynamic)[bad ? t % 32 : t] = t;");
}

TEST_CASE_METHOD(Device, "races within a warp", "[checks]") {
  check_race("s[t] = t; if (!bad) __syncwarp(); fresh[t] = s[t ^ 1];");
  check_race(
      "s[t] = t; if (bad) data[t] = __shfl_sync(all_lanes, t, 0); else __syncwarp();"
      "fresh[t] = s[t ^ 1];");
  check_race("s[t] = t; __syncwarp(0xff << (t & 24)); fresh[t] = s[t ^ (bad ? 8 : 7)];");
  check_race(
      "dynamic[t] = t; __syncwarp(); fresh[t] = dynamic[t ^ 1]; if (!bad) __syncwarp(); dynamic[t] "
      "= 0;");
  // Order is transitive: from lane 0 through lane 1 to lane 2.
  check_race(R"(
    if (t == 0) dynamic[0] = 1;
    if (t == 0 || t == 1) __syncwarp(3);
    if (t == 2 || t == (bad ? 3 : 1)) __syncwarp(bad ? 12 : 6);
    __shfl_sync(all_lanes, 0, 0);
    if (t == 2) fresh[0] = dynamic[0];)");
}

TEST_CASE_METHOD(Device, "cp.async data is used before its wait", "[checks]") {
  const std::string two_groups = R"(
    if (t < 32) {
      copy_async(s + 4 * t, data);
      commit_copies();
      copy_async(s + 128 + 4 * t, data);
      commit_copies();
      await_copies<1>();
    })";
  check_twins(two_groups + "__syncthreads(); fresh[t] = s[t + 128 * bad];", "copy in flight");
  check_twins(two_groups + "if (t < 32) ((volatile int*)s)[4 * t + 128 * bad] = 0;",
              "copy in flight");
  check_twins(
      "copy_async(s + 4 * t, data); if (!bad) commit_copies(); await_copies<0>();"
      "fresh[t] = s[4 * t];",
      "copy in flight");
  // A barrier before the wait shows other threads nothing.
  check_race(
      "copy_async(s + 4 * t, data); commit_copies(); __syncthreads(); await_copies<0>();"
      "if (!bad) __syncthreads(); fresh[t] = s[4 * (t ^ 1)];");
  // A stage is refilled while others may still be reading it.
  check_race(
      "dynamic[t] = t; __syncthreads(); fresh[t] = dynamic[t]; if (!bad) __syncthreads();"
      "__shfl_sync(all_lanes, 0, 0); if (t == 0) copy_async(dynamic + 4, data);");
}

TEST_CASE_METHOD(Device, "divergent barriers", "[checks]") {
  check_twins("if (t < (bad ? 48 : 32)) __syncthreads();",
              "divergent barrier: only lanes 0x0000ffff");
  check_twins(R"(if (t < (bad ? 32 : 64) * data[0]) asm volatile("bar.sync 0; // one");
                 else asm volatile("bar.sync 0; // another");)",
              "divergent barrier: other threads wait");
}

TEST_CASE_METHOD(Device, "divergent collectives", "[checks]") {
  for (const char* body :
       {"if (t < 16) fresh[t] = __shfl_sync(bad ? all_lanes : 0xffff, t, 0); __syncthreads();",
        "if (t < 16 + bad) fresh[t] = __ballot_sync(0xffff, data[t]);",
        R"(s[4 * t] = s[4 * t + 1] = s[4 * t + 2] = s[4 * t + 3] = 0;
           __syncthreads();
           if (t < 32 - bad) asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                                          : "=r"(fresh[t]) : "r"(shared_address(s)) : "memory");)"}) {
    check_twins(body, "divergent warp", CUDA_ERROR_ILLEGAL_INSTRUCTION);
  }
}

TEST_CASE_METHOD(Device, "undefined values are poisoned", "[checks]") {
  check_bounds("if (t < 16) fresh[__shfl_sync(0xffff, t, 15 + bad)] = 0;", "");
  check_bounds("int own[9]; own[data[0]] = 0; fresh[own[data[1] + bad]] = 0;", "");
}

TEST_CASE_METHOD(Device, "operands that hardware leaves undefined", "[checks]") {
  for (
      const char* body :
      {"if (t == 0) copy_async(s, data, 15 + bad + data[0]);",
       R"(asm volatile("{ ways: .branchtargets a, a; brx.idx %0, ways; a: }" :: "r"(data[0] + bad));)"}) {
    check_twins(body, "bad operand", CUDA_ERROR_ILLEGAL_INSTRUCTION);
  }
}

TEST_CASE_METHOD(Device, "traps and waits that cannot end", "[checks]") {
  check_twins("if (data[t] == !bad * 2 + 1) __trap();", "trap");
  check_twins("if (t == 32) data[0] = 2; if (t == 0) while (((volatile int*)data)[bad] != 2) {}",
              "no progress", CUDA_ERROR_LAUNCH_TIMEOUT);
}

TEST_CASE_METHOD(Device, "pointers to memory that the kernel may not have", "[checks]") {
  const Program program("KERNEL touch(int* x) { *x = 1; }");
  const Buffer<int> buffer(1);
  // Freeing waits for the device, so this order is safe.
  program.launch("touch", {}, buffer);
  ok(cuMemFree(buffer.address));
  const Buffer<int> successor(1);
  program.launch("touch", {}, buffer);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_ADDRESS), says("use after free"));

  int on_host = 0;
  program.launch("touch", {}, &on_host);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_ADDRESS), says("not a device address"));
  void* pinned = nullptr;
  ok(cuMemHostAlloc(&pinned, sizeof(int), 0));
  program.launch("touch", {}, pinned);
  ok(cuCtxSynchronize());
  CHECK(*static_cast<int*>(pinned) == 1);
}
