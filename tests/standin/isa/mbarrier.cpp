// mbarrier. Operand 0 is its address in shared memory, and operand 1 a count or a phase.
#include "fault.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

constexpr unsigned kBarrierBytes = 8;

/// Calls `visit(barrier, lanes)` for each set of lanes with the same address and operand 1.
template <class Visit>
void for_barriers(Warp& warp, const Step& step, Mask lanes, Visit visit) {
  while (lanes != 0) {
    const int leader = warp.lane = std::countr_zero(lanes);
    const Mask alike =
        lanes & lanes_where([&](int lane) {
          return warp.get(step.operands[0], lane) == warp.get(step.operands[0], leader) &&
                 warp.get(step.operands[1], lane) == warp.get(step.operands[1], leader);
        });
    const auto address = uint32_t(warp.get(step.operands[0], leader) + step.displacement);
    visit(warp.block.pipelines->barriers.at(address, warp.thread()), alike);
    lanes &= ~alike;
  }
}

void init(Warp& warp, const Step& step, Mask lanes) {
  Request request =
      make_request(warp, step.operands[0], step.displacement, lanes, kBarrierBytes, Access::Store);
  const Lanes<Payload> opaque{};
  resolve(warp, Space::Shared, request, &opaque);
  for_lanes(lanes, [&](int lane) {
    warp.lane = lane;
    warp.block.pipelines->barriers.init(request.addresses[lane], warp.thread(),
                                        warp.narrow(step.operands[1])[lane]);
  });
}

void invalidate(Warp& warp, const Step& step, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    warp.block.pipelines->barriers.invalidate(warp.get(step.operands[0], lane) + step.displacement);
  });
}

/// Operand 1 is the bytes to expect, or else the arrivals. Operand 2 gets the phase.
template <bool Arrives, bool Expects>
void arrive(Warp& warp, const Step& step, Mask lanes) {
  for_barriers(warp, step, lanes, [&](MBarrier& barrier, Mask alike) {
    if (Arrives) barrier.release(warp.index, alike);
    for_lanes(alike, [&](int lane) {
      const uint32_t count = warp.narrow(step.operands[1])[lane];
      if (Expects) barrier.expect_bytes(count);
      if (Arrives) warp.set(step.operands[2], lane, barrier.phase());
      if (Arrives) barrier.arrive(Expects ? 1 : count);
    });
  });
}

/// Operand 1 is the phase or its parity, and operand 2 gets the answer.
void test(Warp& warp, const Step& step, Mask lanes) {
  for_barriers(warp, step, lanes, [&](MBarrier& barrier, Mask alike) {
    const bool complete =
        barrier.test(warp.index, alike, warp.get(step.operands[1], warp.lane) % 2);
    assign_each(warp, step.operands[2], alike, [&](int) { return complete; });
    if (!complete) warp.give_way();
  });
}

/// The arrival follows the thread's copies. It publishes them, and none of its other accesses.
template <bool Counted>
void arrive_after_copies(Warp& warp, const Step& step, Mask lanes) {
  for_barriers(warp, step, lanes, [&](MBarrier& barrier, Mask alike) {
    for_lanes(alike, [&](int lane) {
      warp.block.shared.hand_over_copies(warp.index * kLanes + lane, barrier.agent());
      barrier.complete_copies(0);
      if (Counted) barrier.arrive(1);
    });
  });
}

void emit_at(Decoder& d, size_t index, Handler run, Operand value, Operand result = {}) {
  d.require("b64");
  if (d.take_space() != Space::Shared) d.unsupported();
  d.take_any({"release", "acquire"});
  d.take_any({"cta", "cluster"});
  const Address address = d.address(index, Space::Shared, kBarrierBytes);
  d.emit(run, {address.base, value, result}).displacement = address.displacement;
}

void decode_mbarrier(Decoder& d) {
  d.needs(80);
  d.uses_pipelines();
  if (d.take("init")) return emit_at(d, 0, init, d.source<uint32_t>(1));
  if (d.take("inval")) return emit_at(d, 0, invalidate, d.constant(0));
  const bool expects = d.take("expect_tx");
  if (expects || d.has("try_wait")) d.needs(90);
  if (d.take("arrive")) {
    const Operand count = d.arity() > 2 ? d.source<uint32_t>(2) : d.constant(1);
    return emit_at(d, 1, expects ? arrive<true, true> : arrive<true, false>, count,
                   d.destination<uint64_t>());
  }
  if (expects) {
    d.take("relaxed");
    return emit_at(d, 0, arrive<false, true>, d.source<uint32_t>(1));
  }
  if (d.take_any({"test_wait", "try_wait"}).empty()) d.unsupported();
  const Operand phase = d.take("parity") ? d.source<uint32_t>(2) : d.source<uint64_t>(2);
  emit_at(d, 1, test, phase, d.destination<bool>());
}

}  // namespace

void decode_copy_arrival(Decoder& d) {
  d.require("arrive");
  d.uses_pipelines();
  // Without .noinc, the instruction first raises the pending count, so its arrival counts for
  // nothing.
  emit_at(d, 0, d.take("noinc") ? arrive_after_copies<true> : arrive_after_copies<false>,
          d.constant(0));
}

Opcodes mbarrier_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"mbarrier", decode_mbarrier}};
  return kOpcodes;
}

}  // namespace standin
