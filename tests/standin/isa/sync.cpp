// Barriers, fences and traps. Warp and Block do the waiting; these run once it is over.
#include "fault.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

void sync_warp(Warp& warp, const Step&, Mask lanes) {
  while (lanes != 0) {
    const Mask members = warp.members[std::countr_zero(lanes)];
    warp.block.shared.sync_warp(warp.index, members);
    lanes &= ~members;
  }
}

template <class Outcome>
Handler reduction(Outcome) {
  return [](Warp& warp, const Step& step, Mask lanes) {
    const auto outcome = Outcome{}(warp.block.votes, warp.block.voters);
    assign_each(warp, step.operands[1], lanes, [&](int) { return outcome; });
  };
}

Handler take_reduction(Decoder& d) {
  d.take_type();
  if (d.take("popc")) return reduction([](unsigned votes, unsigned) { return votes; });
  if (d.take("and")) return reduction([](unsigned votes, unsigned all) { return votes == all; });
  d.require("or");
  return reduction([](unsigned votes, unsigned) { return votes != 0; });
}

template <bool Waits>
void arrive_at_named(Warp& warp, const Step& step, Mask) {
  warp.block.pipelines->barriers.arrive_at_named(warp, warp.get(step.operands[0], 0),
                                                 warp.get(step.operands[1], 0), Waits);
}

/// A barrier with a count of threads. Only whole warps may arrive at one.
void decode_named_barrier(Decoder& d) {
  d.uses_pipelines();
  d.take("aligned");
  const bool waits = d.take("sync");
  if (!waits) d.require("arrive");
  d.emit(Flow::WholeWarp, waits ? arrive_at_named<true> : arrive_at_named<false>,
         {d.source<uint32_t>(0), d.source<uint32_t>(1)});
  d.emit(Flow::Await);
}

void decode_barrier(Decoder& d) {
  if (d.take("warp")) {
    d.require("sync");
    d.emit(Flow::Collective, sync_warp, {d.source<uint32_t>(0), d.constant(0)});
    return;
  }
  d.take("cta");
  const bool reduces = d.take("red");
  if (!reduces && d.arity() == 2) return decode_named_barrier(d);
  if (!reduces) d.require("sync");
  if (d.arity() != (reduces ? 3 : 1)) {
    fail(check::invalid_ptx, "reductions over a part of the block are not supported");
  }
  Step& step = reduces ? d.emit(Flow::Barrier, take_reduction(d),
                                {d.source<bool>(2), d.destination<uint32_t>()})
                       : d.emit(Flow::Barrier, nullptr, {d.constant(0)});
  step.target = d.literal(reduces ? 1 : 0);
  step.aligned = d.opcode() == "bar" || d.take("aligned");
}

void do_nothing(Warp&, const Step&, Mask) {}

void fence_proxy(Warp& warp, const Step&, Mask lanes) {
  warp.block.pipelines->clocks.fence_proxy(warp.index, lanes);
}

/// Every store is seen by all threads at once, so only a proxy fence has anything to do.
void decode_fence(Decoder& d) {
  if (d.take("proxy")) {
    d.require("async");
    d.needs(90);
    d.uses_pipelines();
    d.emit(d.take_space() == Space::Global ? do_nothing : fence_proxy);
    return;
  }
  if (d.take("mbarrier_init")) d.require("release");
  d.take_any({"sc", "acq_rel"});
  if (d.take_any({"cta", "cluster", "gl", "gpu", "sys"}).empty()) d.unsupported();
  d.emit(do_nothing);
}

void decode_prefetch(Decoder& d) {
  d.require("tensormap");
  d.take_space();
  d.emit(do_nothing);
}

void decode_nanosleep(Decoder& d) {
  d.require("u32");
  d.emit([](Warp& warp, const Step&, Mask) { warp.poll(); });
}

void decode_trap(Decoder& d) {
  d.emit([](Warp& warp, const Step&, Mask lanes) {
    warp.lane = std::countr_zero(lanes);
    fail(check::trap, "the kernel executed `trap`");
  });
}

}  // namespace

Opcodes sync_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"bar", decode_barrier}, {"barrier", decode_barrier},     {"membar", decode_fence},
      {"fence", decode_fence}, {"nanosleep", decode_nanosleep}, {"trap", decode_trap},
      {"brkpt", decode_trap},  {"prefetch", decode_prefetch}};
  return kOpcodes;
}

}  // namespace standin
