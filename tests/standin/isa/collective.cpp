// Instructions in which the lanes of a group exchange values. By the time that one runs, the whole
// group has arrived and left its values in Warp::offered. Operand 2 is the result.
#include <algorithm>

#include "isa/isa.hpp"
#include "isa/lanewise.hpp"

namespace standin {
namespace {

Mask group_of(const Warp& warp, int lane) { return warp.members[lane] & warp.live; }

void emit_collective(Decoder& d, Handler run, Operand offered, Operand first = {},
                     Operand second = {}) {
  d.require("sync");
  const bool paired = d.argument(0).kind == Argument::Pair;
  const auto results = d.elements(0, paired ? 2 : 1);
  const Operand flag = paired ? d.destination(results[1], type_of<bool>()) : d.temporary(false);
  d.emit(Flow::Collective, run,
         {d.source<Mask>(d.arity() - 1), offered, d.destination(results[0], type_of<uint32_t>()),
          flag, first, second});
}

enum class Shuffle { Up, Down, Butterfly, Index };

template <Shuffle Mode>
void shuffle(Warp& warp, const Step& step, Mask lanes) {
  Lanes<int> from;
  Lanes<uint32_t> in_range;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int operand = warp.narrow(step.operands[4])[lane] & 31;
    const uint32_t packed = warp.narrow(step.operands[5])[lane];
    const int segment = packed >> 8 & 31, first = lane & segment;
    const int bound = first | (packed & 31 & ~segment);
    const int source = Mode == Shuffle::Up          ? lane - operand
                       : Mode == Shuffle::Down      ? lane + operand
                       : Mode == Shuffle::Butterfly ? lane ^ operand
                                                    : first | (operand & ~segment);
    in_range[lane] = Mode == Shuffle::Up ? source >= bound : source <= bound;
    from[lane] = in_range[lane] ? source : lane;
  }
  // What comes from outside the group is undefined, but harmless until it is used.
  assign_each(warp, step.operands[2], lanes, [&](int lane) {
    const bool is_member = (group_of(warp, lane) & lane_bit(from[lane])) != 0;
    return static_cast<uint32_t>(is_member ? warp.offered[from[lane]] : kPoison);
  });
  warp.assign(step.operands[3], in_range, lanes);
}

void decode_shfl(Decoder& d) {
  d.require("b32");
  const Handler run = d.take("up")     ? shuffle<Shuffle::Up>
                      : d.take("down") ? shuffle<Shuffle::Down>
                      : d.take("bfly") ? shuffle<Shuffle::Butterfly>
                      : d.take("idx")  ? shuffle<Shuffle::Index>
                                       : nullptr;
  if (!run) d.unsupported();
  emit_collective(d, run, d.source<uint32_t>(1), d.source<uint32_t>(2), d.source<uint32_t>(3));
}

template <class Outcome>
Handler vote(Outcome) {
  return [](Warp& warp, const Step& step, Mask lanes) {
    const Mask ayes = lanes_where([&](int lane) { return warp.offered[lane] != 0; });
    assign_each(warp, step.operands[2], lanes, [&](int lane) {
      return Outcome{}(ayes & group_of(warp, lane), group_of(warp, lane));
    });
  };
}

Handler take_vote(Decoder& d) {
  if (d.take("ballot")) return vote([](Mask ayes, Mask) { return ayes; });
  if (d.take("all")) return vote([](Mask ayes, Mask group) { return ayes == group; });
  if (d.take("any")) return vote([](Mask ayes, Mask) { return ayes != 0; });
  d.require("uni");
  return vote([](Mask ayes, Mask group) { return ayes == 0 || ayes == group; });
}

void decode_vote(Decoder& d) {
  d.take_type();
  emit_collective(d, take_vote(d), d.source<bool>(1));
}

template <bool All>
void match(Warp& warp, const Step& step, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    const Mask group = group_of(warp, lane);
    const Mask equal =
        group & lanes_where([&](int other) { return warp.offered[other] == warp.offered[lane]; });
    warp.narrow(step.operands[2])[lane] = All && equal != group ? 0 : equal;
    warp.narrow(step.operands[3])[lane] = equal == group;
  });
}

void decode_match(Decoder& d) {
  const bool all = d.take("all");
  if (!all) d.require("any");
  emit_collective(d, all ? match<true> : match<false>, d.source(d.argument(1), d.take_type()));
}

template <class T, class Combine>
Handler reduce(Combine) {
  return [](Warp& warp, const Step& step, Mask lanes) {
    while (lanes != 0) {
      const Mask group = group_of(warp, std::countr_zero(lanes));
      auto total = static_cast<T>(warp.offered[std::countr_zero(group)]);
      for_lanes(group & (group - 1),
                [&](int lane) { total = Combine{}(total, static_cast<T>(warp.offered[lane])); });
      assign_each(warp, step.operands[2], lanes & group, [&](int) { return total; });
      lanes &= ~group;
    }
  };
}

template <class T>
Handler take_reduction(Decoder& d) {
  if (d.take("add")) return reduce<T>([](T a, T b) { return a + b; });
  if (d.take("min")) return reduce<T>([](T a, T b) { return std::min(a, b); });
  if (d.take("max")) return reduce<T>([](T a, T b) { return std::max(a, b); });
  if (d.take("and")) return reduce<T>([](T a, T b) { return a & b; });
  if (d.take("or")) return reduce<T>([](T a, T b) { return a | b; });
  d.require("xor");
  return reduce<T>([](T a, T b) { return a ^ b; });
}

void decode_redux(Decoder& d) {
  d.needs(80);
  with_type<int32_t, uint32_t>(d, d.take_type(), [&]<class T>(T) {
    emit_collective(d, take_reduction<T>(d), d.source<T>(1));
  });
}

void decode_activemask(Decoder& d) {
  d.require("b32");
  const Handler run = [](Warp& warp, const Step& step, Mask lanes) {
    assign_each(warp, step.operands[0], lanes, [&](int) { return lanes; });
  };
  d.emit(run, {d.destination<Mask>()});
}

/// The lowest member is chosen.
void elect(Warp& warp, const Step& step, Mask lanes) {
  const auto leader = [&](int lane) { return std::countr_zero(group_of(warp, lane)); };
  assign_each(warp, step.operands[2], lanes, leader);
  assign_each(warp, step.operands[3], lanes, [&](int lane) { return lane == leader(lane); });
}

void decode_elect(Decoder& d) {
  d.needs(90);
  emit_collective(d, elect, d.constant(0));
}

}  // namespace

Opcodes collective_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"elect", decode_elect}, {"shfl", decode_shfl},
                                        {"vote", decode_vote},   {"match", decode_match},
                                        {"redux", decode_redux}, {"activemask", decode_activemask}};
  return kOpcodes;
}

}  // namespace standin
