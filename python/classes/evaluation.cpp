// Evaluating several tensors at once, and looking at what would run.
#include "bridge/torch.hpp"
#include "classes/parts.hpp"
#include "espalier/expr/fused.hpp"

namespace espalier::detail::python {
namespace {

/// Lists our tensors in a tensor, a special tensor or a sequence of those.
void collect_tensors(std::string_view op, nb::handle value, nb::list& found) {
  if (as_tensor(value) != nullptr) return found.append(value);
  if (is_array(value)) return;
  const nb::object parts = nb::getattr(value, "_parts", value);
  if (!nb::isinstance<nb::list>(parts) && !nb::isinstance<nb::tuple>(parts))
    refuse_type(op, "it takes tensors, or lists of them, not ", nb::inst_name(value).c_str());
  for (const nb::handle part : parts) collect_tensors(op, part, found);
}

template <class Function>
std::string described(std::string_view op, const nb::args& values, const Function& function) {
  nb::list tensors;
  collect_tensors(op, values, tensors);
  if (tensors.empty()) refuse_type(op, "it needs an expression");
  Call call;
  const std::vector<TermPtr> terms = Convert<std::vector<TermPtr>>::from(tensors, call);
  return call.run([&] {
    std::vector<Arg> operands;
    operands.reserve(terms.size());
    for (const TermPtr& term : terms) operands.emplace_back(term->type, term->value);
    return function(operands);
  });
}

nb::object evaluate_all(const nb::args& values) {
  nb::list found;
  collect_tensors("eval", values, found);
  std::vector<AnyTensor*> tensors;
  for (const nb::handle tensor : found) tensors.push_back(as_tensor(tensor));
  AnyTensor::evaluate(tensors);
  return values.size() == 1 ? nb::object(values[0]) : nb::object(values);
}

void mark_frozen(nb::handle weights, bool frozen) {
  if (Torch::is_tensor(weights)) return set_frozen(weights, frozen);
  if (!nb::hasattr(weights, "parameters"))
    refuse_type("freeze", "it takes a PyTorch tensor or module, not ",
                nb::inst_name(weights).c_str());
  for (const nb::handle parameter : weights.attr("parameters")()) set_frozen(parameter, frozen);
}

}  // namespace

void bind_evaluation(nb::module_& module) {
  module.def(
      "eval", &evaluate_all, nb::sig("def eval(*tensors: Any) -> Any"),
      "Evaluates tensors together, and gives them back. What they share is computed once, and "
      "they get one autograd node.");
  module.def(
      "explain",
      [](const nb::args& values) {
        return described("explain", values,
                         [](const std::vector<Arg>& operands) { return explain(operands); });
      },
      nb::sig("def explain(*tensors: Any) -> str"),
      "The kernels that `eval` would run: what each fuses, and why each value is stored.");
  module.def(
      "source",
      [](const nb::args& values, nb::handle target) {
        if (!Convert<Device>::accepts(target)) refuse_type("source", "the target must be a device");
        const std::optional<Device> chosen = device_of(target);
        return described("source", values, [&](const std::vector<Arg>& operands) {
          return source(operands, chosen.value_or(operands.front().type.device));
        });
      },
      nb::arg("tensors"), nb::arg("target") = nb::none(),
      nb::sig("def source(*tensors: Any, target: DeviceLike = None) -> str"),
      "The source of those kernels, the generated part last. The target 'cuda' needs no GPU.");
  define("fused",
         "Evaluates a statement that must be one kernel, or raises with `explain`'s reason.",
         [](Call& call, nb::handle statement) {
           if (as_tensor(statement) == nullptr) refuse_type("fused", "it takes one expression");
           const AnyOperand x{call.operand(statement)};
           call.run([&] { check_fused(x.arg()); });
           AnyTensor::evaluate(std::array{as_tensor(statement)});
           return nb::borrow(statement);
         },
         {"statement"});

  module.def(
      "freeze", [](nb::handle weights) { return mark_frozen(weights, true), nb::borrow(weights); },
      nb::arg("weights"), nb::sig("def freeze(weights: Any) -> Any"),
      "Promises that a weight, or a module's, is not written through `.data`. It is then packed "
      "only when PyTorch sees it change, and not at each evaluation.");
  module.def(
      "unfreeze",
      [](nb::handle weights) { return mark_frozen(weights, false), nb::borrow(weights); },
      nb::arg("weights"), nb::sig("def unfreeze(weights: Any) -> Any"),
      "Undoes `freeze`, and frees the packed weights.");
}

}  // namespace espalier::detail::python
