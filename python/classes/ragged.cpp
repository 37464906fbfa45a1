// Python's `VarLenTensor` and `SparseTensor`. Ops become their methods in calls/define.cpp.
#include "classes/tensors.hpp"
#include "coords/coord_set.hpp"
#include "espalier/ops/concat.hpp"
#include "espalier/ops/convert.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

using VarLenRows = const RowsOf<Takes::varlen>&;
using SparseRows = const RowsOf<Takes::sparse>&;

std::vector<Tensor> stored_all(const std::vector<TermPtr>& terms) {
  std::vector<Tensor> tensors;
  for (const TermPtr& term : terms) {
    if (term->type.coord_set != nullptr) fail("from_tensor_list", "the tensors must be dense");
    tensors.emplace_back(evaluate({term->type, term->value}));
  }
  return tensors;
}

Lazy<VarLenTensor> rows_of(VarLenRows x) { return Lazy<VarLenTensor>(x.term); }

void bind_varlen(nb::class_<VarLenObject, AnyTensor>& owner) {
  using Lengths = const std::vector<i64>&;
  define(constructor(owner),
         "Features [rows, channels…], in items of these lengths. Nothing is copied.",
         [](Call& call, nb::handle feats, Lengths lengths) {
           return on_rows(call, "VarLenTensor", feats,
                          [&](const Tensor& x) { return collapse(VarLenTensor(x, lengths)); });
         },
         {"feats", "lengths"});
  define(
      static_method(owner, "from_offsets"),
      "Item i gets the rows from `offsets[i]` to `offsets[i + 1]`.",
      [](Call& call, nb::handle feats, Lengths offsets) {
        return on_rows(call, "from_offsets", feats, [&](const Tensor& x) {
          return collapse(VarLenTensor::from_offsets(x, offsets));
        });
      },
      {"feats", "offsets"}, "VarLenTensor");
  define(
      static_method(owner, "from_tensor_list"), "A batch with one item for each tensor.",
      [](const std::vector<TermPtr>& feats) {
        return collapse(VarLenTensor::from_tensor_list(stored_all(feats)));
      },
      {"feats"}, "VarLenTensor");

  owner.def_prop_ro("feats", &array_in, nb::sig("def feats(self) -> Any"),
                    "Evaluates once, and then gives that same array: [rows, channels…].");
  define(
      property(owner, "lazy_feats"), "The features as a dense tensor, without evaluating them.",
      [](const OperandOf<Takes::varlen>& x) { return features_of(x.arg()); }, {"self"}, "Tensor");
  define(property(owner, "rows"), "The number of rows.",
         [](VarLenRows x) { return rows_of(x).rows(); });
  define(property(owner, "items"), "The number of items.",
         [](VarLenRows x) { return rows_of(x).items(); });
  define(property(owner, "seqlen"), "Each item's number of rows.",
         [](VarLenRows x) { return rows_of(x).seqlen(); });
  define(property(owner, "cum_seqlen"), "Where each item starts, and last the number of rows.",
         [](VarLenRows x) { return rows_of(x).cum_seqlen(); });
  define(
      property(owner, "layout"), "Each item's rows.",
      [](Call&, VarLenRows x) {
        nb::list slices;
        for (const auto [start, stop] : rows_of(x).layout()) slices.append(nb::slice(start, stop));
        return nb::object(slices);
      },
      {"self"}, "list[PySlice]");
  define(
      property(owner, "offsets"), "`cum_seqlen` as int32, on the device.",
      [](VarLenRows x) { return rows_of(x).offsets(); }, {"self"}, "Tensor");
  define(
      property(owner, "batch_broadcast_map"), "int32 [rows]: each row's item.",
      [](VarLenRows x) { return rows_of(x).batch_broadcast_map(); }, {"self"}, "Tensor");
  owner.def(
      "to_tensor_list",
      [](nb::handle self) {
        const auto by_item = [&](const char* name) {
          const nb::object whole = self.attr(name);
          nb::list parts;
          for (const nb::handle rows : self.attr("layout")) parts.append(whole[rows]);
          return nb::object(parts);
        };
        return nb::isinstance<SparseObject>(self)
                   ? nb::make_tuple(by_item("feats"), by_item("coords"))
                   : by_item("feats");
      },
      nb::sig("def to_tensor_list(self) -> Any"),
      "Each item's features. Of a sparse tensor: a pair, with its coordinates.");
  owner.def("__reduce__", [](nb::handle self) {
    const bool is_sparse = nb::isinstance<SparseObject>(self);
    return nb::make_tuple(
        self.type(),
        nb::make_tuple(array_in(self), self.attr(is_sparse ? "coordinate_set" : "seqlen")));
  });
}

nb::object on_set(Call& call, nb::handle feats, const CoordinateSet& set) {
  return on_rows(call, "SparseTensor", feats,
                 [&](const Tensor& x) { return collapse(SparseTensor(x, set)); });
}

void bind_sparse(nb::class_<SparseObject, VarLenObject>& owner) {
  define(constructor(owner),
         "Features [rows, channels…] at `coords`, int32 or int64 [rows, 4] as (item, x, y, z). The "
         "features are not copied. Each item's rows are together, and no voxel repeats.",
         [](Call& call, nb::handle feats, const Tensor& coords, const Declared& declared) {
           return on_set(call, feats, call.run([&] { return CoordinateSet(coords, declared); }));
         },
         {"feats", "coords", "declared"});
  define(constructor(owner), "Features on an existing set, which shares its maps.", &on_set,
         {"feats", "coords"});
  define(
      static_method(owner, "from_tensor_list"),
      "A batch with one item for each pair of features and coordinates.",
      [](const std::vector<TermPtr>& feats, const std::vector<TermPtr>& coords) {
        return collapse(SparseTensor::from_tensor_list(stored_all(feats), stored_all(coords)));
      },
      {"feats", "coords"}, "SparseTensor");

  define(property(owner, "coordinate_set"), "The voxels, with their maps.",
         [](SparseRows x) { return coordinate_set_of(*x.term->type.coord_set); });
  owner.def_prop_ro(
      "coords",
      [](nb::handle self) {
        nb::object& coords = tensor_in(self).coords;
        if (!coords) coords = self.attr("coordinate_set").attr("coords");
        return coords;
      },
      nb::sig("def coords(self) -> Any"),
      "int32 [rows, 4] as (item, x, y, z). It is a copy: writing to it moves no voxel.");
  for (const char* name : {"spatial_shape", "scale", "grid"}) {
    owner.def_prop_ro(
        name, [name](nb::handle self) { return nb::getattr(self.attr("coordinate_set"), name); },
        nb::sig(str("def ", name, "(self) -> Any").c_str()), "That of `coordinate_set`.");
  }
}

}  // namespace

void bind_ragged(nb::module_& module) {
  nb::class_<VarLenObject, AnyTensor> varlen(module, "VarLenTensor",
                                             "Lazy rows, in items of different lengths.");
  nb::class_<SparseObject, VarLenObject> sparse(module, "SparseTensor", "Lazy features on voxels.");
  bind_varlen(varlen);
  bind_sparse(sparse);
}

}  // namespace espalier::detail::python
