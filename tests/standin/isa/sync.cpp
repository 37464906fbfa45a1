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

void decode_barrier(Decoder& d) {
  if (d.take("warp")) {
    d.require("sync");
    d.emit(Flow::Collective, sync_warp, {d.source<uint32_t>(0), d.constant(0)});
    return;
  }
  d.take("cta");
  const bool reduces = d.take("red");
  if (!reduces) d.require("sync");
  if (d.arity() != (reduces ? 3 : 1)) {
    fail(check::invalid_ptx, "barriers for a part of the block are not supported");
  }
  Step& step = reduces ? d.emit(Flow::Barrier, take_reduction(d),
                                {d.source<bool>(2), d.destination<uint32_t>()})
                       : d.emit(Flow::Barrier, nullptr, {d.constant(0)});
  step.target = d.literal(reduces ? 1 : 0);
  step.aligned = d.opcode() == "bar" || d.take("aligned");
}

/// Every store is seen by all at once, so a fence has nothing to do.
void decode_fence(Decoder& d) {
  d.take_any({"sc", "acq_rel"});
  if (d.take_any({"cta", "gl", "gpu", "sys"}).empty()) d.unsupported();
  d.emit([](Warp&, const Step&, Mask) {});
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

constexpr Opcode kOpcodes[] = {{"bar", decode_barrier},         {"barrier", decode_barrier},
                               {"membar", decode_fence},        {"fence", decode_fence},
                               {"nanosleep", decode_nanosleep}, {"trap", decode_trap}};

}  // namespace

Opcodes sync_opcodes() { return kOpcodes; }

}  // namespace standin
