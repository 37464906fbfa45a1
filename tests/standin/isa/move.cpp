// Moves, packing, and conversions between generic addresses and those of a state space.
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/global_memory.hpp"

namespace standin {
namespace {

/// Operand 0 is the whole, and `count` parts of `target` bits each follow, lowest first.
void pack(Warp& warp, const Step& step, Mask lanes) {
  const uint64_t part_mask = (uint64_t{1} << step.target) - 1;
  Lanes<uint64_t> whole{};
  for (unsigned part = 0; part < step.count; ++part) {
    const auto& values = warp.narrow(step.operands[1 + part]);
    for (int lane = 0; lane < kLanes; ++lane) {
      whole[lane] |= (values[lane] & part_mask) << part * step.target;
    }
  }
  if (step.operands[0].wide) return warp.assign(step.operands[0], whole, lanes);
  assign_each(warp, step.operands[0], lanes, [&](int lane) { return uint32_t(whole[lane]); });
}

void decode_pack(Decoder& d, Type type, size_t count) {
  std::vector<Operand> parts;
  for (const Argument& part : d.elements(1, count)) parts.push_back(d.source(part, type_of<int>()));
  Step& step = d.emit(pack, {d.destination(d.argument(0), type)});
  std::copy(parts.begin(), parts.end(), step.operands.begin() + 1);
  step.count = count;
  step.target = type.bits / count;
}

void decode_unpack(Decoder& d, Type type, size_t count) {
  const Operand whole = d.source(d.argument(1), type);
  uint32_t shift = 0;
  for (const Argument& part : d.elements(0, count)) {
    with_slot(type, [&]<class T>(T) {
      const auto extract = [](T a, uint32_t by) { return static_cast<uint32_t>(a >> by); };
      compute_into(d, d.destination(part, type_of<int>()), extract, whole, d.constant(shift));
    });
    shift += type.bits / count;
  }
}

void decode_mov(Decoder& d) {
  const Type type = d.take_type();
  const size_t unpacked = d.argument(0).items.size(), packed = d.argument(1).items.size();
  if (packed == 2 || packed == 4) return decode_pack(d, type, packed);
  if (unpacked == 2 || unpacked == 4) return decode_unpack(d, type, unpacked);
  with_slot(type, [&]<class T>(T) {
    auto same = [](T a) { return a; };
    d.emit(Lanewise<decltype(same)>::run, {d.destination<T>(), d.source(d.argument(1), type)})
        .moves = true;
  });
}

uint64_t window_of(Space space) {
  switch (space) {
    case Space::Shared: return kSharedWindow;
    case Space::Local: return kLocalWindow;
    case Space::Param: return kParamWindow;
    default: return 0;
  }
}

void decode_cvta(Decoder& d) {
  d.require("u64");
  const uint64_t window = window_of(d.take_space());
  const auto add = [](uint64_t a, uint64_t b) { return a + b; };
  compute_into(d, d.destination<uint64_t>(), add, d.source<uint64_t>(1),
               d.constant(d.take("to") ? -window : window, true));
}

/// A cluster has one block, so the only rank is 0, and its addresses are the block's own.
void decode_mapa(Decoder& d) {
  d.needs(90);
  d.require("shared::cluster");
  d.require("u32");
  map(d, [](uint32_t address, uint32_t rank) { return rank == 0 ? address : uint32_t(kPoison); });
}

}  // namespace

Opcodes move_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"mapa", decode_mapa}, {"mov", decode_mov}, {"cvta", decode_cvta}};
  return kOpcodes;
}

}  // namespace standin
