// Elementwise ops from Python functions. A function is called once on placeholders, which list its
// steps, and the library's formula compiler then does at run time what it does for C++ lambdas at
// compile time.
#include "espalier/ops/scalar_op.hpp"

#include <deque>

#include "classes/parts.hpp"
#include "listed/entries.hpp"

namespace espalier::detail::python {
namespace {

using ListingPtr = std::shared_ptr<FormulaListing>;

/// Python's `Formula`. It keeps its listing, in case it outlives the function's call.
struct FormulaObject {
  ListingPtr listing;
  Formula formula;
};

const ListingPtr& listing_among(std::span<const nb::handle> operands) {
  return nb::cast<const FormulaObject&>(*std::ranges::find_if(operands, is_formula)).listing;
}

Formula as_formula(nb::handle value, FormulaListing& listing) {
  if (is_formula(value)) {
    const Formula formula = nb::cast<const FormulaObject&>(value).formula;
    if (formula.listing == &listing) return formula;
  } else if (const auto number = kind_of(value) ? std::nullopt : number_of(value)) {
    return std::visit([&](auto given) { return listing.operand(given); }, *number);
  }
  refuse_type("scalar_op",
              "its function computes only with its own operands and with numbers, not with ",
              nb::inst_name(value).c_str());
}

/// Python's `ScalarOp`.
class UserFunction {
 public:
  UserFunction(std::string name, nb::object function, nb::object derivative)
      : name_(std::move(name)), function_(std::move(function)), derivative_(std::move(derivative)) {
    compile(arity_of(function_));
  }

  nb::object operator()(const nb::args& given) const {
    const std::vector<nb::handle> operands(given.begin(), given.end());
    if (std::ssize(operands) != op_->arity)
      refuse_type(name_, "it takes ", op_->arity, " operands, not ", operands.size());
    if (std::ranges::none_of(operands, is_formula)) return elementwise_op(*op_, operands);
    const ListingPtr& listing = listing_among(operands);
    std::vector<Formula> formulas;
    formulas.reserve(operands.size());
    for (const nb::handle operand : operands) formulas.push_back(as_formula(operand, *listing));
    return nb::cast(FormulaObject{listing, trace(listing, formulas)});
  }

  nb::tuple definition() const { return nb::make_tuple(name_, function_, derivative_); }

 private:
  /// The parameters that have no default.
  static int arity_of(nb::handle function) {
    int count = 0;
    const nb::object parameters =
        nb::module_::import_("inspect").attr("signature")(function).attr("parameters");
    for (const nb::handle each : parameters.attr("values")())
      count += int(each.attr("default").is(each.attr("empty")));
    if (count < 1 || count > kMaxScalarOperands)
      fail("scalar_op", "its function must take one to four operands, but takes ", count);
    return count;
  }

  Formula trace(const ListingPtr& listing, std::span<const Formula> operands) const {
    nb::list arguments;
    for (const Formula& operand : operands) arguments.append(FormulaObject{listing, operand});
    const Formula value = as_formula(function_(*arguments), *listing);
    if (derivative_.is_none()) return value;
    nb::object given = derivative_(*arguments);
    if (!nb::isinstance<nb::tuple>(given)) given = nb::make_tuple(given);
    if (nb::len(given) != operands.size())
      fail("scalar_op", "the derivative must return one value for each of the ", operands.size(),
           " operands");
    std::vector<Formula> partials;
    for (const nb::handle partial : given) partials.push_back(as_formula(partial, *listing));
    return listing->with_derivatives(value, operands, partials);
  }

  void compile(int arity) {
    using Text = FormulaText<128 * FormulaListing::kCapacity>;
    const auto listing = std::make_shared<FormulaListing>();
    std::vector<Formula> placeholders;
    placeholders.reserve(arity);
    for (int i = 0; i < arity; ++i) placeholders.push_back(listing->placeholder(i));
    const Formula result = trace(listing, placeholders);

    std::deque<Text> texts;
    std::deque<ScalarOp> ops;
    const auto write = [&](const FormulaListing& from, int step) {
      const Text& text = texts.emplace_back(from, step);
      if (text.overflowed)
        fail("scalar_op",
             "it may have about 500 steps, with its derivative: divide it into several");
      return text.length > 0 ? &ops.emplace_back(text.op(name_, arity, Typing::floating)) : nullptr;
    };
    ScalarOp& op = *write(*listing, result.step);
    for (int by = 0; by < arity; ++by) {
      // Each derivative starts from the formula's own steps.
      const FormulaListing before = *listing;
      op.derivatives[by] = write(*listing, listing->derivative_of(result, by));
      *listing = before;
    }
    op_ = &user_op(name_, op);
  }

  std::string name_;
  nb::object function_, derivative_;
  const ScalarOp* op_ = nullptr;
};

/// In a formula all values are floats, so the bitwise operators are the logical ops.
const ScalarOp& on_formulas(const ScalarOp& op) {
  namespace ops = scalar_ops;
  if (op.typing == Typing::shift)
    refuse_type("scalar_op", "it computes in float32, so it has no shifts");
  if (&op == &ops::bitwise_not) return ops::logical_not;
  if (&op == &ops::bitwise_and) return ops::logical_and;
  if (&op == &ops::bitwise_or) return ops::logical_or;
  return &op == &ops::bitwise_xor ? ops::logical_xor : op;
}

}  // namespace

bool is_formula(nb::handle value) {
  static const nb::handle type = nb::type<FormulaObject>();
  return value.type().is(type) && nb::inst_ready(value);
}

nb::object formula_op(const ScalarOp& op, std::span<const nb::handle> operands) {
  const ListingPtr& listing = listing_among(operands);
  std::array<Formula, kMaxScalarOperands> formulas{};
  for (std::size_t i = 0; i < operands.size(); ++i) formulas[i] = as_formula(operands[i], *listing);
  return nb::cast(FormulaObject{listing, apply_to_formulas(on_formulas(op), formulas.data())});
}

void bind_scalar_op(nb::module_& module) {
  nb::class_<FormulaObject> formula(
      module, "Formula", "An operand of a `scalar_op`'s function, or what is computed from those.");
  add_operators(formula);
  formula.def("__bool__", [](nb::handle) -> bool {
    refuse_type("scalar_op", "its function cannot branch on its operands: use es.where(c, a, b)");
  });
  formula.def("__float__", [](nb::handle) -> double {
    refuse_type("scalar_op",
                "its operands are not numbers: call Espalier's functions, such as es.exp in place "
                "of math.exp");
  });

  nb::class_<UserFunction>(module, "ScalarOp", "What `scalar_op` gives.")
      .def("__call__", &UserFunction::operator(),
           nb::sig("def __call__(self, *operands: Any) -> Any"))
      .def("__reduce__", [](const UserFunction& op) {
        return nb::make_tuple(nb::module_::import_("espalier._pickling").attr("restore_scalar_op"),
                              op.definition());
      });
  module.def(
      "scalar_op",
      [](const std::string& name, const nb::callable& function, nb::handle derivative) {
        return UserFunction(name, function, nb::borrow(derivative));
      },
      nb::arg("name"), nb::arg("function"), nb::arg("derivative") = nb::none(),
      nb::sig("def scalar_op(name: str, function: Callable[..., Any], derivative: Callable[..., "
              "Any] | None = None) -> ScalarOp"),
      "An elementwise op that fuses, broadcasts and has a gradient like the built-in ones.\n\n"
      "`function` takes one to four operands, and is called once, now. It may use numbers, "
      "arithmetic, "
      "comparisons, `where`, the elementwise functions and other scalar ops. `derivative` may give "
      "the "
      "derivative, or a tuple of those by each operand, in place of the formula's own.");
}

}  // namespace espalier::detail::python
