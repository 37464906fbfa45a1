// Makes a step out of a lambda on one lane's values. The lambda's signature gives the operands'
// types. It runs on all 32 lanes, active or not, so that the loop vectorises; it must therefore
// accept any bits without trapping.
#pragma once

#include <utility>

#include "machine/warp.hpp"
#include "ptx/decoder.hpp"

namespace standin {

template <class T>
T from_slot(Slot<T> slot) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(slot);
  } else {
    return static_cast<T>(slot);
  }
}

template <class T>
Slot<T> to_slot(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Slot<T>>(value);
  } else {
    return static_cast<Slot<T>>(value);
  }
}

/// Sets `lanes` of a register to `value(lane)`, which may read the same register.
template <class F>
[[gnu::always_inline]] inline void assign_each(Warp& warp, Operand target, Mask lanes, F&& value) {
  using T = decltype(value(0));
  alignas(64) Lanes<Slot<T>> results;
  for (int lane = 0; lane < kLanes; ++lane) results[lane] = to_slot(value(lane));
  if (lanes == kAllLanes) {
    auto& slots = warp.slots<T>(target);
    for (int lane = 0; lane < kLanes; ++lane) slots[lane] = results[lane];
  } else {
    warp.assign(target, results, lanes);
  }
}

template <class F, class = decltype(&F::operator())>
struct Lanewise;

template <class F, class R, class... A>
struct Lanewise<F, R (F::*)(A...) const> {
  using Result = R;

  /// Operand 0 is the result, and the arguments follow.
  static void run(Warp& warp, const Step& step, Mask lanes) {
    apply(warp, step, lanes, std::index_sequence_for<A...>{});
  }

  /// Emits a step on the instruction's own operands. Each source passes through `prepare`.
  template <class Prepare>
  static Operand emit(Decoder& decoder, Prepare prepare) {
    size_t next = 1;
    const Operand result = decoder.destination<R>();
    decoder.emit(run, {result, prepare(decoder.source<A>(next++))...});
    return result;
  }

 private:
  template <size_t... I>
  static void apply(Warp& warp, const Step& step, Mask lanes, std::index_sequence<I...>) {
    assign_each(warp, step.operands[0], lanes, [&](int lane) {
      return F{}(from_slot<A>(warp.slots<A>(step.operands[I + 1])[lane])...);
    });
  }
};

/// The whole of a plain instruction: `d = f(a, b, ...)`.
template <class F>
void map(Decoder& decoder, F) {
  Lanewise<F>::emit(decoder, [](Operand source) { return source; });
}

/// One step of a longer instruction.
template <class F, class... Operands>
Operand compute_into(Decoder& decoder, Operand result, F, Operands... sources) {
  decoder.emit(Lanewise<F>::run, {result, sources...});
  return result;
}

template <class F, class... Operands>
Operand compute(Decoder& decoder, F f, Operands... sources) {
  const Operand result = decoder.temporary(sizeof(typename Lanewise<F>::Result) == 8);
  return compute_into(decoder, result, f, sources...);
}

/// Calls `visit` with a value of whichever of `Ts` is `type`. Untyped bits count as unsigned.
template <class... Ts, class Visit>
void with_type(Decoder& decoder, Type type, Visit visit) {
  if (type.kind == Type::Bits) type.kind = Type::Unsigned;
  if (!((type == type_of<Ts>() && (visit(Ts{}), true)) || ...)) decoder.unsupported();
}

template <class Visit>
void with_integer(Decoder& decoder, Type type, Visit visit) {
  with_type<int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>(decoder, type, visit);
}

/// For operations whose low bits depend on neither the sign nor the bits above them. The upper
/// half of a 16-bit register may hold anything, as every reader ignores it.
template <class Visit>
void with_slot(Type type, Visit visit) {
  type.is_wide() ? visit(uint64_t{}) : visit(uint32_t{});
}

}  // namespace standin
