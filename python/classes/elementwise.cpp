// The elementwise ops of the op list, and the operators that spell them.
#include "classes/parts.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/masked_tensor.hpp"

namespace espalier::detail::python {
namespace {

/// An operand of an elementwise op.
struct Element {
  Element(nb::handle value, Call& call) {
    if (MaskedObject* masked = nullptr;
        as_tensor(value) == nullptr && nb::try_cast(value, masked, false)) {
      term = call.operand(masked->values);
      mask = call.operand(masked->mask);
    } else if (kind_of(value)) {
      term = call.operand(value);
    } else {
      number = std::visit([](auto given) { return Number(given); }, *number_of(value));
    }
  }
  Arg arg() const { return term ? Arg(term->type, term->value) : number->lower(); }

  TermPtr term, mask;
  std::optional<Number> number;
};

template <class T>
using PerElement = boost::container::small_vector<T, kMaxScalarOperands>;

nb::object of_pair(const ScalarOp& op, nb::handle x, nb::handle y) {
  return elementwise_op(op, std::array{x, y});
}

void define_listed(const OpEntry& entry) {
  const ScalarOp& op = *entry.scalar_op;
  Overload overload{.doc = std::string(entry.doc), .returns = "Any"};
  for (const auto& [name, type, default_value] : entry.arguments) {
    overload.parameters.push_back({std::string(name),
                                   type == "tensor" ? "AnyTensor | Array | float" : "float",
                                   &is_elementwise_operand});
    if (!default_value.empty()) {
      const std::string digits(default_value.substr(0, default_value.find('f')));
      overload.parameters.back().default_value = nb::float_(nb::cast(digits));
    }
  }
  overload.invoke = [&op](Arguments arguments) {
    return elementwise_op(op, {arguments.values, std::size_t(op.arity)});
  };
  add_overload(entry.name.data(), std::move(overload));
}

void add_binary(nb::handle owner, const std::string& name, const ScalarOp& op, bool reflected) {
  nb::cpp_function_def(
      [&op, reflected](nb::handle self, nb::handle other) -> nb::object {
        if (!is_elementwise_operand(other)) return nb::not_implemented();
        // As in PyTorch, a square costs one product.
        if (&op == &scalar_ops::pow && !reflected && nb::isinstance<nb::int_>(other) &&
            other.equal(nb::int_(2)))
          return elementwise_op(scalar_ops::square, {&self, 1});
        return reflected ? of_pair(op, other, self) : of_pair(op, self, other);
      },
      nb::scope(owner), nb::name(name.c_str()), nb::is_method(), nb::arg("other").none(),
      nb::sig(str("def ", name, "(self, other: Any, /) -> Any").c_str()));
}

}  // namespace

bool is_elementwise_operand(nb::handle value) {
  return kind_of(value) || is_formula(value) || nb::isinstance<MaskedObject>(value) ||
         number_of(value);
}

nb::object elementwise_op(const ScalarOp& op, std::span<const nb::handle> operands) {
  if (std::ranges::any_of(operands, is_formula)) return formula_op(op, operands);
  Call call;
  PerElement<Element> elements;
  for (const nb::handle operand : operands) {
    if (!is_elementwise_operand(operand))
      refuse_type(op.name, "an operand must be a tensor or a number, not ",
                  nb::inst_name(operand).c_str());
    elements.emplace_back(operand, call);
  }
  if (std::ranges::all_of(elements, [](const Element& each) { return !each.term; }))
    refuse_type(op.name, "one operand must be a tensor");
  if (std::ranges::all_of(elements, [](const Element& each) { return !each.mask; })) {
    return call.wrap(call.run([&] {
      PerElement<Arg> lowered;
      for (const Element& element : elements) lowered.push_back(element.arg());
      return apply_elementwise(op, {lowered.data(), lowered.size()});
    }));
  }
  const auto [values, mask] = call.run([&] {
    std::vector<MaskedArg> lowered;
    for (const Element& element : elements) lowered.push_back({element.arg(), element.mask.get()});
    return apply_masked(op, lowered);
  });
  return nb::cast(MaskedObject{call.wrap(values), call.wrap(mask)});
}

void add_operators(nb::handle owner) {
  namespace ops = scalar_ops;
  using Spelled = std::pair<const char*, const ScalarOp*>;
  for (const auto& [name, op] : {Spelled{"add", &ops::add},
                                 {"sub", &ops::sub},
                                 {"mul", &ops::mul},
                                 {"truediv", &ops::div},
                                 {"floordiv", &ops::floor_divide},
                                 {"mod", &ops::remainder},
                                 {"pow", &ops::pow},
                                 {"and", &ops::bitwise_and},
                                 {"or", &ops::bitwise_or},
                                 {"xor", &ops::bitwise_xor},
                                 {"lshift", &ops::bitwise_left_shift},
                                 {"rshift", &ops::bitwise_right_shift}}) {
    add_binary(owner, str("__", name, "__"), *op, false);
    add_binary(owner, str("__r", name, "__"), *op, true);
  }
  for (const auto& [name, op] : {Spelled{"__eq__", &ops::equal},
                                 {"__ne__", &ops::not_equal},
                                 {"__lt__", &ops::less},
                                 {"__le__", &ops::less_equal},
                                 {"__gt__", &ops::greater},
                                 {"__ge__", &ops::greater_equal}})
    add_binary(owner, name, *op, false);
  for (const auto& [name, op] :
       {Spelled{"__neg__", &ops::neg}, {"__abs__", &ops::abs}, {"__invert__", &ops::bitwise_not}}) {
    nb::cpp_function_def(
        [applied = op](nb::handle self) {
          return elementwise_op(*applied, {&self, 1});
        },
        nb::scope(owner), nb::name(name), nb::is_method(),
        nb::sig(str("def ", name, "(self) -> Self").c_str()));
  }
  nb::cpp_function_def([](nb::handle self) { return address(self.ptr()) / 16; }, nb::scope(owner),
                       nb::name("__hash__"), nb::is_method());
  // NumPy then leaves `array + tensor` to us.
  nb::setattr(owner, "__array_ufunc__", nb::none());
}

void bind_elementwise(nb::module_&) {
  for (const OpEntry& entry : op_list()) {
    if (entry.scalar_op != nullptr) define_listed(entry);
  }
  define("clamp", "Limits `input` to the range from `min` to `max`. Either may be None.",
         [](Call&, nb::handle x, nb::handle low, nb::handle high) {
           if (low.is_none() && high.is_none()) refuse_type("clamp", "it needs a min or a max");
           const nb::object raised =
               low.is_none() ? nb::borrow(x) : of_pair(scalar_ops::clamp_min, x, low);
           return high.is_none() ? raised : of_pair(scalar_ops::clamp_max, raised, high);
         },
         {"x", {"min", nb::none()}, {"max", nb::none()}});
  define("gelu", "With `approximate='tanh'` it is `gelu_tanh`.",
         [](Call&, nb::handle x, const std::string& approximate) {
           if (approximate != "none" && approximate != "tanh")
             fail("gelu", "approximate must be 'none' or 'tanh', but is '", approximate, "'");
           return elementwise_op(approximate == "tanh" ? scalar_ops::gelu_tanh : scalar_ops::gelu,
                                 {&x, 1});
         },
         {"x", "approximate"});
}

}  // namespace espalier::detail::python
