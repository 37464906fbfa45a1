// Python's quantised and 2:4 tensors. Every op takes either as the real numbers that it stands for.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "classes/parts.hpp"
#include "espalier/ops/quantize.hpp"
#include "espalier/tensor/semi_structured_tensor.hpp"

namespace espalier::detail::python {

template <>
struct Convert<QParams> : Bound<QParams> {};
template <>
struct Convert<MinMaxObserver> : Bound<MinMaxObserver> {};

// clang-format off
ESPALIER_CHOICES(QScheme, ESPALIER_CHOICE(per_tensor_affine), ESPALIER_CHOICE(per_tensor_symmetric),
                 ESPALIER_CHOICE(per_channel_affine), ESPALIER_CHOICE(per_channel_symmetric))
// clang-format on

/// A name, or PyTorch's dtype.
template <>
struct Convert<QDType> {
  static std::string annotation() { return "Literal['qint8', 'quint8'] | Any"; }
  static bool accepts(nb::handle value) {
    return !kind_of(value) && (is(value, "qint8") || is(value, "quint8"));
  }
  static QDType from(nb::handle value, Call&) { return is(value, "qint8") ? qint8 : quint8; }
  static nb::object to(QDType dtype, Call&) { return nb::str(dtype == qint8 ? "qint8" : "quint8"); }

 private:
  static bool is(nb::handle value, const char* name) {
    return text_of(value) == name || text_of(value) == str("torch.", name);
  }
};

namespace {

struct QuantizedObject : TensorLike {
  QuantizedObject(nb::object its_integers, const QParams& its_qparams)
      : integers(std::move(its_integers)), qparams(its_qparams) {}

  Type type() const override { return tensor_in(integers).type(); }
  TermPtr term(Call& call) override {
    const AnyOperand stored{call.exact_operand(integers)};
    return call.run([&] { return dequantized(stored.arg(), qparams); });
  }

  nb::object integers;
  QParams qparams;
};

struct SemiStructuredObject : TensorLike {
  SemiStructuredObject(SparseSemiStructuredTensor its_matrix, nb::object its_dense)
      : matrix(std::move(its_matrix)), dense(std::move(its_dense)) {}

  Type type() const override { return type_of(matrix); }
  TermPtr term(Call& call) override {
    call.exact_operand(dense);
    return collapse(matrix);
  }

  SparseSemiStructuredTensor matrix;
  /// The same value as a tensor of ours, which knows the arrays that its gradient goes to.
  nb::object dense;
};

nb::object quantized_by(Call& call, const AnyOperand& x, const QParams& qparams) {
  return nb::cast(
      QuantizedObject(call.wrap(call.run([&] { return quantized(x.arg(), qparams); })), qparams));
}

void observe(MinMaxObserver& observer, const AnyOperand& x) {
  x.visit([&](const auto& each) { observer.observe(each); });
}

void bind_qparams(nb::module_& module) {
  nb::class_<QParams> qparams(
      module, "QParams", "A scale and a zero point: for a tensor, or for each index of one axis.");
  define(
      constructor(qparams), "For a whole tensor.",
      [](double scale, i64 zero_point, QDType dtype) { return QParams(scale, zero_point, dtype); },
      {"scale", "zero_point", "dtype"});
  define(constructor(qparams), "For each index of `axis`.",
         [](const std::vector<double>& scales, const std::vector<i64>& zero_points, int axis,
            QDType dtype) {
           return QParams({scales.begin(), scales.end()}, zero_points, axis, dtype);
         },
         {"scales", "zero_points", "axis", "dtype"});
  define(property(qparams, "dtype"), "The integers' type.",
         [](const QParams& self) { return self.dtype(); });
  qparams.def_prop_ro("axis", &QParams::axis, "None for a whole tensor.")
      .def_prop_ro("scales", &QParams::scales, "One for each channel, or a single one.")
      .def_prop_ro("zero_points", &QParams::zero_points, "One for each channel, or a single one.")
      .def("__reduce__", [](nb::handle self) {
        const nb::object scales = self.attr("scales"), zeros = self.attr("zero_points"),
                         axis = self.attr("axis");
        return nb::make_tuple(
            self.type(), axis.is_none()
                             ? nb::tuple(nb::make_tuple(scales[0], zeros[0], self.attr("dtype")))
                             : nb::tuple(nb::make_tuple(scales, zeros, axis, self.attr("dtype"))));
      });

  nb::class_<MinMaxObserver> observer(
      module, "MinMaxObserver",
      "Finds the scales that just hold zero and all that it has been shown.");
  define(constructor(observer), "`axis` is that of the channels, in a scheme that has them.",
         [](QDType dtype, QScheme scheme, int axis) { return MinMaxObserver(dtype, scheme, axis); },
         {{"dtype", nb::str("quint8")}, {"qscheme", nb::str("per_tensor_affine")}, {"axis", 0}});
  define({observer, "observe"}, "Evaluates the extremes of `input`.", &observe, {"self", "input"});
  define({observer, "calculate_qparams"}, "The scales for all that has been observed.",
         [](const MinMaxObserver& self) { return self.calculate_qparams(); });
}

void bind_integers(nb::module_& module) {
  nb::class_<QuantizedObject, TensorLike> owner(
      module, "QuantizedTensor",
      "8-bit integers of any kind, with their scales. `linear` and convolutions multiply two of "
      "them as integers.");
  define(constructor(owner), "`int_repr` is int8 for qint8, and uint8 for quint8.",
         [](Call& call, const AnyOperand& integers, const QParams& qparams) {
           call.run([&] { return dequantized(integers.arg(), qparams); });
           return nb::cast(QuantizedObject(call.wrap(integers.term), qparams));
         },
         {"int_repr", "qparams"});
  owner
      .def(
          "int_repr", [](const QuantizedObject& x) { return x.integers; },
          nb::sig("def int_repr(self) -> Any"), "The integers.")
      .def_ro("qparams", &QuantizedObject::qparams, "The scales and zero points.")
      .def_prop_ro("_parts", [](const QuantizedObject& x) { return nb::make_tuple(x.integers); })
      .def(
          "to",
          [](const QuantizedObject& x, nb::handle device) {
            return QuantizedObject(x.integers.attr("to")(nb::arg("device") = device), x.qparams);
          },
          nb::arg("device"), "Copies the integers to a device.")
      .def("__reduce__", [](nb::handle self) {
        return nb::make_tuple(self.type(),
                              nb::make_tuple(self.attr("int_repr")(), self.attr("qparams")));
      });
  for (const Place& place : {Place(owner, "dequantize"), Place("dequantize")})
    define(place, "The real numbers, as a lazy float32 tensor.",
           [](const AnyOperand& x) { return x.term; }, {"x"});

  constexpr const char* kReturns = "QuantizedTensor";
  define("quantize",
         "Rounds `input` / scale half to even, adds the zero point and saturates. `eval` stores "
         "the integers.",
         &quantized_by, {"x", "qparams"}, kReturns);
  define(
      "quantize", "With the scales that a `MinMaxObserver` finds for `input` alone.",
      [](Call& call, const AnyOperand& x, QDType dtype, QScheme scheme, int axis) {
        MinMaxObserver observer(dtype, scheme, axis);
        return quantized_by(
            call, x, call.run([&] { return observe(observer, x), observer.calculate_qparams(); }));
      },
      {"x", "dtype", {"qscheme", nb::str("per_tensor_affine")}, {"axis", 0}}, kReturns);
  define(
      "quantize_per_tensor", "As PyTorch's.",
      [](Call& call, const AnyOperand& x, double scale, i64 zero_point, QDType dtype) {
        return quantized_by(call, x, {scale, zero_point, dtype});
      },
      {"x", "scale", "zero_point", "dtype"}, kReturns);
  define(
      "quantize_per_channel", "As PyTorch's.",
      [](Call& call, const AnyOperand& x, const std::vector<double>& scales,
         const std::vector<i64>& zero_points, int axis, QDType dtype) {
        return quantized_by(call, x,
                            QParams({scales.begin(), scales.end()}, zero_points, axis, dtype));
      },
      {"x", "scales", "zero_points", "axis", "dtype"}, kReturns);
}

template <class... Parts>
nb::object semi_structured(Call& call, const Parts&... parts) {
  const auto matrix = call.run([&] { return SparseSemiStructuredTensor(parts...); });
  return nb::cast(SemiStructuredObject(matrix, call.wrap(collapse(matrix))));
}

void bind_semi_structured(nb::module_& module) {
  using Self = const SemiStructuredObject&;
  nb::class_<SemiStructuredObject, TensorLike> owner(
      module, "SparseSemiStructuredTensor",
      "A copy of a matrix with 2:4 sparsity. As the weight of `linear`, it uses a GPU's sparse "
      "tensor cores.");
  const auto from_dense = [](Call& call, const Tensor& dense) {
    return semi_structured(call, dense);
  };
  constexpr const char* kDoc =
      "Raises unless at most two of every four elements of a row are not zero.";
  define(constructor(owner), kDoc, from_dense, {"dense"});
  define("to_sparse_semi_structured", kDoc, from_dense, {"weight"}, "SparseSemiStructuredTensor");
  define(constructor(owner), "From the compressed form.",
         [](Call& call, const Tensor& values, const Tensor& indices) {
           return semi_structured(call, values, indices);
         },
         {"values", "indices"});
  define(
      {owner, "values"}, "[Co, Ci / 2]: the two kept elements of each four.",
      [](Call& call, nb::handle self) {
        call.exact_operand(self);
        return call.run([&, &matrix = nb::cast<Self>(self).matrix] { return matrix.values(); });
      },
      {"self"}, "Tensor");
  define(
      {owner, "indices"}, "uint8 [Co, Ci / 2]: each value's place among its four.",
      [](Call& call, nb::handle self) {
        call.exact_operand(self);
        return call.run([&, &matrix = nb::cast<Self>(self).matrix] { return matrix.indices(); });
      },
      {"self"}, "Tensor");
  define(
      {owner, "to_dense"}, "The whole matrix.", [](const AnyOperand& x) { return x.term; },
      {"self"}, "Tensor");
  owner.def("__reduce__", [](nb::handle self) {
    return nb::make_tuple(self.type(), nb::make_tuple(self.attr("to_dense")()));
  });
  define(
      "prune_semi_structured",
      "Zeroes the two elements of smallest magnitude in each group of four.",
      [](const Lazy<Tensor>& weight) { return prune_semi_structured(weight); }, {"weight"},
      "Tensor");
}

}  // namespace

void bind_quantized(nb::module_& module) {
  add_operators(nb::class_<TensorLike>(
      module, "TensorLike", "What every op takes as the real numbers that it stands for."));
  bind_qparams(module);
  bind_integers(module);
  bind_semi_structured(module);
}

}  // namespace espalier::detail::python
