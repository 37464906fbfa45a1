// What each kernel template requires of the generated `Statement`, as concepts.
//
// A hook is a static function that takes the kernel's arguments, a row number, and the group of
// threads that share the row. A prologue also takes a sink for the values that it computes, and an
// epilogue takes the row's accumulators.
#pragma once

#include "kernels/statement.hpp"

namespace espalier::kernels {

/// Stands for a thread group, a sink or accumulators. Hooks are templates over those types.
struct Any {};

template <class S>
using ArgsOf = const typename S::KernelArgs&;

/// `Operand` is the statement itself, or its struct for one of several operands.
template <class Operand, class S>
concept HasPrologue = requires(ArgsOf<S> a, i64 row, Any any) {
  Operand::prologue(a, row, any, any);
};

/// After chained GEMMs, the epilogue also takes the row that holds their values.
template <class S>
concept HasEpilogue = requires(ArgsOf<S> a, i64 row, Any any) {
  S::epilogue(a, row, any, any);
}
|| requires(ArgsOf<S> a, i64 row, Any any) { S::epilogue(a, row, any, any, any); };

template <class S>
concept FlatHooks = requires(ArgsOf<S> a, i64 element, Any run) {
  S::run(a, element, run);
};

/// `run` calls `next()` between its arithmetic and its stores.
template <class S>
concept InterleavedFlatHooks = requires(ArgsOf<S> a, i64 element, Any run, Any next) {
  S::run(a, element, run, next);
};

template <class S>
concept RowHooks = requires(ArgsOf<S> a, i64 row, Any threads) {
  S::epilogue(a, row, threads);
};

/// `measure` leaves the statistics of a batch of rows for their epilogues.
template <class S>
concept MeasuredRowHooks = requires(ArgsOf<S> a, i64 row, Any threads,
                                    typename S::Measured measured) {
  S::measure(a, row, row, threads, measured);
  S::epilogue(a, row, threads, measured, 0);
};

/// `kIn` or `kOut` is 0 if that width is an argument.
template <class S>
concept GemmHooks = HasPrologue<S, S> && HasEpilogue<S> && requires(ArgsOf<S> a) {
  int{S::kIn + S::kOut + S::kTaps + S::kBands + S::kSpan};
  bool{S::kGathers && S::kGrid && S::kOrdered && S::kDirect && S::kShifted};
  Operands{S::operands(a)};
  int{S::in(a) + S::out(a) + S::zero(a)};
};

/// `activate` takes the first GEMM's accumulators to the second one's source.
template <class S>
concept FusedMlpHooks = HasPrologue<S, S> && HasEpilogue<S> && requires(ArgsOf<S> a, Any any) {
  int{S::kIn + S::kHidden + S::kOut};
  S::up(a) == S::down(a);
  S::activate(a, 0, any, any, any);
};

template <class S>
concept WeightGradHooks = HasPrologue<typename S::Source, S> &&
    HasPrologue<typename S::Gradient, S> && requires(ArgsOf<S> a) {
  int{S::kTaps + S::kGroups + S::Source::kWidth + S::Gradient::kWidth};
  S::operands(a);
};

template <class S>
concept AttentionHooks = HasEpilogue<S> && requires(ArgsOf<S> a) {
  int{S::kHeads + S::kHeadDim + S::kWidth + S::kResult};
  S::kSight;
  S::sequences(a);
};

}  // namespace espalier::kernels
