// What a test can ask of the stand-in CUDA driver. It is looked up at run time, so the same program
// runs on a real driver, where standin_find() gives null. docs/standin.md defines each count.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

extern "C" {

struct StandinTraffic {
  uint64_t bytes;    ///< Requested, summed over threads.
  uint64_t sectors;  ///< Distinct 32-byte sectors of each warp request, summed over requests.
};

/// One launch's traffic to one allocation.
struct StandinBuffer {
  uint64_t base, size;
  StandinTraffic loads, stores, atomics;
};

struct StandinLaunch {
  const char* kernel;
  uint32_t grid[3], block[3];
  uint64_t shared_bytes;  ///< Static and dynamic, per block.
  uint64_t instructions;  ///< PTX instructions, once per warp that issues them.
  uint64_t mma_operations, mma_multiply_adds;
  StandinTraffic loads, stores, atomics;  ///< Global memory: the sums over `buffers`.
  uint64_t shared_accesses;               ///< Warp requests.
  uint64_t shared_conflicts;              ///< Extra wavefronts from bank conflicts.
  uint64_t local_bytes;                   ///< Loaded and stored, summed over threads.
  const StandinBuffer* buffers;           ///< In order of allocation.
  size_t buffer_count;
};

struct StandinTotals {
  uint64_t host_waits;      ///< Synchronisations that found work to do, and pageable downloads.
  uint64_t implicit_waits;  ///< Frees and module unloads that found work to do.
  uint64_t allocations;     ///< Successful calls of cuMemAlloc.
  uint64_t live_bytes;      ///< Allocated by cuMemAlloc and not yet freed; survives a reset.
};

struct StandinFault {
  int result;  ///< The CUresult.
  char check[32];
  char message[1024];  ///< As printed to stderr.
};

struct Standin {
  /// Finishes queued work, then empties the log and zeroes the totals.
  void (*reset)();
  /// Finishes queued work, which is not counted as a wait, and gives the length of the log.
  size_t (*launch_count)();
  /// An entry of the log, valid until the next reset; null beyond its end.
  const StandinLaunch* (*launch)(size_t index);
  StandinTotals (*totals)();
  /// Makes the n-th cuMemAlloc from now fail: 1 is the next, and 0 cancels.
  void (*fail_allocation)(uint64_t n);
  /// Fails every cuMemAlloc that would take the live bytes above `bytes`. UINT64_MAX cancels.
  void (*limit_memory)(uint64_t bytes);
  /// Shuffles the blocks and warps of launches queued from now on. 0 restores index order.
  void (*shuffle)(uint64_t seed);
  /// Whether there was a fault since the last call. If so, writes out the latest, and makes
  /// faulted contexts usable again, which no real driver can do.
  bool (*take_fault)(StandinFault* fault);
  /// For tensors too large to run or to hold. From now on, a launch of more than `above` blocks
  /// runs only its `last` ones. New memory reads as zeros, has no history, and costs the host only
  /// what is written. A `last` of 0 cancels.
  void (*skip_blocks)(uint64_t above, uint64_t last);
  /// For following a large model's allocations. From now on, a kernel does not run if this regular
  /// expression is found in its name, and new memory is as under `skip_blocks`. Null cancels.
  void (*skip_kernels)(const char* pattern);
};

const Standin* espalier_standin();
}

/// The stand-in's controls, or null if libcuda.so.1 is a real driver or is missing.
inline const Standin* standin_find() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* entry = driver ? dlsym(driver, "espalier_standin") : nullptr;
  return entry ? reinterpret_cast<decltype(&espalier_standin)>(entry)() : nullptr;
}
