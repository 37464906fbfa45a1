// wgmma on 16-bit floats, and setmaxnreg: the instructions of a warpgroup.
//
// The product is computed when the last of the four warps arrives. Its accumulators, and the shared
// memory that it read, are then out of bounds until a wait covers its group.
//
// The operands are B's descriptor, whether to add to D, and A's descriptor or its four registers.
// D's registers are `Kernel::operand_lists[target]`.
#include <cstring>

#include "fault.hpp"
#include "isa/halves.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "isa/rounding.hpp"
#include "machine/block.hpp"
#include "machine/tensor_map.hpp"

namespace standin {
namespace {

constexpr int kRows = 64, kDepth = 16, kWarpRows = 16, kMostColumns = 256;
/// The elements of a 16-byte chunk, and the chunks of a core matrix.
constexpr int kCore = 8;

/// Bits of `Step::count`.
enum Variant : uint8_t { kAInRegisters = 1, kATransposed = 2, kBTransposed = 4, kNegated = 8 };

/// Where an operand's 16-byte chunks are in shared memory.
class Descriptor {
 public:
  explicit Descriptor(uint64_t bits)
      : start_(field(bits)),
        leading_(field(bits >> 16)),
        stride_(field(bits >> 32)),
        swizzle_(std::array{16, 128, 64, 32}[bits >> 62]) {
    if ((bits >> 49 & 7) != 0) fail(check::not_supported, "a wgmma descriptor with a base offset");
  }

  /// K-major: a chunk has eight values of k, for one row of A or column of B.
  uint32_t along_k(int line, int chunk) const {
    return at(line % kCore * swizzle_ + line / kCore * stride_ +
              chunk * (swizzle_ == 16 ? leading_ : 16));
  }
  /// MN-major: a chunk has eight rows of A or columns of B, for one value of k.
  uint32_t across_k(int chunk, int k) const {
    if (swizzle_ == 16) return at(chunk * stride_ + k % kCore * 16 + k / kCore * leading_);
    const uint32_t chunks = swizzle_ / 16;
    return at(chunk % chunks * 16 + chunk / chunks * leading_ + k % kCore * swizzle_ +
              k / kCore * stride_);
  }

 private:
  static uint32_t field(uint64_t bits) { return (bits & 0x3fff) << 4; }
  uint32_t at(uint32_t offset) const { return swizzled(start_ + offset, swizzle_); }

  uint32_t start_, leading_, stride_, swizzle_;
};

/// An operand as [k][row of A or column of B].
using Panel = std::array<std::array<float, kMostColumns>, kDepth>;

template <class Format>
void read_lines(Block& block, const AsyncAccess& access, const Descriptor& where, bool transposed,
                int first, int last, Panel& panel) {
  const auto read = [&](uint32_t address, auto put) {
    uint16_t elements[kCore];
    std::memcpy(elements, block.shared.async_chunk(address, access), sizeof elements);
    for (int i = 0; i < kCore; ++i) put(i, Format::widen(elements[i]));
  };
  for (int line = first; line < last; line += transposed ? kCore : 1) {
    for (int k = 0; k < kDepth; k += transposed ? 1 : kCore) {
      if (transposed) {
        read(where.across_k(line / kCore, k), [&](int i, float x) { panel[k][line + i] = x; });
      } else {
        read(where.along_k(line, k / kCore), [&](int i, float x) { panel[k + i][line] = x; });
      }
    }
  }
}

template <class Format>
void read_fragment(Warp& warp, const Operand* registers, int first_row, Panel& panel) {
  for (int part = 0; part < 4; ++part) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t pair = warp.narrow(registers[part])[lane];
      const int row = first_row + lane / 4 + part % 2 * kCore, k = lane % 4 * 2 + part / 2 * kCore;
      panel[k][row] = Format::widen(uint16_t(pair));
      panel[k + 1][row] = Format::widen(uint16_t(pair >> 16));
    }
  }
}

uint64_t uniform(std::span<Warp> warps, Operand operand) {
  const uint64_t value = warps[0].get(operand, 0);
  for (Warp& warp : warps) {
    if (lanes_where([&](int lane) { return warp.get(operand, lane) != value; }) != 0)
      fail(check::bad_operand, "the threads of a warpgroup give wgmma different operands");
  }
  return value;
}

/// Registers 4j to 4j + 3 of a warp are the columns from 8j, laid out as in mma.
void accumulate(Warp& warp, std::span<const Operand> d, bool adds, float sign, const Panel& a,
                const Panel& b) {
  const int columns = 2 * int(d.size()), first_row = warp.index % kWarpgroupWarps * kWarpRows;
  for (int row = 0; row < kWarpRows; ++row) {
    const auto slot = [&](int column) -> uint32_t& {
      return warp.narrow(d[column / kCore * 4 + row / kCore * 2 + column % 2])[row % kCore * 4 +
                                                                               column % kCore / 2];
    };
    std::array<float, kMostColumns> sums;
    for (int n = 0; n < columns; ++n) sums[n] = adds ? from_slot<float>(slot(n)) : 0;
    for (int k = 0; k < kDepth; ++k) {
      const float left = sign * a[k][first_row + row];
      for (int n = 0; n < columns; ++n) sums[n] += left * b[k][n];
    }
    for (int n = 0; n < columns; ++n) slot(n) = to_slot(canonical(sums[n]));
  }
  ++warp.block.counts.mma_operations;
  warp.block.counts.mma_multiply_adds += kWarpRows * columns * kDepth;
}

template <class Format>
void multiply(Block& block, std::span<Warp> warps, int agent, const Step& step) {
  Clocks& clocks = block.pipelines->clocks;
  const std::vector<Operand>& d = block.launch.kernel->operand_lists[step.target];
  // Each warp reads its own rows of A, and all of B.
  Panel a, b;
  std::vector<int> issuers;
  for (Warp& warp : warps) {
    const size_t earlier = issuers.size();
    clocks.for_alike(warp.index, kAllLanes, [&](Mask alike) {
      issuers.push_back(warp.index * kLanes + std::countr_zero(alike));
    });
    const int row = warp.index % kWarpgroupWarps * kWarpRows;
    if (step.count & kAInRegisters) {
      read_fragment<Format>(warp, &step.operands[2], row, a);
    } else {
      read_lines<Format>(block, {agent, false, std::span(issuers).subspan(earlier)},
                         Descriptor(uniform(warps, step.operands[2])), step.count & kATransposed,
                         row, row + kWarpRows, a);
    }
  }
  read_lines<Format>(block, {agent, false, issuers}, Descriptor(uniform(warps, step.operands[0])),
                     step.count & kBTransposed, 0, 2 * int(d.size()), b);
  const bool adds = uniform(warps, step.operands[1]) != 0;
  for (Warp& warp : warps) {
    accumulate(warp, d, adds, step.count & kNegated ? -1 : 1, a, b);
    warp.begin_async_writes(d, clocks.now());
  }
  clocks.tick();
}

Warpgroup& warpgroup_of(Warp& warp) {
  Pipelines& state = *warp.block.pipelines;
  const size_t index = warp.index / kWarpgroupWarps;
  if (index >= state.warpgroups.size())
    fail(check::divergent_warp, "this warp is in no whole warpgroup");
  Warpgroup& group = state.warpgroups[index];
  if (group.agent < 0) group.agent = state.clocks.new_agent(AgentKind::Wgmma);
  return group;
}

template <class Format>
void issue(Warp& warp, const Step& step, Mask) {
  if (!warp.block.pipelines->warps[warp.index].has_wgmma_fence)
    fail(check::accumulator_in_flight, "the first wgmma needs a wgmma.fence before it");
  Warpgroup& group = warpgroup_of(warp);
  if (group.arrived > 0 && group.step != &step)
    fail(check::divergent_warp, "other warps of the warpgroup are at PTX line %u",
         group.step->line);
  group.step = &step;
  warp.parked = true;
  if (++group.arrived < kWarpgroupWarps) return;
  const auto warps =
      warp.block.warps().subspan(warp.index / kWarpgroupWarps * kWarpgroupWarps, kWarpgroupWarps);
  multiply<Format>(warp.block, warps, group.agent, step);
  group.arrived = 0;
  for (Warp& each : warps) each.parked = false;
}

void fence(Warp& warp, const Step&, Mask) {
  warp.block.pipelines->warps[warp.index].has_wgmma_fence = true;
}

void commit_wgmmas(Warp& warp, const Step&, Mask) {
  Pipelines& state = *warp.block.pipelines;
  state.warps[warp.index].wgmmas.commit(state.clocks.tick());
}

// One warp's wait vouches for the whole warpgroup's reads. CUTLASS relies on that, since a single
// thread of each warpgroup then releases the stage.
void await_wgmmas(Warp& warp, const Step& step, Mask) {
  Pipelines& state = *warp.block.pipelines;
  const uint32_t time = state.warps[warp.index].wgmmas.await(step.target);
  state.clocks.await(warp.index, kAllLanes, warpgroup_of(warp).agent, time);
  warp.complete_async_writes(time);
}

void decode_multiply(Decoder& d) {
  int columns = kCore;
  while (columns <= kMostColumns && !d.take(format("m%dn%dk%d", kRows, columns, kDepth)))
    columns += kCore;
  if (columns > kMostColumns) d.unsupported();
  d.require("f32");
  const std::string_view type = d.take_any({"f16", "bf16"});
  d.require(type);

  std::vector<Operand> accumulators;
  for (const Argument& each : d.elements(0, columns / 2))
    accumulators.push_back(d.destination(each, type_of<float>()));
  std::vector<Operand> operands{d.source<uint64_t>(2), d.source<bool>(3)};
  const bool a_in_registers = d.argument(1).kind == Argument::List;
  if (a_in_registers) {
    for (const Argument& each : d.elements(1, 4))
      operands.push_back(d.source(each, type_of<uint32_t>()));
  } else {
    operands.push_back(d.source<uint64_t>(1));
  }
  const uint32_t list = d.operand_list(std::move(accumulators));
  Step& step = d.emit(Flow::WholeWarp, type == "f16" ? issue<Float16> : issue<BFloat16>);
  std::ranges::copy(operands, step.operands.begin());
  step.target = list;
  step.count = (a_in_registers ? kAInRegisters
                : d.literal(6) ? kATransposed
                               : 0) |
               (d.literal(a_in_registers ? 6 : 7) ? kBTransposed : 0) |
               (d.literal(4) != d.literal(5) ? kNegated : 0);
  d.emit(Flow::Await);
}

void require_warpgroups(Decoder& d) {
  d.needs_exactly(90);
  d.uses_pipelines();
  d.require("sync");
  d.require("aligned");
}

void decode_wgmma(Decoder& d) {
  require_warpgroups(d);
  if (d.take("mma_async")) return decode_multiply(d);
  if (d.take("wait_group")) {
    d.emit(Flow::WholeWarp, await_wgmmas).target = d.literal(0);
  } else if (d.take("commit_group")) {
    d.emit(Flow::WholeWarp, commit_wgmmas);
  } else {
    d.require("fence");
    d.emit(Flow::WholeWarp, fence);
  }
}

/// A warp that wants more registers waits until other warps have given them up.
template <bool Grows>
void set_registers(Warp& warp, const Step& step, Mask) {
  Pipelines& state = *warp.block.pipelines;
  int& registers = state.warps[warp.index].registers;
  if (registers == 0) registers = int(warp.block.launch.kernel->register_limit);
  if (registers == 0)
    fail(check::bad_operand, "setmaxnreg needs __launch_bounds__(threads, blocks)");
  const int more = int(step.target) - registers;
  if (Grows ? more < 0 : more > 0)
    fail(check::bad_operand, "setmaxnreg to %u goes the wrong way from %d", step.target, registers);
  warp.parked = more > state.free_registers;
  if (warp.parked) return;
  state.free_registers -= more;
  registers += more;
  state.clocks.tick();
}

void decode_setmaxnreg(Decoder& d) {
  require_warpgroups(d);
  d.require("u32");
  const uint64_t count = d.literal(0);
  if (count < 24 || count > 256 || count % 8 != 0) d.unsupported();
  const bool grows = d.take("inc");
  if (!grows) d.require("dec");
  d.emit(Flow::WholeWarp, [](Warp&, const Step&, Mask) {});
  d.emit(Flow::Await, grows ? set_registers<true> : set_registers<false>).target = count;
}

}  // namespace

Opcodes warpgroup_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"wgmma", decode_wgmma}, {"setmaxnreg", decode_setmaxnreg}};
  return kOpcodes;
}

}  // namespace standin
