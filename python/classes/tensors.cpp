// Python's `AnyTensor` and `Tensor`. Ops become their methods in calls/define.cpp.
#include "classes/tensors.hpp"

#include "bridge/torch.hpp"
#include "coords/coord_set.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/concat.hpp"
#include "espalier/ops/convert.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

/// An array for a list of numbers. Reals are float32, as in PyTorch.
nb::object array_of_list(nb::handle values) {
  const nb::object array = nb::module_::import_("numpy").attr("array")(values);
  return text_of(array.attr("dtype")) == "float64" ? array.attr("astype")("float32") : array;
}

nb::object converted_to(Call& call, nb::handle self, nb::handle target) {
  if (target.is_none()) return nb::borrow(self);
  const Type type = tensor_in(self).type();
  if (const std::optional<DType> dtype = dtype_of(target))
    return *dtype == type.dtype ? nb::borrow(self) : call_op("cast", {self, target});
  if (!device_of(target))
    refuse_type("to", nb::repr(target).c_str(), " is neither a device nor one of the dtypes");
  const Device device = Convert<Device>::from(target, call);
  if (device == type.device) return nb::borrow(self);
  const AnyOperand x{call.operand(self)};
  return call.wrap(call.run([&] { return move_to(x.arg(), device); }));
}

/// Indexes by a tuple of integers, slices, None and `...`.
nb::object indexed(nb::handle self, const nb::tuple& parts) {
  nb::object result = nb::borrow(self);
  int axis = 0, remaining = 0;
  for (const nb::handle part : parts) remaining += int(!part.is_none() && !part.is(nb::ellipsis()));
  for (const nb::handle part : parts) {
    const Type& type = tensor_in(result).type();
    const nb::int_ dim(axis);
    if (part.is(nb::ellipsis())) {
      axis = std::max(axis, type.shape.rank() - remaining);
    } else if (part.is_none()) {
      result = call_op("unsqueeze", {result, dim});
      ++axis;
    } else if (const std::optional<Slice> range = slice_of(part)) {
      if (range->start || range->stop || range->step != 1)
        result = call_op("slice", {result, dim, part});
      ++axis, --remaining;
    } else if (integer_of(part)) {
      // Selecting an item keeps the axis of the items.
      axis += int(axis == 0 && type.coord_set != nullptr);
      result = call_op("select", {result, dim, part});
      --remaining;
    } else {
      refuse_type("index", "a tuple may have integers, slices, None and ..., but has ",
                  nb::inst_name(part).c_str());
    }
  }
  return result;
}

/// An array from which the host can read the values, whatever their dtype and device.
nb::object readable(nb::handle self) {
  const nb::object here = self.attr("cpu")();
  const AnyTensor& x = tensor_in(here);
  const bool widens = x.type().dtype == bfloat16 && !gives_torch(x.library());
  return array_in(widens ? here.attr("float")() : here);
}

i64 length_of(const AnyTensor& x) {
  if (x.type().coord_set != nullptr) return x.type().coord_set->layout().items();
  if (x.type().shape.rank() == 0) refuse_type("len", "the tensor has no axes");
  return x.type().shape[0];
}

void bind_common(nb::class_<AnyTensor>& owner) {
  using Self = const AnyTensor&;
  define(property(owner, "dtype"), "PyTorch's dtype, or NumPy's if the tensor came from NumPy.",
         [](Call&, Self x) { return object_for(x.type().dtype, x.library()); });
  define(property(owner, "device"), "PyTorch's device, or its name if the tensor came from NumPy.",
         [](Call&, Self x) { return object_for(x.type().device, x.library()); });
  define(
      property(owner, "shape"),
      "Dense: the axes. Sparse: (items, X, Y, Z, channels…). Variable-length: (items, channels…).",
      [](const RowsOf<Takes::tensor>& x) {
        return shape_of(x.term->type, kind_of(x.term->type) == Kind::sparse);
      },
      {"self"}, "tuple[int, ...]");
  define(property(owner, "ndim"), "The length of `shape`.", [](Call&, Self x) {
    return x.type().shape.rank() + (kind_of(x.type()) == Kind::sparse ? 3 : 0);
  });
  owner.def(
      "dim", [](nb::handle self) { return nb::getattr(self, "ndim"); },
      nb::sig("def dim(self) -> int"), "`ndim`.");
  owner.def(
      "size",
      [](nb::handle self, nb::handle dim) {
        const nb::object shape = self.attr("shape");
        return dim.is_none() ? shape : nb::object(shape[dim]);
      },
      nb::arg("dim") = nb::none(), nb::sig("def size(self, dim: int | None = None) -> Any"),
      "`shape`, or one of its entries.");
  define(property(owner, "requires_grad"), "Whether gradients flow through it.",
         [](Call&, Self x) { return x.requires_grad(); });
  define({owner, "numel"}, "The number of elements stored.",
         [](Call&, Self x) { return x.type().shape.numel(); });
  define({owner, "__len__"}, "The number of items, or the size of a dense tensor's first axis.",
         [](Call&, Self x) { return length_of(x); });

  define(
      {owner, "to"}, "Takes a dtype, a device or both. A move to another device evaluates.",
      [](Call& call, nb::handle self, nb::handle first, nb::handle second, nb::handle device,
         nb::handle dtype) {
        nb::object result = nb::borrow(self);
        for (const nb::handle target : {dtype, second, first, device})
          result = converted_to(call, result, target);
        return result;
      },
      {"self",
       {"target", nb::none()},
       {"second", nb::none()},
       {"device", nb::none()},
       {"dtype", nb::none()}},
      "Self");
  for (const auto& [name, target] : {std::pair{"cpu", "cpu"},
                                     {"cuda", "cuda"},
                                     {"half", "float16"},
                                     {"bfloat16", "bfloat16"},
                                     {"float", "float32"}}) {
    owner.def(
        name, [to = target](nb::handle self) { return self.attr("to")(to); },
        nb::sig(str("def ", name, "(self) -> Self").c_str()), str("`to('", target, "')`.").c_str());
  }
  define(
      {owner, "detach"}, "The same values. No gradient flows through it.",
      [](Call& call, nb::handle self) {
        Self x = tensor_in(self);
        if (const nb::handle array = x.array_if_any(); array && Torch::is_tensor(array))
          return to_object({x.type(), array.attr("detach")(), x.library()});
        return call.wrap(detach(AnyOperand{call.operand(self)}.arg()));
      },
      {"self"}, "Self");
  define(
      {owner, "clone"},
      "Evaluates into memory of its own. Maps that are built from an index are kept with a clone.",
      [](const AnyOperand& x) { return clone(x.arg()); }, {"self"}, "Self");

  owner.def(
      "__getitem__",
      [](nb::handle self, nb::handle which) {
        if (which.is_none() || which.is(nb::ellipsis()))
          return indexed(self, nb::make_tuple(which));
        return nb::isinstance<nb::tuple>(which) ? indexed(self, nb::borrow<nb::tuple>(which))
                                                : call_op("index", {self, which});
      },
      nb::arg("which").none(), nb::sig("def __getitem__(self, which: Any, /) -> Self"));
  owner.def(
      "__iter__", [](nb::handle self) { return nb::iter(call_op("unbind", {self})); },
      nb::sig("def __iter__(self) -> Iterator[Self]"));
  owner.def("__matmul__", [](nb::handle self, nb::handle other) {
    return call_op("matmul", {self, other});
  });
  owner.def("__rmatmul__", [](nb::handle self, nb::handle other) {
    return call_op("matmul", {other, self});
  });
  owner.def("__bool__", [](nb::handle self) { return nb::bool_(readable(self)); });
  owner.def("__repr__", [](nb::handle self) {
    const Type type = tensor_in(self).type();
    const std::string rows = type.coord_set == nullptr
                                 ? ""
                                 : str("items=", type.coord_set->layout().items(), ", feats=");
    const bool shows = type.device.is_cpu()
                           ? type.dtype != bfloat16 || gives_torch(tensor_in(self).library())
                           : gpu::has_host();
    return str(text_of(self.type().attr("__name__")), "(", rows,
               shows ? nb::repr(array_in(self)).c_str()
                     : str(type.dtype, ' ', type.shape, " on ", type.device),
               ")");
  });
  add_operators(owner);
}

void bind_dense(nb::class_<DenseObject, AnyTensor>& owner) {
  define(constructor(owner),
         "Wraps a PyTorch tensor or a NumPy array without copying it. A list is copied.",
         [](Call& call, nb::handle data) {
           const bool is_list =
               !kind_of(data) && (PySequence_Check(data.ptr()) != 0 || number_of(data));
           return on_rows(call, "Tensor", is_list ? array_of_list(data) : nb::borrow(data),
                          [](const Tensor& x) { return collapse(x); });
         },
         {"data"});
  owner.def(
      "torch",
      [](nb::handle self) {
        const Torch& torch = Torch::required();
        const nb::object array = tensor_in(self).array(Library::torch);
        const bool is_foreign = !Torch::is_tensor(array) && tensor_in(self).type().device.is_cpu();
        return is_foreign ? torch.adapter.attr("from_array")(array) : array;
      },
      nb::sig("def torch(self) -> Any"),
      "Evaluates once, and then gives that same PyTorch tensor.");
  owner.def(
      "numpy",
      [](nb::handle self) {
        const nb::object here = self.attr("cpu")();
        const nb::object array = tensor_in(here).array(
            gives_torch(tensor_in(here).library()) ? Library::torch : Library::numpy);
        return Torch::is_tensor(array) ? array.attr("detach")().attr("numpy")() : array;
      },
      nb::sig("def numpy(self) -> Any"),
      "Evaluates, and gives a NumPy array, through which no gradient flows.");
  owner.def(
      "item", [](nb::handle self) { return readable(self).attr("item")(); },
      nb::sig("def item(self) -> Any"), "Evaluates a tensor of one element, and gives that.");
  owner.def(
      "tolist", [](nb::handle self) { return readable(self).attr("tolist")(); },
      nb::sig("def tolist(self) -> Any"), "Evaluates, and gives nested lists.");
  owner.def(
      "backward",
      [](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
        self.attr("torch")().attr("backward")(*args, **kwargs);
      },
      "Evaluates, and calls PyTorch's `backward`.");
  owner.def("__float__", [](nb::handle self) { return nb::float_(self.attr("item")()); });
  owner.def("__format__", [](nb::handle self, const nb::str& format) {
    if (nb::len(format) == 0) return nb::object(nb::repr(self));
    return self.attr("item")().attr("__format__")(format);
  });
  owner.def("__int__", [](nb::handle self) { return nb::int_(self.attr("item")()); });
  owner.def("__array__", [](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
    return self.attr("numpy")().attr("__array__")(*args, **kwargs);
  });
  for (const char* name : {"__dlpack__", "__dlpack_device__"}) {
    owner.def(name, [name](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
      return array_in(self).attr(name)(*args, **kwargs);
    });
  }
  owner.def("__reduce__", [](nb::handle self) {
    return nb::make_tuple(self.type(), nb::make_tuple(array_in(self)));
  });
}

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<AnyTensor> common(
      module, "AnyTensor", nb::is_weak_referenceable(),
      "A lazy tensor of any kind. Ops on it run nothing until a result is read.");
  nb::class_<DenseObject, AnyTensor> dense(module, "Tensor", "A lazy dense tensor.");
  bind_common(common);
  bind_dense(dense);
}

}  // namespace espalier::detail::python
