// Threads that work together: collectives, divergence, barriers and atomics.
#include <algorithm>

#include "device.hpp"

namespace {

/// Runs `body`, which sets `r`, in every thread of a block.
std::vector<int> results_of(const std::string& body, unsigned threads = 32) {
  const Program program("KERNEL run(int* out) { int t = tid(), r = -1; [&] {" + body +
                        "}(); out[t] = r; }");
  const Buffer<int> results(threads);
  program.launch("run", {1, threads}, results);
  return results.read();
}

template <class F>
void check_lanes(const std::string& body, F expected, unsigned threads = 32) {
  INFO(body);
  CHECK(results_of(body, threads) == tabulate(threads, [&](int t) { return int(expected(t)); }));
}

}  // namespace

TEST_CASE_METHOD(Device, "shuffles stay within their segments", "[warps]") {
  check_lanes("r = __shfl_sync(all_lanes, t, 11, 8);", [](int t) { return t / 8 * 8 + 3; });
  check_lanes("r = __shfl_up_sync(all_lanes, t, 3, 16);",
              [](int t) { return t % 16 < 3 ? t : t - 3; });
  check_lanes("r = __shfl_down_sync(all_lanes, t, 3, 8);",
              [](int t) { return t % 8 > 4 ? t : t + 3; });
  check_lanes("r = __shfl_xor_sync(all_lanes, t, 5);", [](int t) { return t ^ 5; });
  // A butterfly may reach an earlier segment, but not a later one.
  check_lanes("r = __shfl_xor_sync(all_lanes, t, 8, 8);", [](int t) { return t & ~8; });
}

TEST_CASE_METHOD(Device, "votes, matches and reductions see their own group", "[warps]") {
  const std::string halves = "unsigned m = t < 16 ? 0xffff : 0xffff0000; r = ";
  check_lanes(halves + "__ballot_sync(m, t % 4 == 1);",
              [](int t) { return 0x2222 << t / 16 * 16; });
  check_lanes(halves + "__all_sync(m, t != 20);", [](int t) { return t < 16; });
  check_lanes(halves + "__any_sync(m, t == 20);", [](int t) { return t >= 16; });
  check_lanes(halves + "__uni_sync(m, t == 20);", [](int t) { return t < 16; });
  check_lanes(halves + "__match_any_sync(m, (t % 2LL) << 40);",
              [](int t) { return 0x5555U << (t / 16 * 16 + t % 2); });
  check_lanes(halves + "__match_all_sync(m, t == 20, &r);",
              [](int t) { return t < 16 ? 0xffff : 0; });
  check_lanes(halves + "__reduce_add_sync(m, t);", [](int t) { return t < 16 ? 120 : 376; });
  check_lanes(halves + "__reduce_min_sync(m, 5 - t);", [](int t) { return t < 16 ? -10 : -26; });
  check_lanes(halves + "__reduce_max_sync(m, 5U - t);", [](int t) { return t < 16 ? -1 : -11; });
}

TEST_CASE_METHOD(Device, "groups of a warp loop apart and come together again", "[warps]") {
  // Group g of eight lanes doubles g + 1 times; the last leaves before it starts.
  const std::string body = R"(
    const int group = t / 8;
    if (group == 3) return;
    int x = 1;
    #pragma unroll 1
    for (int i = 0; i <= group; ++i) x += __shfl_xor_sync(0xff << 8 * group, x, 1);
    r = x + 100 * __shfl_sync(0xffffff, x, (t + 8) % 24);)";
  check_lanes(body, [](int t) { return t < 8 ? 402 : t < 16 ? 804 : t < 24 ? 208 : -1; });
}

TEST_CASE_METHOD(Device, "a collective may be met through different instructions", "[warps]") {
  const std::string body = R"(
    if (t % 2) asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(r) : "r"(t));
    else asm volatile("shfl.sync.bfly.b32 %0, %1, 3, 31, -1; // even" : "=r"(r) : "r"(-t));)";
  check_lanes(body, [](int t) { return t % 2 ? 1 - t : t ^ 3; });
}

TEST_CASE_METHOD(Device, "lanes that have exited are not waited for", "[warps]") {
  const Program program(R"(
    KERNEL run(unsigned* out) {
      if (tid() >= 5) return;
      out[tid()] = __ballot_sync(all_lanes, true);
    })");
  const Buffer<unsigned> results(5);
  program.launch("run", {}, results);
  CHECK(results.read() == std::vector(5, 0x1fU));
}

TEST_CASE_METHOD(Device, "lanes reconverge however the text is laid out", "[warps]") {
  // The rare path stands after the place where the two join, and jumps back to it.
  const std::string body = R"(
    asm volatile("{ .reg .pred p; setp.eq.s32 p, %1, 3; @p bra rare;"
                 "join: activemask.b32 %0; bra done;"
                 "rare: bra join; done: }" : "=r"(r) : "r"(t));)";
  check_lanes(body, [](int) { return -1; });
  check_lanes("if (t % 2) r = __activemask();", [](int t) { return t % 2 ? 0xaaaaaaaa : ~0U; });
}

TEST_CASE_METHOD(Device, "an indexed branch sends each lane its own way", "[warps]") {
  const std::string body = R"(
    asm volatile("{ ways: .branchtargets a, b, c; brx.idx %1, ways;"
                 "a: mov.b32 %0, 10; bra done; b: mov.b32 %0, 20; bra done; c: mov.b32 %0, 30;"
                 "done: }" : "=r"(r) : "r"(t % 3));)";
  check_lanes(body, [](int t) { return 10 + 10 * (t % 3); });
}

TEST_CASE_METHOD(Device, "barriers reduce over a ragged block", "[warps]") {
  check_lanes(
      "r = __syncthreads_count(t % 3 == 0);", [](int) { return 24; }, 70);
  check_lanes(
      "r = 2 * __syncthreads_and(t < 70) + __syncthreads_and(t < 69);", [](int) { return 2; }, 70);
  check_lanes(
      "r = 2 * __syncthreads_or(t == 69) + __syncthreads_or(t == 70);", [](int) { return 2; }, 70);
}

TEST_CASE_METHOD(Device, "a spin lock lets its holder finish", "[warps]") {
  const Program program(R"(
    KERNEL run(int* lock, volatile int* total) {
      while (atomicCAS(lock, 0, 1) != 0) {}
      *total += tid();
      __threadfence();
      atomicExch(lock, 0);
    })");
  const Buffer<int> total(std::vector{0});
  program.launch("run", {1, 40}, Buffer<int>(std::vector{0}), total);
  CHECK(total.read()[0] == 780);
}

TEST_CASE_METHOD(Device, "the last block to arrive sums the others' work", "[warps]") {
  const Program program(R"(
    KERNEL run(int* parts, unsigned* arrivals, int* total) {
      extern __shared__ int sum[];
      __shared__ bool last;
      if (tid() == 0) sum[0] = 0;
      __syncthreads();
      atomicAdd(sum, gid());
      __syncthreads();
      if (tid() == 0) {
        parts[blockIdx.x] = sum[0];
        __threadfence();
        last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
      }
      __syncthreads();
      if (last && tid() < gridDim.x) atomicAdd(total, ((volatile int*)parts)[tid()]);
    })");
  controls().shuffle(GENERATE(0, 1, 2));
  const Buffer<int> arrivals(std::vector{0}), total(std::vector{0});
  program.launch("run", {10, 100, 4}, Buffer<int>(10), arrivals, total);
  CHECK(total.read()[0] == 499500);
  CHECK(arrivals.read()[0] == 0);
}

TEST_CASE_METHOD(Device, "one generic load reaches a different space in each lane", "[warps]") {
  const Program program(R"(
    __device__ int table[2] = {7, 8};
    __device__ const int* second = &table[1];
    __device__ __noinline__ int read(const int* pointer) { return *pointer; }
    KERNEL run(int* out, const __grid_constant__ int given) {
      __shared__ int shared;
      if (tid() == 0) shared = 50;
      __syncthreads();
      const int own = 100 + tid();
      const int* places[] = {second, &shared, &own, &given};
      out[tid()] = read(places[tid() % 4]);
    })");
  const Buffer<int> results(8);
  program.launch("run", {1, 8}, results, -3);
  CHECK(results.read() == std::vector{8, 50, 102, -3, 8, 50, 106, -3});
}

TEST_CASE_METHOD(Device, "threads and blocks are numbered with x fastest", "[warps]") {
  const Program program(R"(
    KERNEL run(int* out) {
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      asm("mov.u32 %0, %%laneid;" : "=r"(out[60 * block + thread]));
    })");
  Buffer<int> lanes(24 * 60);
  void* arguments[] = {&lanes};
  ok(cuLaunchKernel(program.function("run"), 2, 3, 4, 5, 4, 3, 0, nullptr, arguments, nullptr));
  CHECK(lanes.read() == tabulate(lanes.size, [](int at) { return at % 60 % 32; }));
}

namespace {

std::vector<int> order_of_warps() {
  const Program program(
      "KERNEL run(int* n, int* order) { if (tid() % 32 == 0) order[atomicAdd(n, 1)] = gid() / 32; "
      "}");
  const Buffer<int> order(64);
  program.launch("run", {8, 256}, Buffer<int>(std::vector{0}), order);
  return order.read();
}

}  // namespace

TEST_CASE_METHOD(Device, "a seed shuffles blocks and warps", "[warps]") {
  const auto in_order = tabulate(64, [](int at) { return at; });
  CHECK(order_of_warps() == in_order);
  controls().shuffle(3);
  const auto shuffled = order_of_warps();
  CHECK(std::ranges::is_permutation(shuffled, in_order));
  CHECK(!std::ranges::is_sorted(shuffled, {}, [](int warp) { return warp / 8; }));
  CHECK(!std::is_sorted(shuffled.begin(), shuffled.begin() + 8));
  CHECK(order_of_warps() == shuffled);
  controls().shuffle(4);
  CHECK(order_of_warps() != shuffled);
}

TEST_CASE_METHOD(Device, "the environment gives the first seed", "[.][shuffled]") {
  const auto shuffled = order_of_warps();
  controls().shuffle(7);
  CHECK(!std::ranges::is_sorted(shuffled));
  CHECK(order_of_warps() == shuffled);
}
