// The counts of small kernels, worked out by hand.
#include "device.hpp"

namespace {

using Pair = std::pair<uint64_t, uint64_t>;

Pair bytes_and_sectors(const StandinTraffic& traffic) { return {traffic.bytes, traffic.sectors}; }

/// Runs `body` in one warp, with 4 KB of zeros at `in` and 4 KB at `out`.
const StandinLaunch& counts_of(const std::string& body) {
  Program("KERNEL run(int* in, int* out) { const int t = tid(); " + body + " }")
      .launch("run", {1, 32, 8192}, Buffer<int>(std::vector(1024, 0)), Buffer<int>(1024));
  return last_launch();
}

Pair loads_of(const std::string& body) { return bytes_and_sectors(counts_of(body).loads); }

/// The conflicts of one store of a `type` to element `index` of shared memory.
uint64_t conflicts_of(const std::string& type, const std::string& index) {
  const StandinLaunch& counts =
      counts_of("extern __shared__ " + type + " s[]; s[" + index + "] = *(" + type + "*)in;");
  CHECK(counts.shared_accesses == 1);
  return counts.shared_conflicts;
}

}  // namespace

TEST_CASE_METHOD(Device, "sectors are counted for each warp request", "[counters]") {
  CHECK(loads_of("out[t] = in[t];") == Pair{128, 4});
  CHECK(loads_of("out[t] = in[31 - t];") == Pair{128, 4});
  CHECK(loads_of("out[t] = in[t + 1];") == Pair{128, 5});
  CHECK(loads_of("out[t] = in[t % 4 * 8 + t / 4];") == Pair{128, 4});
  CHECK(loads_of("out[t] = in[8 * t];") == Pair{128, 32});
  CHECK(loads_of("out[t] = in[0];") == Pair{128, 1});
  CHECK(loads_of("if (t < 9) out[t] = in[t];") == Pair{36, 2});
  CHECK(loads_of("out[t] = in[2 * t] + in[2 * t + 1];") == Pair{256, 16});
  CHECK(loads_of("((int4*)out)[t] = ((int4*)in)[t];") == Pair{512, 16});
  CHECK(loads_of("out[t] = ((short*)in)[t];") == Pair{64, 2});

  const StandinLaunch& counts = counts_of("out[2 * t] = atomicAdd(in + t / 2, 1);");
  CHECK(bytes_and_sectors(counts.loads) == Pair{0, 0});
  CHECK(bytes_and_sectors(counts.stores) == Pair{128, 8});
  CHECK(bytes_and_sectors(counts.atomics) == Pair{128, 2});
}

TEST_CASE_METHOD(Device, "traffic is broken down by allocation", "[counters]") {
  const Program program(R"(
    __constant__ float uncounted[2] = {1, 2};
    KERNEL scale(const float* x, const float* gain, float* y) {
      y[gid()] = x[gid()] * gain[tid() % 4] * uncounted[tid() % 2];
    })");
  const Buffer<float> x(std::vector(192, 1.F)), unused(1), gain(std::vector(4, 1.F)), y(192);
  program.launch("scale", {3, 64, 40}, x, gain, y);
  const StandinLaunch& counts = last_launch();
  CHECK(std::string(counts.kernel) == "scale");
  CHECK(std::vector(counts.grid, counts.grid + 3) == std::vector<uint32_t>{3, 1, 1});
  CHECK(std::vector(counts.block, counts.block + 3) == std::vector<uint32_t>{64, 1, 1});
  CHECK(counts.shared_bytes == 40);
  CHECK(bytes_and_sectors(counts.loads) == Pair{1536, 30});

  REQUIRE(counts.buffer_count == 3);
  const StandinBuffer* buffers = counts.buffers;
  CHECK(Pair{buffers[0].base, buffers[0].size} == Pair{x.address, 768});
  CHECK(Pair{buffers[1].base, buffers[1].size} == Pair{gain.address, 16});
  CHECK(bytes_and_sectors(buffers[0].loads) == Pair{768, 24});
  CHECK(bytes_and_sectors(buffers[1].loads) == Pair{768, 6});
  CHECK(bytes_and_sectors(buffers[2].loads) == Pair{0, 0});
  CHECK(bytes_and_sectors(buffers[2].stores) == Pair{768, 24});

  controls().reset();
  CHECK(controls().launch_count() == 0);
  CHECK(controls().launch(0) == nullptr);
}

TEST_CASE_METHOD(Device, "bank conflicts are the extra wavefronts", "[counters]") {
  CHECK(conflicts_of("int", "t") == 0);
  CHECK(conflicts_of("int", "2 * t") == 1);
  CHECK(conflicts_of("int", "32 * t") == 31);
  CHECK(conflicts_of("int", "33 * t") == 0);
  CHECK(conflicts_of("int", "t / 16 * 32") == 1);
  CHECK(conflicts_of("char", "t") == 0);
  CHECK(conflicts_of("long long", "t") == 0);
  CHECK(conflicts_of("long long", "2 * t") == 2);
  CHECK(conflicts_of("int4", "t") == 0);
  CHECK(conflicts_of("int4", "8 * t") == 4 * 7);
  CHECK(conflicts_of("int4", "8 * t + t % 8") == 0);
}

TEST_CASE_METHOD(Device, "ldmatrix conflicts unless its rows are swizzled", "[counters]") {
  const bool swizzled = GENERATE(false, true);
  // The rows are 64 bytes apart, so four of each eight share their banks, in the store and the
  // load.
  const StandinLaunch& counts =
      counts_of(std::string("extern __shared__ int4 s[]; int4* row = s + 4 * t") +
                (swizzled ? " + t / 2 % 4;" : ";") + R"(
    *row = *(int4*)in;
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(out[t]), "=r"(out[32 + t]) : "r"(shared_address(row)) : "memory");)");
  CHECK(counts.shared_accesses == 2);
  CHECK(counts.shared_conflicts == (swizzled ? 0 : 4 * 3 + 2 * 3));
}

TEST_CASE_METHOD(Device, "instructions are counted once for each warp and path", "[counters]") {
  const char* ptx = R"(.version 8.0 .target sm_80 .address_size 64
    .entry count() {
      .local .align 4 .b8 frame[8];
      .shared .align 4 .b8 tile[24];
      .reg .b32 t, n, c<4>;
      .reg .pred p;
      mov.u32 t, %laneid;
      and.b32 n, t, 3;
    again:
      sub.s32 n, n, 1;
      setp.ge.s32 p, n, 0;
      @p bra again;
      @p st.shared.b32 [tile], n;
      st.local.b32 [frame+4], n;
      ld.local.u16 n, [frame+4];
      add.rz.ftz.sat.f32 c0, t, t;
      mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {c0,c1,c2,c3}, {t,t}, {t}, {c0,c0,c0,c0};
      ret;
    })";
  CUmodule loaded = nullptr;
  CUfunction function = nullptr;
  ok(cuModuleLoadData(&loaded, ptx));
  ok(cuModuleGetFunction(&function, loaded, "count"));
  ok(cuLaunchKernel(function, 5, 1, 1, 64, 1, 1, 8, nullptr, nullptr, nullptr));
  const StandinLaunch& counts = last_launch();
  // Ten warps, whose slowest lanes go round four times.
  CHECK(counts.instructions == 10 * (2 + 4 * 3 + 6));
  CHECK(counts.local_bytes == 320 * (4 + 2));
  CHECK(counts.mma_operations == 10);
  CHECK(counts.mma_multiply_adds == 10 * 16 * 8 * 8);
  CHECK(counts.shared_accesses == 0);
  CHECK(counts.shared_bytes == 24 + 8);
}

TEST_CASE_METHOD(Device, "waits and allocations are counted", "[counters]") {
  const Buffer<int> first(std::vector(10, 1)), second(5);
  CHECK(controls().totals().allocations == 2);
  CHECK(controls().totals().live_bytes == 60);
  CHECK(controls().totals().host_waits == 0);
  ok(cuCtxSynchronize());
  ok(cuStreamSynchronize(nullptr));
  CHECK(controls().totals().host_waits == 1);
  CHECK(first.read().size() == 10);
  CHECK(controls().totals().host_waits == 2);

  ok(cuMemsetD8Async(second.address, 0, 20, nullptr));
  ok(cuMemFree(second.address));
  CHECK(Pair{controls().totals().host_waits, controls().totals().implicit_waits} == Pair{2, 1});
  controls().reset();
  CHECK(Pair{controls().totals().host_waits, controls().totals().allocations} == Pair{0, 0});
  CHECK(controls().totals().live_bytes == 40);
}
