// Python's `MaskedTensor`, and the ops that are not elementwise.
#include "espalier/ops/masked.hpp"

#include "classes/parts.hpp"

namespace espalier::detail::python {

/// A masked tensor as an argument or a result.
struct MaskedTerms {
  template <class Values>
  MaskedTerms(const Masked<Values>& x) : values(collapse(x.values())), mask(collapse(x.mask())) {}
  MaskedTerms(TermPtr its_values, TermPtr its_mask)
      : values(std::move(its_values)), mask(std::move(its_mask)) {}

  template <class Kind>
  Masked<Lazy<Kind>> as() const {
    return {Lazy<Kind>(values), Lazy<Kind>(mask)};
  }
  template <class Function>
  MaskedTerms apply(const Function& function) const {
    if (values->type.coord_set == nullptr) return function(as<Tensor>());
    return function(as<VarLenTensor>());
  }
  Masked<Lazy<VarLenTensor>> in_items(std::string_view op) const {
    if (values->type.coord_set == nullptr) fail(op, "the values must be sparse or variable-length");
    return as<VarLenTensor>();
  }

  TermPtr values, mask;
};

template <>
struct Convert<MaskedTerms> : Bound<MaskedObject> {
  static MaskedTerms from(nb::handle value, Call& call) {
    const auto& [values, mask] = nb::cast<const MaskedObject&>(value);
    return {call.operand(values), call.operand(mask)};
  }
  static nb::object to(const MaskedTerms& x, Call& call) {
    return nb::cast(MaskedObject{call.wrap(x.values), call.wrap(x.mask)});
  }
};

namespace {

using M = const MaskedTerms&;

MaskedTerms with_mask(const AnyOperand& values, const AnyOperand& mask) {
  const TermPtr present = mask_for(values.term->type, mask.arg());
  return {cleared({values.arg()}, *present), present};
}

MaskedTerms reduced(M x, Reduction op, const Dims& dims, bool keepdim) {
  return x.apply([&](const auto& each) { return espalier::reduce(each, op, dims, keepdim); });
}

template <Reduction Op>
void define_masked_reduction(const char* name) {
  define(name, "Over the values that are present.",
         [](M x, const Dims& dims, bool keepdim) { return reduced(x, Op, dims, keepdim); },
         {"x", {"dims", nb::none()}, {"keepdim", false}});
}

}  // namespace

void bind_masked(nb::module_& module) {
  nb::class_<MaskedObject> owner(module, "MaskedTensor",
                                 "Lazy values of any kind, of which some are absent.");
  constexpr const char* kDoc = "`values` where the boolean `mask` is true, and absent elsewhere.";
  define(constructor(owner), kDoc, &with_mask, {"values", "mask"});
  define("masked", kDoc, &with_mask, {"values", "mask"});
  owner.def_ro("values", &MaskedObject::values, nb::sig("def values(self) -> Any"),
               "They are 0 where they are absent.");
  owner.def_ro("mask", &MaskedObject::mask, nb::sig("def mask(self) -> Any"),
               "It is true of the values that are present.");
  owner.def_prop_ro("_parts",
                    [](const MaskedObject& x) { return nb::make_tuple(x.values, x.mask); });
  for (const char* name : {"dtype", "device", "shape", "ndim"}) {
    owner.def_prop_ro(
        name, [name](const MaskedObject& x) { return nb::getattr(x.values, name); },
        nb::sig(str("def ", name, "(self) -> Any").c_str()), "That of the values.");
  }
  owner.def(
      "to_tensor",
      [](const MaskedObject& x, nb::handle fill) {
        return call_op("where", {x.mask, x.values, fill});
      },
      nb::arg("fill"), nb::sig("def to_tensor(self, fill: Any) -> Any"),
      "The values, with `fill` for those that are absent.");
  owner.def(
      "to",
      [](const MaskedObject& x, nb::handle target) {
        const nb::object values = x.values.attr("to")(target);
        return MaskedObject{values, x.mask.attr("to")(values.attr("device"))};
      },
      nb::arg("target"), "Takes a dtype or a device.");
  owner.def(
      "rearrange",
      [](const MaskedObject& x, nb::handle function) {
        return call_op("masked", {function(x.values), function(x.mask)});
      },
      nb::arg("function"),
      nb::sig("def rearrange(self, function: Callable[[Any], Any]) -> MaskedTensor"),
      "Moves the values and the mask alike, by layout ops. What they pad with zeros is absent.");
  owner.def("__getitem__", [](const MaskedObject& x, nb::handle which) {
    return MaskedObject{x.values[which], x.mask[which]};
  });
  owner.def("__repr__", [](const MaskedObject& x) {
    return nb::str("MaskedTensor({!r}, {!r})").format(x.values, x.mask);
  });
  owner.def("__reduce__",
            [](nb::handle self) { return nb::make_tuple(self.type(), self.attr("_parts")); });
  owner.def("__bool__", [](nb::handle) -> bool {
    refuse_type("MaskedTensor", "it is no condition: ask to_tensor(fill)");
  });
  add_operators(owner);
}

void define_masked_ops() {
  constexpr const char* kDoc = "Over the values that are present.";
  const Named dims("dims", nb::none()), keepdim("keepdim", false), dim("dim", -1),
      correction("correction", 0);
  define("reduce", kDoc, &reduced, {"x", "op", dims, keepdim});
  define_masked_reduction<Reduction::sum>("sum");
  define_masked_reduction<Reduction::mean>("mean");
  define_masked_reduction<Reduction::prod>("prod");
  for (const char* name : {"max", "amax"}) define_masked_reduction<Reduction::max>(name);
  for (const char* name : {"min", "amin"}) define_masked_reduction<Reduction::min>(name);

#define ESPALIER_OF_MASKED(name, ...) \
  x.apply([&](const auto& each) { return espalier::name(each, __VA_ARGS__); })
  define("var", kDoc,
         [](M x, const Dims& axes, bool keep, int less) {
           return ESPALIER_OF_MASKED(var, axes, keep, less);
         },
         {"x", dims, keepdim, correction});
  define("std", kDoc,
         [](M x, const Dims& axes, bool keep, int less) {
           return ESPALIER_OF_MASKED(std, axes, keep, less);
         },
         {"x", dims, keepdim, correction});
  define("any", kDoc,
         [](M x, const Dims& axes, bool keep) { return ESPALIER_OF_MASKED(any, axes, keep); },
         {"x", dims, keepdim});
  define("all", kDoc,
         [](M x, const Dims& axes, bool keep) { return ESPALIER_OF_MASKED(all, axes, keep); },
         {"x", dims, keepdim});
  define("argmax", kDoc,
         [](M x, int axis, bool keep) { return ESPALIER_OF_MASKED(argmax, axis, keep); },
         {"x", dim, keepdim});
  define("argmin", kDoc,
         [](M x, int axis, bool keep) { return ESPALIER_OF_MASKED(argmin, axis, keep); },
         {"x", dim, keepdim});
  define("softmax", kDoc, [](M x, int axis) { return ESPALIER_OF_MASKED(softmax, axis); },
         {"x", dim});
  define("log_softmax", kDoc, [](M x, int axis) { return ESPALIER_OF_MASKED(log_softmax, axis); },
         {"x", dim});
#undef ESPALIER_OF_MASKED

  define("item_softmax", kDoc,
         [](M x) { return MaskedTerms(espalier::item_softmax(x.in_items("item_softmax"))); },
         {"x"});
  define(
      "item_log_softmax", kDoc,
      [](M x) { return MaskedTerms(espalier::item_log_softmax(x.in_items("item_log_softmax"))); },
      {"x"});
  define("global_pool", kDoc,
         [](M x, Reduction op) {
           return MaskedTerms(espalier::global_pool(x.in_items("global_pool"), op));
         },
         {"x", {"op", nb::str("mean")}});
  define("to_masked", "`to_dense(input)`, with its padding or its empty cells absent.",
         [](const OperandOf<Takes::varlen>& x) {
           return kind_of(x.term->type) == Kind::sparse
                      ? MaskedTerms(to_masked(Lazy<SparseTensor>(x.term)))
                      : MaskedTerms(to_masked(Lazy<VarLenTensor>(x.term)));
         },
         {"x"});
}

}  // namespace espalier::detail::python
