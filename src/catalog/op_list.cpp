// The one file in which the ops' entries expand to the list of ops, and in which the built-in
// scalar formulas are compiled. It must be a translation unit of its own, since it defines the two
// macros before any entry is read.
#define ESPALIER_DETAIL_LIST_OP(...) ESPALIER_DETAIL_LIST_AS(__COUNTER__, __VA_ARGS__)
#define ESPALIER_DETAIL_LIST_AS(number, ...)    \
  template <>                                   \
  detail::OpEntry detail::listed_op<number>() { \
    return {__VA_ARGS__};                       \
  }
#define ESPALIER_DETAIL_COMPILE_FORMULA(name, typing)          \
  constinit const detail::ScalarOp& detail::scalar_ops::name = \
      detail::Compiled<op::name, detail::Typing::typing>::op;

#include "espalier/expr/op_list.hpp"

#include "espalier/core/formula_compiler.hpp"

namespace espalier::detail {

/// `op` is defined after the headers, so that a formula may call an op that is declared later.
template <class Op, Typing Rule>
struct Compiled {
  static const ScalarOp op;
};

constexpr int kFirstEntry = __COUNTER__ + 1;

template <int Number>
OpEntry listed_op();

}  // namespace espalier::detail

#include "espalier/espalier.hpp"

namespace espalier::detail {

template <class Op, Typing Rule>
constinit const ScalarOp Compiled<Op, Rule>::op =
    compile_formula<typename Op::Definition>(Op::kName, Rule);

std::vector<OpEntry> op_list() {
  constexpr int kEntries = __COUNTER__ - kFirstEntry;
  const auto list = []<int... Number>(std::integer_sequence<int, Number...>) {
    return std::vector{listed_op<kFirstEntry + Number>()...};
  };
  return list(std::make_integer_sequence<int, kEntries>());
}

}  // namespace espalier::detail
