#include "calls/operands.hpp"

#include <algorithm>

namespace espalier::detail::python {
namespace {

bool is_sequence(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

bool is_mask_list(nb::handle value) {
  if (!is_sequence(value) || nb::len(value) == 0) return false;
  for (const nb::handle element : value) {
    if (!PyBool_Check(element.ptr())) return false;
  }
  return true;
}

}  // namespace

bool takes(Takes kinds, nb::handle value) {
  const std::optional<Kind> kind = kind_of(value);
  if (!kind || kinds == Takes::tensor) return kind.has_value();
  if (kinds == Takes::varlen) return kind != Kind::dense;
  return kind == (kinds == Takes::dense ? Kind::dense : Kind::sparse);
}

std::string annotation_of(Takes kinds) {
  constexpr const char* kAnnotations[] = {"AnyTensor | Array", "Tensor | Array", "VarLenTensor",
                                          "SparseTensor"};
  return kAnnotations[int(kinds)];
}

bool Convert<std::vector<TermPtr>>::accepts(nb::handle value) {
  if (!is_sequence(value)) return false;
  for (const nb::handle element : value) {
    if (!kind_of(element)) return false;
  }
  return true;
}

std::vector<TermPtr> Convert<std::vector<TermPtr>>::from(nb::handle value, Call& call) {
  std::vector<TermPtr> terms;
  for (const nb::handle element : value) terms.push_back(call.operand(element));
  return terms;
}

nb::object named_tuple(const char* name, const char* fields, const nb::list& values) {
  // Pickle finds a class by its module and its name.
  const nb::module_ module = nb::module_::import_("espalier._native");
  if (!nb::hasattr(module, name)) {
    module.attr(name) =
        nb::module_::import_("collections")
            .attr("namedtuple")(name, fields, nb::arg("module") = "espalier._native");
  }
  return module.attr(name)(*values);
}

nb::object Convert<Results>::to(const Results& results, Call& call) {
  nb::list values;
  for (const TermPtr& term : results.terms) values.append(call.wrap(term));
  return results.name != nullptr ? named_tuple(results.name, results.fields, values)
                                 : nb::tuple(values);
}

const CoordinateSet& Convert<CoordinateSet>::from(nb::handle value, Call& call) {
  const auto& [set, library] = nb::cast<const SetObject&>(value);
  call.use(set.device());
  call.use(library);
  return set;
}

nb::object Convert<CoordinateSet>::to(const CoordinateSet& set, Call& call) {
  return nb::cast(SetObject{set, call.library()});
}

std::optional<Slice> slice_of(nb::handle value) {
  if (!nb::isinstance<nb::slice>(value)) return {};
  std::optional<i64> parts[3];
  std::optional<i64>* part = parts;
  for (const char* name : {"start", "stop", "step"}) {
    const nb::object given = value.attr(name);
    if (!(*part++ = integer_of(given)) && !given.is_none()) return {};
  }
  return Slice{parts[0], parts[1], parts[2].value_or(1)};
}

bool Convert<Subscript>::accepts(nb::handle value) {
  return takes(Takes::dense, value) || slice_of(value) || is_mask_list(value) ||
         (!value.is_none() && integers_of(value));
}

Subscript Convert<Subscript>::from(nb::handle value, Call& call) {
  if (const std::optional<Slice> range = slice_of(value)) return *range;
  if (const std::optional<i64> one = integer_of(value)) return *one;
  if (takes(Takes::dense, value)) {
    const Tensor indices(call.snapshot(value));
    return call.run([&] { return Subscript(indices); });
  }
  if (!is_mask_list(value)) return *integers_of(value);
  std::vector<bool> mask;
  for (const nb::handle element : value) mask.push_back(is_true(element));
  return mask;
}

}  // namespace espalier::detail::python
