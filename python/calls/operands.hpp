// Conversions of tensors, as arguments and as results. See `Convert`.
#pragma once

#include "calls/convert.hpp"
#include "espalier/expr/eval.hpp"
#include "espalier/expr/rule.hpp"
#include "ops/rule.hpp"

namespace espalier::detail::python {

/// The kinds of tensor that a parameter takes. They are named as in an op's entry.
enum class Takes : std::uint8_t { tensor, dense, varlen, sparse };

bool takes(Takes kinds, nb::handle value);
std::string annotation_of(Takes kinds);

/// A lazy operand. It converts to what a rule is given.
template <Takes Kinds>
struct OperandOf {
  operator KindedType() const { return {term->type, kind_of(term->type) == Kind::sparse}; }
  Arg arg() const { return {term->type, term->value}; }

  /// Calls `function` with a `Lazy`. A sparse operand counts as variable-length unless it must be
  /// sparse, which halves the code to compile. Results still keep their voxels.
  template <class Function>
  auto visit(const Function& function) const {
    if constexpr (Kinds == Takes::tensor) {
      if (term->type.coord_set == nullptr) return function(Lazy<Tensor>(term));
    }
    using Ragged = std::conditional_t<Kinds == Takes::sparse, SparseTensor, VarLenTensor>;
    return function(Lazy<std::conditional_t<Kinds == Takes::dense, Tensor, Ragged>>(term));
  }

  TermPtr term;
};

using AnyOperand = OperandOf<Takes::tensor>;

/// Checks and lowers a rule.
template <class... Operands>
TermPtr applied(const RulePtr& rule, const Operands&... operands) {
  [[maybe_unused]] const auto lower = [](const auto& operand) {
    if constexpr (requires { operand.arg(); }) {
      return operand.arg();
    } else {
      return Access::lower(operand);
    }
  };
  return apply_rule(rule, std::array<Arg, sizeof...(Operands)>{lower(operands)...});
}

/// An operand whose values are not read. Its term has none.
template <Takes Kinds>
struct RowsOf : OperandOf<Kinds> {};

template <Takes Kinds, class Result>
struct TensorArgument {
  static std::string annotation() { return annotation_of(Kinds); }
  static bool accepts(nb::handle value) { return takes(Kinds, value); }
  static Result from(nb::handle value, Call& call) { return Result{call.operand(value)}; }
};

template <Takes Kinds>
struct Convert<OperandOf<Kinds>> : TensorArgument<Kinds, OperandOf<Kinds>> {};

template <Takes Kinds>
struct Convert<RowsOf<Kinds>> : TensorArgument<Kinds, RowsOf<Kinds>> {
  static RowsOf<Kinds> from(nb::handle value, Call& call) { return {{call.rows(value)}}; }
};

template <class Kind>
inline constexpr Takes kTakes = std::is_same_v<Kind, Tensor>         ? Takes::dense
                                : std::is_same_v<Kind, SparseTensor> ? Takes::sparse
                                                                     : Takes::varlen;

template <class Kind>
struct Convert<Lazy<Kind>> : TensorArgument<kTakes<Kind>, Lazy<Kind>> {
  static nb::object to(const Lazy<Kind>& value, Call& call) { return call.wrap(collapse(value)); }
};

template <>
struct Convert<TermPtr> {
  static std::string annotation() { return "Any"; }
  static nb::object to(TermPtr term, Call& call) { return call.wrap(std::move(term)); }
};

/// As an argument it is a copy, if it was borrowed. None gives an undefined tensor in options.
template <>
struct Convert<Tensor> : TensorArgument<Takes::dense, Tensor> {
  static Tensor from(nb::handle value, Call& call) {
    return value.is_none() ? Tensor() : Tensor(call.snapshot(value));
  }
  static nb::object constant(const Tensor&) { return nb::none(); }
  static nb::object to(const Tensor& value, Call& call) { return call.wrap(AnyTerm(value).term); }
};

template <>
struct Convert<Evaluated> : TensorArgument<Takes::tensor, Evaluated> {
  static Lazy<Tensor> from(nb::handle value, Call& call) {
    return Lazy<Tensor>(call.snapshot(value));
  }
};

template <>
struct Convert<AnyTerm> : TensorArgument<Takes::tensor, Lazy<Tensor>> {};

template <>
struct Convert<Optional> {
  static std::string annotation() { return annotation_of(Takes::dense) + " | None"; }
  static bool accepts(nb::handle value) { return value.is_none() || takes(Takes::dense, value); }
  static Optional from(nb::handle value, Call& call) {
    return value.is_none() ? Optional() : Optional(Lazy<Tensor>(call.operand(value)));
  }
  static nb::object constant(const Optional&) { return nb::none(); }
};

/// A list or a tuple of tensors.
template <>
struct Convert<std::vector<TermPtr>> {
  static std::string annotation() { return str("Sequence[", annotation_of(Takes::tensor), "]"); }
  static bool accepts(nb::handle value);
  static std::vector<TermPtr> from(nb::handle value, Call& call);
};

/// Several results. With a `name` they are a named tuple, whose `fields` are separated by spaces.
struct Results {
  std::vector<TermPtr> terms;
  const char *name = nullptr, *fields = nullptr;
};

/// Makes the named tuple's class on first use.
nb::object named_tuple(const char* name, const char* fields, const nb::list& values);

template <>
struct Convert<Results> {
  static std::string annotation() { return "Any"; }
  static nb::object to(const Results& results, Call& call);
};

/// A set as Python holds it. `library` is that of the coordinates that it was made from.
struct SetObject {
  CoordinateSet set;
  Library library;
};

template <>
struct Convert<CoordinateSet> : Bound<SetObject> {
  static const CoordinateSet& from(nb::handle value, Call& call);
  static nb::object to(const CoordinateSet& set, Call& call);
};

template <>
struct Convert<Subscript> {
  static std::string annotation() { return "int | PySlice | Sequence[int] | Tensor | Array"; }
  static bool accepts(nb::handle value);
  static Subscript from(nb::handle value, Call& call);
};

std::optional<Slice> slice_of(nb::handle value);

template <>
struct Convert<Slice> : Parsed<slice_of> {
  static std::string annotation() { return "PySlice"; }
};

}  // namespace espalier::detail::python
