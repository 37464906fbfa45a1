// cp.async. The bytes move at once, but shared memory refuses every access to them until the
// copying thread has waited for their group.
#include <cstring>

#include "fault.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

/// The operands are the two addresses and the bytes to read. `count` bytes are written, the rest
/// being zeros. The source's displacement is in `target`.
void copy(Warp& warp, const Step& step, Mask lanes) {
  const auto& sizes = warp.narrow(step.operands[2]);
  Lanes<Payload> payloads{};
  // A lane that reads nothing may have any address. The others go together, size by size.
  for (Mask rest = lanes & warp.lanes_true(step.operands[2]); rest != 0;) {
    const uint32_t size = sizes[warp.lane = std::countr_zero(rest)];
    if (size > step.count)
      fail(check::bad_operand, "cp.async reads %u of %u bytes", size, step.count);
    const Mask alike = rest & lanes_where([&](int lane) { return sizes[lane] == size; });
    Request source =
        make_request(warp, step.operands[1], int32_t(step.target), alike, step.count, Access::Load);
    source.bytes = size;
    const Lanes<std::byte*> bytes = resolve(warp, Space::Global, source);
    for_lanes(alike, [&](int lane) { std::memcpy(&payloads[lane], bytes[lane], size); });
    rest &= ~alike;
  }
  Request target = make_request(warp, step.operands[0], step.displacement, lanes, step.count,
                                Access::AsyncStore);
  resolve(warp, Space::Shared, target, &payloads);
}

void commit(Warp& warp, const Step&, Mask lanes) {
  for_lanes(lanes, [&](int lane) { warp.block.shared.commit_copies(warp.index * kLanes + lane); });
}

void await(Warp& warp, const Step& step, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    warp.block.shared.await_copies(warp.index * kLanes + lane, step.target);
  });
}

void decode_copy(Decoder& d) {
  const uint64_t bytes = d.literal(2);
  const bool size_is_legal = bytes == 16 || bytes == 8 || bytes == 4;
  if (!(bytes == 16 && d.take("cg")) && !(size_is_legal && d.take("ca"))) d.unsupported();
  if (d.take_space() != Space::Shared || d.take_space() != Space::Global) d.unsupported();
  d.take_any({"L2::64B", "L2::128B", "L2::256B"});

  Operand read = d.constant(bytes);
  if (d.arity() > 3 && d.is_predicate(3)) {
    const auto unless = [](bool ignored, uint32_t all) { return ignored ? 0 : all; };
    read = compute(d, unless, d.source<bool>(3), read);
  } else if (d.arity() > 3) {
    read = d.source<uint32_t>(3);
  }
  const Address target = d.address(0, Space::Shared, bytes);
  const Address source = d.address(1, Space::Global, bytes);
  Step& step = d.emit(copy, {target.base, source.base, read});
  step.displacement = target.displacement;
  step.target = source.displacement;
  step.count = bytes;
}

void decode_cp(Decoder& d) {
  d.require("async");
  d.needs(80);
  if (d.take("bulk")) {
    decode_bulk_copy(d);
  } else if (d.take("mbarrier")) {
    decode_copy_arrival(d);
  } else if (d.take("commit_group")) {
    d.emit(commit);
  } else if (d.take("wait_group")) {
    d.emit(await).target = d.literal(0);
  } else if (d.take("wait_all")) {
    d.emit(commit);
    d.emit(await);
  } else {
    decode_copy(d);
  }
}

}  // namespace

Opcodes copy_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cp", decode_cp}};
  return kOpcodes;
}

}  // namespace standin
