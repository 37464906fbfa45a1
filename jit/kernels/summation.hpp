// Long float sums whose error does not grow with their length. Include it after a target's
// vector header.
//
// Terms are added up plainly in blocks. After each block `carry_over` moves the block's sum into a
// total, and leaves the part that the total lost to rounding as the start of the next block. This
// is Kahan's summation of the blocks, so the error is that of one block, and the loop over a
// block's terms has no extra instructions.
#pragma once

#include "kernels/statement.hpp"

namespace espalier::kernels {

ES_OP2(Plus, x + y)
/// What the sum `x` of `y` and `z` lost to rounding. An infinite sum loses nothing.
ES_OP3(RoundedOff, x - x == 0 ? y - x + z : T{})

template <class T>
ES_FN void carry_over(T& total, T& block) {
  const T next = map<Plus>(total, block);
  block = map<RoundedOff>(next, total, block);
  total = next;
}

/// Calls `f` for the matching vectors of two accumulators. A row of vectors has its own overload.
template <class T, class F>
ES_FN void each_run(T& a, T& b, F f) {
  f(a, b);
}

/// Divides a loop's range into blocks of `Length`. The loop adds into a `Sums`:
///
///     auto blocks = in_blocks<32>(first, last, sums);
///     do {
///       for (i64 e = blocks.first; e < blocks.last; ++e) sums += term(e);
///     } while (blocks.next(sums));
template <int Length, class Sums>
struct Blocks {
  i64 first, last, end;
  /// `totals` is not touched until a second block is needed, since most lists are short.
  bool carried = false;
  Sums totals;

  ES_FN Blocks(i64 from, i64 to) : first(from), last(smaller(from + Length, to)), end(to) {}

  /// After the last block, it leaves the whole sum in `sums` and returns false.
  ES_FN bool next(Sums& sums) {
    if (__builtin_expect(last == end, 1)) {
      if (carried) {
        each_run(totals, sums,
                 [](auto& total, auto& sum) ES_INLINE { sum = map<Plus>(total, sum); });
      }
      return false;
    }
    if (!carried)
      each_run(totals, sums, [](auto& total, auto sum) ES_INLINE { total = decltype(sum){}; });
    each_run(totals, sums, [](auto& total, auto& sum) ES_INLINE { carry_over(total, sum); });
    carried = true;
    first = last;
    last = smaller(first + Length, end);
    return true;
  }
};

template <int Length, class Sums>
ES_FN Blocks<Length, Sums> in_blocks(i64 first, i64 last, const Sums&) {
  return {first, last};
}

}  // namespace espalier::kernels
