// The producer and consumer pipeline of the sm_90 kernels.
//
// A block has three warpgroups, of 128 threads each. The *producer* fills a ring of stages in
// shared memory, and two *consumers* multiply them. Each stage has two mbarriers: consumers wait
// until it is `full`, and the producer waits until it is `empty`. No barrier stops the whole block,
// so the producer runs as far ahead as the ring allows.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

// setmaxnreg needs to know that a block has its multiprocessor's registers to itself.
#define ES_SOLE_KERNEL(name, ...)                                                               \
  extern "C" __global__ void __launch_bounds__((__VA_ARGS__::kThreads), 1) name(const Args a) { \
    __VA_ARGS__::run(a);                                                                        \
  }

namespace espalier::kernels {

/// The shuffle tells ptxas that the whole warp agrees, so descriptors can use uniform registers.
ES_FN u32 warpgroup_number() { return __shfl_sync(~0u, threadIdx.x / kWarpgroupThreads, 0); }

/// Every thread starts with 168 registers. The producer gives some up, for the accumulators.
template <int ForProducer>
struct Registers {
  static constexpr int kForConsumer = (3 * 168 - ForProducer) / 2;
  static_assert(ForProducer % 8 == 0 && kForConsumer % 8 == 0);

  ES_FN static void as_producer() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(ForProducer));
  }
  ES_FN static void as_consumer() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kForConsumer));
  }
};

/// A barrier for the producer's threads alone.
struct ProducerBarrier {
  ES_FN void operator()() const {
    asm volatile("bar.sync 1, %0;" ::"n"(kWarpgroupThreads) : "memory");
  }
};

/// The consumers take turns at the tensor cores, so that one's epilogue or softmax runs during the
/// other's products. Each `await` must be matched by one `pass` of the other consumer.
struct Turn {
  u32 consumer;

  ES_FN void await() const {
    asm volatile("bar.sync %0, %1;" ::"r"(2 + consumer), "n"(2 * kWarpgroupThreads) : "memory");
  }
  ES_FN void pass() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(3 - consumer), "n"(2 * kWarpgroupThreads) : "memory");
  }
};

/// A place in the ring. `lap` is the parity of the number of times that it has wrapped.
template <int Stages>
struct RingPlace {
  u32 stage = 0, lap = 0;

  ES_FN RingPlace next() const {
    return stage + 1 < Stages ? RingPlace{stage + 1, lap} : RingPlace{0, lap ^ 1};
  }
};

template <int Stages>
class alignas(16) Ring {
 public:
  using Place = RingPlace<Stages>;

  /// A block barrier must follow. Each stage is read by `readers` warps.
  ES_FN void init(u32 readers) {
    if (threadIdx.x >= Stages) return;
    // Each of the producer's threads arrives for its rows, and one arrives again for the note.
    init(full_[threadIdx.x], kWarpgroupThreads + 1);
    init(empty_[threadIdx.x], readers);
    // The copy engine must see the barriers too.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  /// On the first lap this passes at once, since a new mbarrier's previous phase counts as
  /// complete.
  ES_FN void await_empty(Place at) { await(empty_[at.stage], at.lap ^ 1); }

  /// One of the producer's threads calls this for each stage. `note` is for the consumers, and
  /// `bytes` are those of the stage's `copy_in_bulk`.
  ES_FN void announce(Place at, u32 note, u32 bytes = 0) {
    notes_[at.stage] = note;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                     shared_address(&full_[at.stage])),
                 "r"(bytes)
                 : "memory");
  }

  /// The copy engine (TMA) brings contiguous bytes into the stage.
  ES_FN void copy_in_bulk(Place at, void* to, const void* from, u32 bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(shared_address(&full_[at.stage]))
        : "memory");
  }

  /// Each of the producer's threads calls this, after it has `Copied` its part of the stage by
  /// `cp.async`, or `Stored` it, or both. It does not wait.
  template <bool Copied, bool Stored = !Copied>
  ES_FN void fill(Place at) {
    const u32 full = shared_address(&full_[at.stage]);
    if constexpr (Copied && !Stored) {
      asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full) : "memory");
    } else {
      if constexpr (Copied)
        asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(full) : "memory");
      // wgmma reads through the async proxy, which sees ordinary stores only after this fence.
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      arrive(full);
    }
  }

  ES_FN void await_full(Place at) { await(full_[at.stage], at.lap); }
  /// The same in every lane, as the shuffle tells ptxas.
  ES_FN u32 note(Place at) const {
    return __shfl_sync(~0u, lane_number() == 0 ? notes_[at.stage] : 0, 0);
  }
  /// A consumer's warp calls this once it has waited for the products that read the stage.
  ES_FN void release(Place at) {
    if (lane_number() == 0) arrive(shared_address(&empty_[at.stage]));
  }

 private:
  ES_FN static void init(u64& barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)),
                 "r"(arrivals)
                 : "memory");
  }
  ES_FN static void arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
  }
  ES_FN static void await(u64& barrier, u32 parity) {
    asm volatile(
        "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "  @!done bra AGAIN; }" ::"r"(shared_address(&barrier)),
        "r"(parity)
        : "memory");
  }

  u64 full_[Stages], empty_[Stages];
  u32 notes_[Stages];
};

/// A block must not end while its async copies are in flight.
ES_FN void await_own_copies() {
  commit_group();
  wait_group<0>();
}

}  // namespace espalier::kernels
