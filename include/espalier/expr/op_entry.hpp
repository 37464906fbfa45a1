// The entry that declares an op. Scalar ops have a shorter one, in ops/elementwise.hpp.
//
//   ESPALIER_DETAIL_OP(softmax, like(x), rowwise, "Normalises one axis.",
//                      tensor(x), option(int, dim, -1))
//
// This gives the tag `op::softmax`, the function `softmax(x, dim = -1)` with its compile-time
// checks, an entry in `op_list()`, and the declaration of the op's one non-template function:
//
//   RulePtr rules::softmax(const Type& x, int dim);
//
// That checks the operands' types, and returns the result's type with a closure that lowers the op
// to the IR (src/ops/rule.hpp). An op that is built from existing nodes needs no derivative of its
// own.
//
// The result is `dense`, `varlen`, `sparse`, or `like(NAME)`. The third field is a `Fusing`. Then
// come the doc comment and up to nine arguments:
//
//   tensor(x)                    An operand of any kind.
//   dense(x), sparse(x)          An operand of that kind.
//   varlen(x)                    A variable-length operand. Sparse tensors are that too.
//   varlen_or_sparse(x)          The same, but the rule gets a `KindedType` to tell which.
//   optional(x[, {}])            A dense operand that may be absent, such as a bias.
//   varlen_rows(x)               Only its rows matter, so the expression does not hold it.
//   sparse_rows(x)               The same, for a sparse operand.
//   evaluated(x)                 Its values decide the result's rows, so it is evaluated at once.
//   option(Type, name[, value])  Anything else, with its default.
//
// A *composite*, such as a loss, is ordinary C++ that calls other ops. Its entry lists it and gives
// the head of its function, which a body or a semicolon follows. It has these arguments too:
//
//   operand(x[, kind])           A tensor: of any kind, or `dense`, `varlen` or `sparse`.
//   maskable(x)                  One that may have a mask.
//   model(x)                     One whose type is copied, and whose values are not read.
//   term(x)                      One for a function that is compiled into the library.
//   number(x)                    A number, which keeps its C++ type.
#pragma once

#include <memory>
#include <utility>

#include "espalier/expr/kinds.hpp"
#include "espalier/expr/op_list.hpp"
#include "espalier/expr/term.hpp"

namespace espalier::detail {

/// What `es::fused` can know of an op at compile time.
enum class Fusing : std::uint8_t {
  rowwise,  ///< It may share a kernel with whatever comes before and after it.
  anchor,   ///< Its result exists only in the block that computes it, as that of `linear` does.
  gathers,  ///< It is an anchor, and reads other blocks' rows of its operands.
};

struct Rule;
using RulePtr = std::shared_ptr<const Rule>;

/// Both are defined in src/ops/rule.cpp.
const Type& check_rule(const Rule& rule, std::initializer_list<const Type*> operands);
Value lower_rule(const Rule& rule, std::initializer_list<const Arg*> operands);

/// The base of the tags of ops that have a rule.
struct Ruled {
  RulePtr rule;

  template <class... Types>
  Type check(const Types&... operands) const {
    return check_rule(*rule, {&operands...});
  }
  template <class... Args>
  Value lower(const Type&, const Args&... operands) const {
    return lower_rule(*rule, {&operands...});
  }
};

struct KindedType : Type {
  bool is_sparse;
};

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

class Evaluated;

template <class T>
concept Evaluable = Expression<T> || std::is_same_v<T, Evaluated>;

/// The expression of a rule that was made from these operands' types. It is in expr/rule.hpp.
template <class Op, class Kind, class... Ts>
auto by_rule(RulePtr rule, Ts&&... operands);

}  // namespace espalier::detail

// clang-format off

/// The tag of an op, which is the first argument of its expressions' type.
#define ESPALIER_DETAIL_OP_TAG(name, fusing)                               \
  namespace op {                                                           \
  struct name : detail::Ruled {                                            \
    static constexpr const char* kName = #name;                            \
    static constexpr detail::Fusing kFusing = detail::Fusing::fusing;      \
  };                                                                       \
  }

#define ESPALIER_DETAIL_OP(name, result, fusing, ...) \
  ESPALIER_DETAIL_OP_TAG(name, fusing)                \
  ESPALIER_DETAIL_OVERLOAD(name, result, __VA_ARGS__)

/// A further signature of an op, with a rule of its own.
#define ESPALIER_DETAIL_OVERLOAD(name, result, doc, ...)                                         \
  namespace detail::rules {                                                                      \
  RulePtr name(ESPALIER_DETAIL_COMMAS(RULE_PARAMETER, name, __VA_ARGS__));                       \
  }                                                                                              \
  auto name(ESPALIER_DETAIL_COMMAS(PARAMETER, name, __VA_ARGS__)) {                              \
    constexpr int kWrongKinds = 0 ESPALIER_DETAIL_EACH(CHECK, name, __VA_ARGS__);                \
    static_assert(!kWrongKinds, #name " was given the wrong kind of tensor."                     \
                                ESPALIER_DETAIL_EACH(DEMAND, name, __VA_ARGS__));                \
    return detail::by_rule<::espalier::op::name, ESPALIER_DETAIL_RESULT_##result>(               \
        detail::rules::name(ESPALIER_DETAIL_COMMAS(RULE_ARGUMENT, name, __VA_ARGS__))            \
        ESPALIER_DETAIL_EACH(OPERAND, name, __VA_ARGS__));                                       \
  }                                                                                              \
  ESPALIER_DETAIL_BIND_RULE(name, result, doc, __VA_ARGS__)                                      \
  ESPALIER_DETAIL_LIST_OP(#name, doc, #result,                                                   \
                          {ESPALIER_DETAIL_COMMAS(DESCRIPTION, name, __VA_ARGS__)}, __FILE__)

#define ESPALIER_DETAIL_COMPOSITE(name, Result, result, doc, ...)                             \
  ESPALIER_DETAIL_BIND_COMPOSITE(name, result, doc, __VA_ARGS__)                              \
  ESPALIER_DETAIL_LIST_OP(#name, doc, #result,                                                \
                          {ESPALIER_DETAIL_COMMAS(DESCRIPTION, name, __VA_ARGS__)}, __FILE__) \
  Result name(ESPALIER_DETAIL_COMMAS(PARAMETER, name, __VA_ARGS__))

/// The member function of the same entry, in which the tensor itself is the first argument.
#define ESPALIER_DETAIL_MEMBER(name, result, fusing, doc, first, ...)                      \
  auto name(__VA_OPT__(ESPALIER_DETAIL_COMMAS(PARAMETER, name, __VA_ARGS__))) const {      \
    return espalier::name(self() __VA_OPT__(, ESPALIER_DETAIL_COMMAS(NAME, name, __VA_ARGS__))); \
  }

#define ESPALIER_DETAIL_RESULT_dense Tensor
#define ESPALIER_DETAIL_RESULT_varlen VarLenTensor
#define ESPALIER_DETAIL_RESULT_sparse SparseTensor
#define ESPALIER_DETAIL_RESULT_like(x) detail::KindOf<decltype(x)>

// Each kind of argument expands to seven fields, and then its default, if it has one: its role, its
// name, its type in the function, its type in the rule, what is passed to the rule, its check, and
// its description. The role says whether an expression holds it, and how a binding converts it.
#define ESPALIER_DETAIL_TENSOR(role, x, check) \
  role, x, Expression auto&&, const Type&, detail::type_of(x), check, #check
#define ESPALIER_DETAIL_ARG_tensor(x) ESPALIER_DETAIL_TENSOR(held, x, tensor)
#define ESPALIER_DETAIL_ARG_dense(x) ESPALIER_DETAIL_TENSOR(held, x, dense)
#define ESPALIER_DETAIL_ARG_varlen(x) ESPALIER_DETAIL_TENSOR(held, x, varlen)
#define ESPALIER_DETAIL_ARG_sparse(x) ESPALIER_DETAIL_TENSOR(held, x, sparse)
#define ESPALIER_DETAIL_ARG_varlen_rows(x) ESPALIER_DETAIL_TENSOR(unread, x, varlen)
#define ESPALIER_DETAIL_ARG_sparse_rows(x) ESPALIER_DETAIL_TENSOR(unread, x, sparse)
#define ESPALIER_DETAIL_ARG_varlen_or_sparse(x)    \
  held, x, Expression auto&&, const KindedType&,   \
  (detail::KindedType{detail::type_of(x), SparseExpression<decltype(x)>}), varlen, "varlen"
#define ESPALIER_DETAIL_ARG_optional(x, ...) \
  omissible, x, detail::Optional, const Type&, detail::type_of(x), tensor, "dense" __VA_OPT__(, __VA_ARGS__)
#define ESPALIER_DETAIL_ARG_evaluated(x) \
  snapshot, x, const detail::Evaluable auto&, const Evaluated&, x, tensor, "tensor"
#define ESPALIER_DETAIL_ARG_operand(x, ...) ESPALIER_DETAIL_OF_KIND(x, __VA_ARGS__ __VA_OPT__(,) tensor, )
#define ESPALIER_DETAIL_OF_KIND(x, kind, ...) held, x, const Expression auto&, , , kind, #kind
#define ESPALIER_DETAIL_ARG_maskable(x) held, x, detail::TensorOperand auto&&, , , tensor, "tensor"
#define ESPALIER_DETAIL_ARG_model(x) unread, x, const Expression auto&, , , tensor, "tensor"
#define ESPALIER_DETAIL_ARG_term(x) plain, x, const detail::AnyTerm&, , , tensor, "tensor"
#define ESPALIER_DETAIL_ARG_number(x) arithmetic, x, detail::Arithmetic auto, , , tensor, "number"
#define ESPALIER_DETAIL_ARG_option(Type, x, ...) \
  plain, x, Type, Type, x, tensor, #Type __VA_OPT__(, __VA_ARGS__)

// What each part of the entry takes from those fields.
#define ESPALIER_DETAIL_NAME(op, role, x, ...) x
#define ESPALIER_DETAIL_PARAMETER(op, role, x, Type, RuleType, passed, check, text, ...) \
  Type x __VA_OPT__(= __VA_ARGS__)
#define ESPALIER_DETAIL_RULE_PARAMETER(op, role, x, Type, RuleType, ...) RuleType x
#define ESPALIER_DETAIL_RULE_ARGUMENT(op, role, x, Type, RuleType, passed, ...) passed
#define ESPALIER_DETAIL_DESCRIPTION(op, role, x, Type, RuleType, passed, check, text, ...) \
  {#x, text, #__VA_ARGS__}
#define ESPALIER_DETAIL_OPERAND(op, role, x, ...) ESPALIER_DETAIL_OPERAND_##role(x)
#define ESPALIER_DETAIL_OPERAND_held(x) , ::std::forward<decltype(x)>(x)
#define ESPALIER_DETAIL_OPERAND_omissible(x) ESPALIER_DETAIL_OPERAND_held(x)
#define ESPALIER_DETAIL_OPERAND_unread(x)
#define ESPALIER_DETAIL_OPERAND_snapshot(x)
#define ESPALIER_DETAIL_OPERAND_plain(x)
#define ESPALIER_DETAIL_CHECK(op, role, x, Type, RuleType, passed, check, ...) \
  ESPALIER_DETAIL_CHECK_##check(x)
#define ESPALIER_DETAIL_CHECK_tensor(x)
#define ESPALIER_DETAIL_CHECK_dense(x) + !DenseExpression<decltype(x)>
#define ESPALIER_DETAIL_CHECK_varlen(x) + !VarLenExpression<decltype(x)>
#define ESPALIER_DETAIL_CHECK_sparse(x) + !SparseExpression<decltype(x)>
#define ESPALIER_DETAIL_DEMAND(op, role, x, Type, RuleType, passed, check, ...) \
  ESPALIER_DETAIL_DEMAND_##check(x)
#define ESPALIER_DETAIL_DEMAND_tensor(x)
#define ESPALIER_DETAIL_DEMAND_dense(x) " `" #x "` must be dense."
#define ESPALIER_DETAIL_DEMAND_varlen(x) " `" #x "` must be sparse or variable-length."
#define ESPALIER_DETAIL_DEMAND_sparse(x) " `" #x "` must be sparse."

// These apply ESPALIER_DETAIL_PART to each argument's fields, with commas between them or without.
#define ESPALIER_DETAIL_COMMAS(part, op, first, ...) \
  ESPALIER_DETAIL_PART(part, op, ESPALIER_DETAIL_ARG_##first) \
  __VA_OPT__(ESPALIER_DETAIL_EACH_8(ESPALIER_DETAIL_AFTER_COMMA, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH(part, op, ...) ESPALIER_DETAIL_EACH_9(ESPALIER_DETAIL_PART, part, op, __VA_ARGS__)
#define ESPALIER_DETAIL_PART(part, ...) ESPALIER_DETAIL_EXPANDED(ESPALIER_DETAIL_##part, __VA_ARGS__)
#define ESPALIER_DETAIL_AFTER_COMMA(...) , ESPALIER_DETAIL_PART(__VA_ARGS__)
#define ESPALIER_DETAIL_EXPANDED(macro, ...) macro(__VA_ARGS__)
#define ESPALIER_DETAIL_EACH_1(f, part, op, a) f(part, op, ESPALIER_DETAIL_ARG_##a)
#define ESPALIER_DETAIL_EACH_2(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_1(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_3(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_2(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_4(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_3(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_5(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_4(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_6(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_5(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_7(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_6(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_8(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_7(f, part, op, __VA_ARGS__))
#define ESPALIER_DETAIL_EACH_9(f, part, op, a, ...) f(part, op, ESPALIER_DETAIL_ARG_##a) __VA_OPT__(ESPALIER_DETAIL_EACH_8(f, part, op, __VA_ARGS__))

// clang-format on
