// Requiring that a statement runs as one kernel.
#pragma once

#include <boost/hana/unpack.hpp>

#include "espalier/expr/eval.hpp"

namespace espalier {
namespace detail {

/// Throws, with `explain`'s text, if the operand needs more than one kernel on its device.
void check_fused(const Arg& operand);

/// What a statement's type shows. A tensor, a number or a `Lazy` shows nothing.
template <class Leaf>
struct FusingOf {
  static constexpr bool kHasAnchor = false, kNeverFuses = false;
};

template <class Op, class... Args>
struct FusingOf<Expr<Op, Args...>> {
  static constexpr boost::hana::basic_tuple<FusingOf<Args>...> kOperands{};
  static constexpr bool kReadsAnchor =
      boost::hana::unpack(kOperands, [](auto... operand) { return (operand.kHasAnchor || ...); });

  static constexpr bool kHasAnchor = Op::kFusing != Fusing::rowwise || kReadsAnchor;
  static constexpr bool kNeverFuses =
      (Op::kFusing == Fusing::gathers && kReadsAnchor) ||
      boost::hana::unpack(kOperands, [](auto... operand) { return (operand.kNeverFuses || ...); });
};

/// While one exists, this thread's ops choose no algorithm that takes two kernels, unless the
/// configuration names it.
class OneKernelWanted {
 public:
  OneKernelWanted();
  OneKernelWanted(const OneKernelWanted&) = delete;
  ~OneKernelWanted();

  static bool is_active();
};

}  // namespace detail

/// Evaluates a statement that must be one kernel. It does not compile if the statement never can
/// be, as a convolution of a convolution cannot. It throws, with `explain`'s reason, if the
/// statement has to be split on its device. Building maps and packing weights do not count.
template <Expression E>
detail::KindOf<E> fused(const E& expression) {
  static_assert(!detail::FusingOf<E>::kNeverFuses,
                "this statement can never be one kernel: a convolution, pooling or attention reads "
                "other rows of the result of another, or of a linear layer. Write a 1x1x1 "
                "convolution as es::linear");
  const detail::OneKernelWanted one_kernel;
  const detail::Arg operand = detail::lowered(expression);
  detail::check_fused(operand);
  return detail::KindOf<E>(detail::evaluate(operand));
}

}  // namespace espalier
