// Loads and stores. Operand 0 is the address, and the elements of the vector follow.
#include <cstring>

#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

template <class T>
T read(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
Request request_for(Warp& warp, const Step& step, Mask lanes) {
  return make_request(warp, step.operands[0], step.displacement, lanes, step.count * sizeof(T),
                      step.access);
}

template <class T>
void load(Warp& warp, const Step& step, Mask lanes) {
  Request request = request_for<T>(warp, step, lanes);
  for_lanes(step.unused, [&](int element) {
    request.discarded |= ((1U << sizeof(T)) - 1) << element * sizeof(T);
  });
  const Lanes<std::byte*> bytes = resolve(warp, step.space, request);
  for (unsigned element = 0; element < step.count; ++element) {
    const auto fill = [&](auto& slots) {
      for_lanes(lanes,
                [&](int lane) { slots[lane] = +read<T>(bytes[lane] + element * sizeof(T)); });
    };
    const Operand target = step.operands[1 + element];
    target.wide ? fill(warp.wide(target)) : fill(warp.narrow(target));
  }
}

/// Kernels read their parameters often, and nearly always the same one in every lane.
template <class T>
void load_parameter(Warp& warp, const Step& step, Mask lanes) {
  if (!step.operands[0].wide) return load<T>(warp, step, lanes);
  const auto& bases = warp.wide(step.operands[0]);
  const uint64_t base = bases[std::countr_zero(lanes)];
  if (lanes & lanes_where([&](int lane) { return bases[lane] != base; })) {
    return load<T>(warp, step, lanes);
  }
  Request request = request_for<T>(warp, step, lanes & -lanes);
  const std::byte* bytes = resolve(warp, step.space, request)[std::countr_zero(lanes)];
  for (unsigned element = 0; element < step.count; ++element) {
    const T value = read<T>(bytes + element * sizeof(T));
    const Operand target = step.operands[1 + element];
    target.wide ? assign_each(warp, target, lanes, [&](int) { return uint64_t(value); })
                : assign_each(warp, target, lanes, [&](int) { return uint32_t(value); });
  }
}

template <class T>
void store(Warp& warp, const Step& step, Mask lanes) {
  Lanes<Payload> payloads;
  for (unsigned element = 0; element < step.count; ++element) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto value = static_cast<T>(warp.get(step.operands[1 + element], lane));
      std::memcpy(&payloads[lane][element * sizeof(T)], &value, sizeof value);
    }
  }
  Request request = request_for<T>(warp, step, lanes);
  const Lanes<std::byte*> bytes = resolve(warp, step.space, request, &payloads);
  for (size_t at = 0; at < request.bytes; at += sizeof(T)) {
    for_lanes(lanes,
              [&](int lane) { std::memcpy(bytes[lane] + at, &payloads[lane][at], sizeof(T)); });
  }
}

/// There are no caches, so there is nothing to hint to.
void take_cache_hints(Decoder& d) {
  d.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.take_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
              "L1::no_allocate"});
  d.take_any({"L2::64B", "L2::128B"});
  if (d.take("L2::256B")) d.needs(80);
}

bool take_coherence(Decoder& d) {
  d.take("weak");
  d.take_any({"cta", "gpu", "sys"});
  return !d.take_any({"volatile", "relaxed", "acquire", "release"}).empty();
}

Handler handler_for(Decoder& d, Type type, Space space, Access access) {
  // Only a load of a signed type narrower than its register needs to know more than the size.
  if (writes(access) || type.kind != Type::Signed || type.is_wide()) type.kind = Type::Unsigned;
  Handler handler = nullptr;
  with_type<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, uint64_t>(
      d, type, [&]<class T>(T) {
        handler = writes(access)          ? store<std::make_unsigned_t<T>>
                  : space == Space::Param ? load_parameter<T>
                                          : load<T>;
      });
  return handler;
}

void decode_access(Decoder& d, Access access) {
  const size_t address_index = writes(access) ? 0 : 1;
  take_cache_hints(d);
  Space space = d.take_space();
  if (space == Space::Param && d.is_call_parameter(address_index)) space = Space::Register;
  const unsigned count = d.take("v4") ? 4 : d.take("v2") ? 2 : 1;
  const Type type = d.take_type();
  if (count * type.bytes() > sizeof(Payload)) d.unsupported();
  if (writes(access) && space == Space::Const) d.unsupported();

  std::vector<Operand> values;
  for (const Argument& value : d.elements(1 - address_index, count)) {
    values.push_back(writes(access) ? d.loose_source(value, type)
                                    : d.loose_destination(value, type));
  }
  const Address address = d.address(address_index, space, count * type.bytes());
  Step& step = d.emit(handler_for(d, type, space, access), {address.base});
  std::copy(values.begin(), values.end(), step.operands.begin() + 1);
  step.displacement = address.displacement;
  step.space = space;
  step.access = access;
  step.count = count;
  // Until the assembler has seen which of them are used.
  if (reads(access) && count > 1) step.unused = (1 << count) - 1;
}

void decode_ld(Decoder& d) {
  if (d.take("nc")) return decode_access(d, Access::ReadOnlyLoad);
  decode_access(d, take_coherence(d) ? Access::CoherentLoad : Access::Load);
}

void decode_st(Decoder& d) {
  decode_access(d, take_coherence(d) ? Access::CoherentStore : Access::Store);
}

}  // namespace

Opcodes memory_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"ld", decode_ld}, {"st", decode_st}};
  return kOpcodes;
}

}  // namespace standin
