// A decoded kernel: a flat list of steps over a register file, with every call inlined.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "ptx/syntax.hpp"

namespace standin {

constexpr int kLanes = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

template <class T>
using Lanes = std::array<T, kLanes>;

constexpr Mask lane_bit(int lane) { return Mask{1} << lane; }

template <class F>
[[gnu::always_inline]] inline void for_lanes(Mask lanes, F&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// Each lane's bit, as a table, because loops over a table vectorise on any processor.
inline constexpr Lanes<Mask> kLaneBits = [] {
  Lanes<Mask> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

template <class F>
[[gnu::always_inline]] inline Mask lanes_where(F&& holds) {
  Mask lanes = 0;
#pragma GCC unroll 4
  for (int lane = 0; lane < kLanes; ++lane) lanes |= kLaneBits[lane] & -Mask{holds(lane)};
  return lanes;
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

/// A place in a warp's register file: 32 lanes of 64 bits if wide, else of 32 bits. Predicates,
/// constants and special registers live there too, so that a step has only one kind of operand.
struct Operand {
  uint32_t offset : 31;
  uint32_t wide : 1;
};

enum class Access : uint8_t {
  Load,
  CoherentLoad,  ///< Volatile, relaxed or acquiring: may meet another thread's atomic.
  ReadOnlyLoad,  ///< ld.global.nc
  Store,
  CoherentStore,
  AsyncStore,  ///< cp.async's write to shared memory
  Atomic
};

constexpr bool reads(Access access) {
  return access <= Access::ReadOnlyLoad || access == Access::Atomic;
}
constexpr bool writes(Access access) { return access >= Access::Store; }
constexpr bool is_coherent(Access access) {
  return access == Access::CoherentLoad || access == Access::CoherentStore ||
         access == Access::Atomic;
}

/// How a step hands on control, and whom it waits for before its handler runs.
enum class Flow : uint8_t {
  Next,
  Branch,  ///< To `target`.
  Switch,  ///< To entry `operands[0]` of branch table `target`.
  Exit,
  Collective,  ///< Waits for the lanes in `operands[0]`, showing them `operands[1]`.
  WholeWarp,   ///< Waits for all 32 lanes to reach this very step.
  Await,       ///< Runs its handler, if any, and stays here while the warp is parked.
  Barrier      ///< Waits for the block at barrier `target`, voting `operands[0]`.
};

class Warp;
struct Step;
using Handler = void (*)(Warp&, const Step&, Mask);

/// A PTX instruction is one step, or a few where modifiers are applied before and after it.
struct Step {
  Handler run = nullptr;
  uint32_t rank = 0;  ///< Of divergent paths, the one at the lowest rank goes first.
  Flow flow = Flow::Next;
  bool counted = false;  ///< The first step of its instruction.
  bool guarded = false, guard_negated = false;
  Operand guard{};
  std::array<Operand, 18> operands{};  ///< mma.sp has the most.
  uint32_t target = 0;
  uint32_t line = 0;

  int64_t displacement = 0;  ///< Added to an address.
  Space space = Space::Generic;
  Access access = Access::Load;
  uint8_t count = 0;     ///< Elements of a vector, or matrices.
  uint8_t unused = 0;    ///< A bit for each element of a vector load that nothing reads.
  bool moves = false;    ///< A plain `mov` from operand 1 to operand 0.
  bool aligned = false;  ///< A barrier that all must reach through the same instruction.
};

struct Constant {
  Operand place;
  uint64_t value;
};

enum class Special : uint8_t {
  Thread,
  BlockSize,
  Block,
  GridSize,
  Lane,
  Warp,
  LaneEq,
  LaneLt,
  LaneLe,
  LaneGt,
  LaneGe,
  DynamicShared
};

struct SpecialRegister {
  Operand place;
  Special kind;
  int axis;
};

struct Extent {
  uint64_t start, bytes;
  uint64_t end() const { return start + bytes; }
};

struct Kernel {
  std::string name;
  std::vector<Step> steps;
  std::vector<std::vector<uint32_t>> branch_tables;

  /// For steps with more operands than fit in one.
  std::vector<std::vector<Operand>> operand_lists;

  /// The first place is no register, so that it can stand for an absent operand.
  uint32_t register_bytes = sizeof(Lanes<uint32_t>);
  std::vector<Constant> constants;
  std::vector<SpecialRegister> specials;

  std::vector<Extent> parameters;
  uint64_t local_bytes = 0;

  std::vector<Extent> shared_variables;  ///< With gaps between them, to catch overruns.
  uint64_t static_shared_bytes = 0;      ///< Without the gaps.
  uint64_t dynamic_shared_start = 0;
  unsigned shared_granule = 16;  ///< The narrowest access that could reach shared memory.

  std::vector<uint64_t> max_threads, required_threads;
  /// What the launch bounds leave for each thread, or 0 if there are none.
  uint64_t register_limit = 0;
  /// Whether a block needs its `Pipelines`.
  bool uses_pipelines = false;
};

}  // namespace standin
