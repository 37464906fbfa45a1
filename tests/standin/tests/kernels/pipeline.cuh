// A small warp-specialised product, with each mistake that the stand-in must report.
//
// A producer warpgroup fills a ring of two stages: it writes A itself, and a bulk copy brings B. A
// consumer warpgroup multiplies them. Every element is 1, so each result is 16 for each step.
enum Mistake {
  none,
  no_proxy_fence,
  early_accumulator,
  early_release,
  no_wait_for_empty,
  no_wait_for_full,
  too_few_bytes,
  too_many_bytes,
  too_many_arrivals,
  no_barrier_after_init,
  greedy_registers,
  lonely_named_barrier,
  early_store_reuse
};

#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

constexpr int kSteps = 5, kBytesOfB = 256;

__device__ void init(void* barrier, int arrivals) {
  PTX("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals));
}

__device__ void arrive(void* barrier) {
  PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(barrier)));
}

__device__ void wait(void* barrier, int parity) {
  for (int done = 0; done == 0;) {
    PTX("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(shared_address(barrier)), "r"(parity));
  }
}

/// No swizzle: core matrices are 128 bytes apart along k, and 256 across it.
__device__ unsigned long long descriptor(const void* tile) {
  return shared_address(tile) >> 4 | 8 << 16 | 16ull << 32;
}

struct Ring {
  int4 a[2][128], b[2][kBytesOfB / 16];
  float4 results[128];
  unsigned long long full[2], empty[2];
};

template <Mistake mistake>
__device__ void produce(Ring& ring, const int4* ones) {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  for (int step = 0; step < kSteps; ++step) {
    const int stage = step % 2;
    if (mistake != no_wait_for_empty) wait(&ring.empty[stage], (step / 2 + 1) % 2);
    ring.a[stage][tid()] = *ones;
    if (mistake != no_proxy_fence) asm volatile("fence.proxy.async;" ::: "memory");
    if (tid() == 0) {
      const unsigned full = shared_address(&ring.full[stage]);
      const int excess = mistake == too_few_bytes ? -16 : mistake == too_many_bytes ? 16 : 0;
      PTX("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(full), "r"(kBytesOfB + excess));
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
          "[%3];" ::"r"(shared_address(ring.b[stage])),
          "l"(ones), "n"(kBytesOfB), "r"(full));
    }
    arrive(&ring.full[stage]);
  }
}

template <Mistake mistake>
__device__ void consume(Ring& ring, float4* results) {
  asm volatile(
      "setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(mistake == greedy_registers ? 224 : 216));
  const int own = tid() - 128;
  float4 sums{};
  for (int step = 0; step < kSteps; ++step) {
    const int stage = step % 2;
    if (mistake != no_wait_for_full || step < 2) wait(&ring.full[stage], step / 2 % 2);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    PTX("{ .reg .pred p; setp.eq.b32 p, 0, 0; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
        "{%0, %1, %2, %3}, %4, %5, p, 1, 1, 0, 0; }"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "l"(descriptor(ring.a[stage])), "l"(descriptor(ring.b[stage])));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    if (mistake == early_accumulator) results[own] = sums;
    if (mistake == early_release && own == 0) arrive(&ring.empty[stage]);
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory");
    if (mistake != early_release && own == 0) arrive(&ring.empty[stage]);
  }

  ring.results[own] = sums;
  asm volatile("fence.proxy.async;" ::: "memory");
  PTX("bar.sync 1, %0;" ::"n"(mistake == lonely_named_barrier ? 160 : 128));
  if (own != 0) return;
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 2048;" ::"l"(results),
      "r"(shared_address(ring.results)));
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  if (mistake != early_store_reuse) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  ring.results[0] = {};
}

template <Mistake mistake>
__device__ void pipeline(const int4* ones, float4* results) {
  __shared__ __align__(128) Ring ring;
  if (tid() < 2) {
    init(&ring.full[tid()], mistake == too_many_arrivals ? 129 : 128);
    init(&ring.empty[tid()], 1);
  }
  if (mistake != no_barrier_after_init) __syncthreads();
  if (tid() < 128) {
    produce<mistake>(ring, ones);
  } else {
    consume<mistake>(ring, results);
  }
}

// Each thread starts with 128 registers.
#define PIPELINE(mistake)                                                              \
  KERNEL __launch_bounds__(256, 2) with_##mistake(const int4* ones, float4* results) { \
    pipeline<mistake>(ones, results);                                                  \
  }
