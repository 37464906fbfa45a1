// The GPU's kernel templates for statements without a GEMM (elementwise ops, gathers, norms and
// reductions), and the helpers that all generated prologues and epilogues call.
//
// `Rows` gives each row to a thread group of `Size` threads. A row is cut into runs of `Lanes`
// adjacent columns, each of which is one vector access. A thread takes every `Size`th run, so that
// a warp's accesses coalesce. The generated code makes one pass over the row for each reduction,
// combines the threads' partial results by shuffles, and keeps values between passes in `Kept`.
//
// `Flat` is for purely elementwise statements, and treats the tensor as one long vector.
#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/vector.cuh"
#include "kernels/hooks.hpp"
#include "kernels/summation.hpp"
#include "kernels/task.hpp"

#define ES_KERNEL(name, ...)                                                                 \
  extern "C" __global__ void __launch_bounds__((__VA_ARGS__::kThreads)) name(const Args a) { \
    __VA_ARGS__::run(a);                                                                     \
  }

// The same, for a row kernel that makes several calls in one launch.
#define ES_BATCH_KERNEL(name, ...)                                      \
  extern "C" __global__ void __launch_bounds__((__VA_ARGS__::kThreads)) \
      name(const BatchTable batch) {                                    \
    run_batch<__VA_ARGS__, Args>(batch);                                \
  }

// The same, for a kernel that is launched in thread block clusters.
#define ES_CLUSTER_KERNEL(blocks, name, ...) \
  ES_KERNEL(__cluster_dims__(blocks, 1, 1) name, __VA_ARGS__)

namespace espalier::kernels {

/// Static shared memory through which a block's warps exchange values. All uses of one size alias.
template <int Bytes>
ES_FN void* exchange_area() {
  __shared__ u64 words[(Bytes + 7) / 8];
  return words;
}

/// The adjacent threads that work on one row: an aligned part of a warp, or a whole block.
template <int Size>
struct ThreadGroup {
  static constexpr int kInWarp = Size < 32 ? Size : 32;

  /// The columns that `window` covers.
  int first, last;

  ES_FN static int rank() { return threadIdx.x % Size; }

  /// The mask of this group's lanes in the warp.
  ES_FN static u32 members() {
    return (~0u >> (32 - kInWarp)) << (threadIdx.x % 32 / kInWarp * kInWarp);
  }

  /// An all-reduce with `Op` among the threads whose ranks differ by a multiple of `Apart`. A
  /// vector is reduced element by element. All those threads get the same bits.
  template <class Op, int Apart = 1, class T>
  ES_FN static T combine(T x) {
    constexpr int kLanes = lanes_of<T>, kWarps = Size / 32;
    ES_UNROLL
    for (int distance = kInWarp / 2; distance >= Apart; distance /= 2) {
      x = map<Op>(x, generate<kLanes>(
                         [&](int i) { return __shfl_xor_sync(members(), lane(x, i), distance); }));
    }
    if constexpr (Size > 32) {
      using Lane = decltype(lane(x, 0))[kWarps][Apart];
      constexpr int kCount = kLanes == 0 ? 1 : kLanes;
      Lane* const shared = static_cast<Lane*>(exchange_area<sizeof(Lane) * kCount>());
      const u32 own = threadIdx.x % Apart;
      if (threadIdx.x % 32 < Apart) {
        ES_UNROLL
        for (int i = 0; i < kCount; ++i) shared[i][threadIdx.x / 32][own] = lane(x, i);
      }
      __syncthreads();
      const auto of_warp = [&](int warp) {
        return generate<kLanes>([&](int i) { return shared[i][warp][own]; });
      };
      x = of_warp(0);
      ES_UNROLL
      for (int warp = 1; warp < kWarps; ++warp) x = map<Op>(x, of_warp(warp));
      __syncthreads();
    }
    return x;
  }
};

#define alone ThreadGroup<1>()

/// Reads `table[index]` once for the group's threads in each warp, and broadcasts it to them.
template <int Size>
ES_FN i64 index_at(ThreadGroup<Size> thread_group, const int* table, i64 index) {
  if constexpr (Size == 1) {
    return table[index];
  } else {
    const int value = threadIdx.x % thread_group.kInWarp == 0 ? table[index] : 0;
    return __shfl_sync(thread_group.members(), value, 0, thread_group.kInWarp);
  }
}

/// Calls `f` for this thread's runs of a row. Unrolling lets `Kept` values stay in registers.
template <int Width, int Lanes, int Size, class F>
ES_FN void columns(ThreadGroup<Size> thread_group, F f) {
  constexpr int kStride = Size * Lanes, kSteps = (Width + kStride - 1) / kStride;
#pragma unroll(kSteps <= 8 ? kSteps : 1)
  for (int step = 0; step < kSteps; ++step) {
    const int at = step * kStride + thread_group.rank() * Lanes;
    if (Width % kStride == 0 || at < Width) f(Run<Lanes>{at, step});
  }
}

/// The same for a width that is an argument.
template <int Lanes, int Size, class F>
ES_FN void open_columns(ThreadGroup<Size> thread_group, int width, F f) {
#pragma unroll 1
  for (int step = 0, at = thread_group.rank() * Lanes; at < width; ++step, at += Size * Lanes)
    f(Run<Lanes>{at, step});
}

template <int Lanes, int Size, class F>
ES_FN void open_window(ThreadGroup<Size> thread_group, int width, F f) {
  const int last = smaller(thread_group.last, width);
#pragma unroll 1
  for (int at = thread_group.first + thread_group.rank() * Lanes; at < last; at += Size * Lanes) {
    f(Run<Lanes>{at, 0});
  }
}

/// Like `columns`, but only over the group's columns, from `first` up to `last`.
template <int Width, int Lanes, int Size, class F>
ES_FN void window(ThreadGroup<Size> thread_group, F f) {
  open_window<Lanes>(thread_group, Width, f);
}

/// Calls `f(element, run)` for this thread's part of the elements from `first` up to `last`. Vector
/// accesses must be aligned, so the unaligned elements at both ends are taken one at a time.
template <int Lanes, int Size, class F>
ES_FN void elements(ThreadGroup<Size> thread_group, i64 first, i64 last, F f) {
  const i64 begin = smaller((first + Lanes - 1) & -i64(Lanes), last);
  const i64 end = begin + ((last - begin) & -i64(Lanes));
  int step = 0;
#pragma unroll 4
  for (i64 at = begin + thread_group.rank() * Lanes; at < end; at += Size * Lanes) {
    f(at, Run<Lanes>{0, step++});
  }
  const int before = int(begin - first), loose = before + int(last - end);
#pragma unroll 1
  for (int i = thread_group.rank(); i < loose; i += Size)
    f(i < before ? first + i : end + (i - before), Run<1>{});
}

/// A thread's part of a row of values that one pass over the row saves for a later pass.
template <class T, int Lanes, int Steps>
struct Kept {
  Vec<T, Lanes> runs[Steps];

  template <class X>
  ES_FN void put(Run<Lanes> run, const X& value) {
    runs[run.step] = generate<Lanes>([&](int i) { return lane(value, i); });
  }
  ES_FN Vec<T, Lanes> operator[](Run<Lanes> run) const { return runs[run.step]; }
};

template <class T, int Lanes, int Steps, class F>
ES_FN void each_run(Kept<T, Lanes, Steps>& a, Kept<T, Lanes, Steps>& b, F f) {
#pragma unroll(Steps <= 8 ? Steps : 1)
  for (int step = 0; step < Steps; ++step) f(a.runs[step], b.runs[step]);
}

template <class T, int Width, int Lanes, int Size, class... Start>
ES_FN auto keep(ThreadGroup<Size> thread_group, Start... start) {
  Kept<T, Lanes, (Width + Size * Lanes - 1) / (Size * Lanes)> kept{};
  if constexpr (sizeof...(Start) > 0) {
    const T value(start...);
    columns<Width, Lanes>(
        thread_group, ES_EACH(Run<Lanes>, run) { kept.put(run, value); });
  }
  return kept;
}

/// The number of iterations of a loop from `first` up to `last`.
template <int Stride>
ES_FN i64 turns(i64 first, i64 last) {
  return first < last ? i64(u64(last - first + Stride - 1) / Stride) : 0;
}

/// In a long reduction, all the thread groups of a block work on the same result row, and take its
/// source rows in turn. This is the calling thread's group among them.
template <int Size>
ES_FN int thread_group_index(ThreadGroup<Size>) {
  return threadIdx.x / Size;
}

/// Reduces the partial results of a row's thread groups, so that every group has the total.
template <class Op, int GroupsPerRow, int Size, class Accumulators>
ES_FN void combine_thread_groups(ThreadGroup<Size>, Accumulators& acc) {
  each_run(acc, acc, [](auto& run, auto&) {
    run = ThreadGroup<GroupsPerRow * Size>::template combine<Op, Size>(run);
  });
}

/// A reduction within a row. Each thread reduces its own runs, and `total` combines the threads.
template <class Op, class T>
struct Fold {
  T so_far;

  template <int Lanes, class X>
  ES_FN void add(Run<Lanes>, const X& value) {
    ES_UNROLL
    for (int i = 0; i < Lanes; ++i) so_far = Op::at(so_far, lane(value, i));
  }

  template <int Size>
  ES_FN T total(ThreadGroup<Size>) const {
    return ThreadGroup<Size>::template combine<Op>(so_far);
  }
};

template <class Op, int Lanes, class T>
ES_FN Fold<Op, T> fold(T start) {
  return {start};
}

template <class Op, int Lanes, class T>
ES_FN Fold<Op, T> open_fold(int, T start) {
  return {start};
}

/// A float sum within a row. If `Long`, each thread sums in compensated blocks: see summation.hpp.
template <bool Long>
struct RowSum {
  static constexpr int kBlockSteps = 8;

  Fold<Plus, float> block{};
  float carried = 0;
  /// False for an open width that turns out not to be long.
  bool carries = true;

  template <int Lanes, class X>
  ES_FN void add(Run<Lanes> run, const X& value) {
    block.add(run, value);
    if (Long && carries && u32(run.step) % kBlockSteps == kBlockSteps - 1)
      carry_over(carried, block.so_far);
  }

  template <int Size>
  ES_FN float total(ThreadGroup<Size> thread_group) {
    if (Long && carries) block.so_far += carried;
    return block.total(thread_group);
  }
};

/// `Width` is 0 if it is not known.
template <int Width, int Lanes, int Size>
ES_FN auto row_sum(ThreadGroup<Size>) {
  return RowSum<(Width == 0 || Width > RowSum<true>::kBlockSteps * Lanes * Size)>();
}

template <int Lanes, int Size>
ES_FN RowSum<true> open_row_sum(ThreadGroup<Size>, int width) {
  return {.carries = width > RowSum<true>::kBlockSteps * Lanes * Size};
}

ES_OP2(Least, smaller(x, y))

/// A row's mean, found from differences so that a common offset costs no precision (see
/// `Summation::mean`). Each thread sums the differences from its own first element. Of those
/// elements, the one nearest to 0 becomes the common origin, and each thread adjusts its sum to it.
template <int Width, class Sum>
struct RowMean {
  /// The compiler drops an addition of -0, but not one of +0.
  Sum differences{{-0.f}};
  float first = 0, count = 0;
  int width = Width;

  template <int Lanes, class X>
  ES_FN void add(Run<Lanes> run, const X& value) {
    if (run.step == 0) first = lane(value, 0);
    count += Lanes;
    const auto difference = [&](int i) {
      return run.step == 0 && i == 0 ? -0.f : lane(value, i) - first;
    };
    differences.add(run, generate<Lanes>(difference));
  }

  template <int Size>
  ES_FN float total(ThreadGroup<Size> thread_group) {
    // With the sign in the lowest bit, the least key has the least magnitude.
    const u32 bits = count > 0 ? bit_cast<u32>(first) : ~0u;
    const u32 key = ThreadGroup<Size>::template combine<Least>(bits << 1 | bits >> 31);
    const float origin = bit_cast<float>(key >> 1 | key << 31);
    differences.block.so_far = fma(count, first - origin, differences.block.so_far);
    return fma(differences.total(thread_group), 1.f / float(width), origin);
  }
};

template <int Width, int Lanes, int Size>
ES_FN auto row_mean(ThreadGroup<Size> thread_group) {
  return RowMean<Width, decltype(row_sum<Width, Lanes>(thread_group))>();
}

template <int Lanes, int Size>
ES_FN auto open_row_mean(ThreadGroup<Size> thread_group, int width) {
  RowMean<0, RowSum<true>> mean{.width = width};
  mean.differences.carries = open_row_sum<Lanes>(thread_group, width).carries;
  return mean;
}

/// A block takes `BlockRows` rows, with `GroupsPerRow` groups of `GroupSize` threads for each. If
/// `Columns` is not 0, `Statement::windows` blocks divide each row, and each takes that many
/// columns.
template <RowHooks Statement, int BlockRows, int GroupSize, int GroupsPerRow = 1, int Columns = 0>
struct Rows {
  static constexpr int kThreads = BlockRows * GroupsPerRow * GroupSize;

  template <class Args>
  ES_FN static void run(const Args& a, u32 block = blockIdx.x) {
    u32 windows = 1;
    if constexpr (Columns > 0) windows = Statement::windows(a);
    const i64 r = i64(block / windows) * BlockRows + threadIdx.x / (GroupsPerRow * GroupSize);
    const int first = block % windows * Columns;
    if (r < a.rows) Statement::epilogue(a, r, ThreadGroup<GroupSize>{first, first + Columns});
  }
};

/// For statements in which no op depends on the row structure. `a.rows` counts elements.
template <FlatHooks Statement, int Chunk, int Lanes>
struct Flat {
  static constexpr int kThreads = Chunk / Lanes;

  template <class Args>
  ES_FN static void run(const Args& a, u32 block = blockIdx.x) {
    i64 r = i64(block) * Chunk + threadIdx.x * Lanes;
    if (r + Lanes <= a.rows) return Statement::run(a, r, Run<Lanes>{});
#pragma unroll 1
    for (; r < a.rows; ++r) Statement::run(a, r, Run<1>{});
  }
};

template <class Kernel, class Args>
ES_FN void run_batch(const BatchTable& batch) {
  const i64 call =
      partition_point(1, batch.calls,
                      [&](i64 i) { return __ldg(batch.first_blocks + i) <= blockIdx.x; }) -
      1;
  const Args a = *reinterpret_cast<const Args*>(batch.arguments + call * batch.stride);
  Kernel::run(a, u32(blockIdx.x - batch.first_blocks[call]));
}

}  // namespace espalier::kernels
