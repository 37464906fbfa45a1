// atom and red. The lanes of a request take their turns in order.
#include <algorithm>
#include <cstring>

#include "isa/isa.hpp"
#include "isa/rounding.hpp"
#include "machine/access.hpp"

namespace standin {
namespace {

/// The operands are the address, the result, and the two that `Update` takes after the old value.
template <class T, class Update>
void atomic(Warp& warp, const Step& step, Mask lanes) {
  Request request =
      make_request(warp, step.operands[0], step.displacement, lanes, sizeof(T), Access::Atomic);
  const Lanes<std::byte*> bytes = resolve(warp, step.space, request);
  for_lanes(lanes, [&](int lane) {
    const auto operand = [&](int at) {
      return from_slot<T>(warp.slots<T>(step.operands[at])[lane]);
    };
    T old;
    std::memcpy(&old, bytes[lane], sizeof old);
    const T updated = Update{}(old, operand(2), operand(3));
    std::memcpy(bytes[lane], &updated, sizeof updated);
    warp.slots<T>(step.operands[1])[lane] = to_slot(old);
  });
}

template <class T, class Update>
Handler handler(Update) {
  return atomic<T, Update>;
}

template <class T>
Handler take_operation(Decoder& d, Space space) {
  if (std::is_same_v<T, float> && space != Space::Shared && d.take("add")) {
    // In global memory, and only there, the sum flushes subnormals.
    return handler<float>([](float old, float b, float) {
      return flush_subnormal(flush_subnormal(old) + flush_subnormal(b));
    });
  }
  if (d.take("add")) return handler<T>([](T old, T b, T) { return old + b; });
  if constexpr (std::is_integral_v<T>) {
    if (d.take("min")) return handler<T>([](T old, T b, T) { return std::min(old, b); });
    if (d.take("max")) return handler<T>([](T old, T b, T) { return std::max(old, b); });
  }
  if constexpr (std::is_unsigned_v<T>) {
    if (d.take("and")) return handler<T>([](T old, T b, T) { return old & b; });
    if (d.take("or")) return handler<T>([](T old, T b, T) { return old | b; });
    if (d.take("xor")) return handler<T>([](T old, T b, T) { return old ^ b; });
    if (d.take("exch")) return handler<T>([](T, T b, T) { return b; });
    if (d.take("cas")) return handler<T>([](T old, T b, T c) { return old == b ? c : old; });
    if (d.take("inc")) return handler<T>([](T old, T b, T) { return old >= b ? 0 : old + 1; });
    if (d.take("dec")) return handler<T>([](T old, T b, T) { return old - 1 >= b ? b : old - 1; });
  }
  d.unsupported();
}

void decode_atomic(Decoder& d) {
  d.take_any({"relaxed", "acquire", "release", "acq_rel"});
  d.take_any({"cta", "gpu", "sys"});
  const Space space = d.take_space();
  if (space != Space::Generic && space != Space::Global && space != Space::Shared) d.unsupported();
  const size_t first = d.opcode() == "atom" ? 1 : 0;
  with_type<int32_t, uint32_t, int64_t, uint64_t, float, double>(d, d.take_type(), [&]<class T>(T) {
    const Address address = d.address(first, space, sizeof(T));
    const Operand result = first == 1 ? d.destination<T>() : d.temporary(sizeof(T) == 8);
    Step& step = d.emit(take_operation<T>(d, space),
                        {address.base, result, d.source<T>(first + 1), d.source<T>(d.arity() - 1)});
    step.displacement = address.displacement;
    step.space = space;
  });
}

}  // namespace

Opcodes atomic_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"atom", decode_atomic}, {"red", decode_atomic}};
  return kOpcodes;
}

}  // namespace standin
