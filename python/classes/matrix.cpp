// Python's `SparseMatrix`, and its ops.
#include "espalier/ops/matrix.hpp"

#include "classes/parts.hpp"
#include "espalier/ops/create.hpp"

namespace espalier::detail::python {

/// The values are a tensor of ours, so that they may be an array. Those of `pattern` are zeros.
struct MatrixObject {
  SparseMatrix pattern;
  nb::object values;
};

template <>
struct Convert<SparseMatrix> : Bound<MatrixObject> {
  static SparseMatrix from(nb::handle value, Call& call) {
    const auto& [pattern, values] = nb::cast<const MatrixObject&>(value);
    return pattern.replace(Lazy<Tensor>(call.exact_operand(values)));
  }
  static nb::object to(const SparseMatrix& m, Call& call) {
    return nb::cast(
        MatrixObject{m.replace(zeros_like(m.values())), call.wrap(collapse(m.values()))});
  }
};

// clang-format off
ESPALIER_CHOICES(SparseLayout, ESPALIER_CHOICE(coo), ESPALIER_CHOICE(csr), ESPALIER_CHOICE(csc),
                 ESPALIER_CHOICE(bsr), ESPALIER_CHOICE(bsc))
// clang-format on

template <>
struct Convert<BlockSize> : Pair<BlockSize, i64> {
  static nb::object to(BlockSize block, Call&) { return nb::make_tuple(block.rows, block.columns); }
};

namespace {

using Matrix = const SparseMatrix&;
using Factor = const Lazy<Tensor>&;

template <auto Make>
void define_compressed(nb::handle owner, const char* name, const char* starts,
                       const char* indices) {
  define(static_method(owner, name),
         "As PyTorch's constructor of that layout. The values are not copied.",
         [](const Tensor& first, const Tensor& second, Factor values, const Shape& shape) {
           return Make(first, second, values, shape);
         },
         {starts, indices, "values", "size"});
}

template <auto Member>
void define_indices(nb::handle owner, const char* name) {
  define(
      {owner, name}, "The stored indices, as int64.", [](Matrix m) { return (m.*Member)(); },
      {"self"}, "Tensor");
}

template <Reduction Op>
void define_matrix_reduction(const char* name) {
  define(
      name, "Over the stored entries: absent ones do not count as zeros.",
      [](Matrix m, const Dims& dims, bool keepdim) {
        return espalier::reduce(m, Op, dims, keepdim);
      },
      {"x", {"dims", nb::none()}, {"keepdim", false}}, "Tensor");
}

void define_matrix_operators(nb::handle owner) {
  define({owner, "__add__"}, "Over the union of the entries.",
         [](Matrix a, Matrix b) { return a + b; }, {"self", "other"});
  define({owner, "__sub__"}, "Over the union of the entries.",
         [](Matrix a, Matrix b) { return a - b; }, {"self", "other"});
  define({owner, "__neg__"}, "Negates the entries.", [](Matrix m) { return -m; });
  for (const char* name : {"__mul__", "__rmul__"}) {
    define({owner, name}, "The factor broadcasts to the matrix.",
           [](Matrix m, Factor factor) { return m * factor; }, {"self", "other"});
    define({owner, name}, "Scales the entries.",
           [](Matrix m, AnyNumber factor) {
             return std::visit([&](auto number) { return m * number; }, factor);
           },
           {"self", "other"});
  }
  define({owner, "__truediv__"}, "The divisor broadcasts to the matrix.",
         [](Matrix m, Factor divisor) { return m / divisor; }, {"self", "other"});
  define({owner, "__truediv__"}, "Divides the entries.",
         [](Matrix m, double divisor) { return m / divisor; }, {"self", "other"});
  define({owner, "__matmul__"}, "`matmul(self, other)`.",
         [](Call&, nb::handle m, nb::handle other) {
           return call_op("matmul", {m, other});
         },
         {"self", "other"});
  define({owner, "__rmatmul__"}, "`matmul(other, self)`.",
         [](Call&, nb::handle m, nb::handle other) {
           return call_op("matmul", {other, m});
         },
         {"self", "other"});
  nb::setattr(owner, "__array_ufunc__", nb::none());
}

}  // namespace

void bind_matrix(nb::module_& module) {
  nb::class_<MatrixObject> owner(
      module, "SparseMatrix", "An immutable sparsity pattern, with a lazy value for each entry.");
  define(static_method(owner, "coo"),
         "`indices` is [sparse axes, entries]. Entries with the same index count as their sum.",
         [](const Tensor& indices, Factor values, const Shape& shape) {
           return SparseMatrix::coo(indices, values, shape);
         },
         {"indices", "values", "size"});
  define_compressed<&SparseMatrix::csr>(owner, "csr", "crow_indices", "col_indices");
  define_compressed<&SparseMatrix::csc>(owner, "csc", "ccol_indices", "row_indices");
  define_compressed<&SparseMatrix::bsr>(owner, "bsr", "crow_indices", "col_indices");
  define_compressed<&SparseMatrix::bsc>(owner, "bsc", "ccol_indices", "row_indices");
  define_indices<&SparseMatrix::indices>(owner, "indices");
  define_indices<&SparseMatrix::crow_indices>(owner, "crow_indices");
  define_indices<&SparseMatrix::col_indices>(owner, "col_indices");
  define_indices<&SparseMatrix::ccol_indices>(owner, "ccol_indices");
  define_indices<&SparseMatrix::row_indices>(owner, "row_indices");
  owner.def(
      "values", [](const MatrixObject& m) { return m.values; },
      nb::sig("def values(self) -> Tensor"), "The stored values.");
  owner.def_prop_ro("_parts", [](const MatrixObject& m) { return nb::make_tuple(m.values); });
  for (const char* name : {"dtype", "device"}) {
    owner.def_prop_ro(
        name, [name](const MatrixObject& m) { return nb::getattr(m.values, name); },
        nb::sig(str("def ", name, "(self) -> Any").c_str()), "That of the values.");
  }

  define(property(owner, "layout"), "How the entries are stored.",
         [](Matrix m) { return m.layout(); });
  define(property(owner, "block_size"), "A block's rows and columns.",
         [](Matrix m) { return m.block_size(); });
  define(
      property(owner, "shape"), "The sparse axes, and then the dense ones.",
      [](Matrix m) { return m.shape(); }, {"self"}, "tuple[int, ...]");
  define(property(owner, "nnz"), "The number of stored entries, or of blocks.",
         [](Matrix m) { return m.nnz(); });
  define({owner, "sparse_dim"}, "The number of sparse axes.",
         [](Matrix m) { return m.sparse_dim(); });
  define({owner, "dense_dim"}, "The number of dense axes.", [](Matrix m) { return m.dense_dim(); });
  define({owner, "is_coalesced"}, "Whether the entries are known to be sorted and distinct.",
         [](Matrix m) { return m.is_coalesced(); });
  define({owner, "coalesce"}, "Sorts the entries, and sums those that repeat an index.",
         [](Matrix m) { return m.coalesce(); });
  define({owner, "replace"}, "This pattern with other values.",
         [](Matrix m, Factor values) { return m.replace(values); }, {"self", "values"});
  define({owner, "t"}, "The transpose, which shares the indices.", [](Matrix m) { return m.t(); });
  define(
      {owner, "to_dense"}, "Absent entries become zeros.", [](Matrix m) { return m.to_dense(); },
      {"self"}, "Tensor");
  define({owner, "to"}, "A coalesced matrix in this layout.",
         [](Matrix m, SparseLayout layout, std::optional<BlockSize> block) {
           return block ? m.to(layout, *block) : m.to(layout);
         },
         {"self", "layout", {"blocksize", nb::none()}});
  define({owner, "to"}, "Converts the values.", [](Matrix m, DType dtype) { return m.to(dtype); },
         {"self", "dtype"});
  define({owner, "to"}, "Evaluates, and copies to a device.",
         [](Matrix m, Device device) { return m.to(device); }, {"self", "device"});
  owner.def(
      "map",
      [](nb::handle self, nb::handle function) {
        const nb::object distinct = self.attr("coalesce")();
        return distinct.attr("replace")(function(distinct.attr("values")()));
      },
      nb::arg("function"),
      nb::sig("def map(self, function: Callable[[Tensor], Any]) -> SparseMatrix"),
      "Coalesces, and applies `function` to the lazy values. Absent entries stay absent.");
  define({owner, "__repr__"}, "", [](Matrix m) { return to_string(m); });
  owner.def("__reduce__", [](nb::handle self) {
    return nb::module_::import_("espalier._pickling").attr("reduce_matrix")(self);
  });
  define_matrix_operators(owner);
}

void define_matrix_ops() {
  const Named sum("op", nb::str("sum"));
  define("to_sparse", "The entries, or the blocks, that are not all zero.",
         [](const Tensor& dense, SparseLayout layout, std::optional<BlockSize> block) {
           return block ? to_sparse(dense, layout, *block) : to_sparse(dense, layout);
         },
         {"x", {"layout", nb::str("coo")}, {"blocksize", nb::none()}});
  define("to_sparse", "COO whose first `sparse_dim` axes are sparse.",
         [](const Tensor& dense, int sparse_dim) { return to_sparse(dense, sparse_dim); },
         {"x", "sparse_dim"});
  define("to_sparse", "COO with an entry for each voxel.",
         [](const Lazy<SparseTensor>& x) { return to_sparse(x); }, {"x"});
  define(
      "to_sparse_tensor", "From COO with the sparse axes (items, X, Y, Z).",
      [](Matrix m) { return collapse(to_sparse_tensor(m)); }, {"x"}, "SparseTensor");
  define(
      "to_dense", "Absent entries become zeros.", [](Matrix m) { return m.to_dense(); }, {"x"},
      "Tensor");
  define("sparse_mask", "The elements of a dense tensor at the entries of `mask`.",
         [](Factor dense, Matrix m) { return sparse_mask(dense, m); }, {"x", "mask"});
  define("transpose", "Exchanges two sparse axes, and moves no index.",
         [](Matrix m, int first, int second) { return espalier::transpose(m, first, second); },
         {"x", {"dim0", 0}, {"dim1", 1}});
  define(
      "reduce", "Over the stored entries.",
      [](Matrix m, Reduction op, const Dims& dims, bool keepdim) {
        return espalier::reduce(m, op, dims, keepdim);
      },
      {"x", "op", {"dims", nb::none()}, {"keepdim", false}}, "Tensor");
  define_matrix_reduction<Reduction::sum>("sum");
  define_matrix_reduction<Reduction::mean>("mean");
  define_matrix_reduction<Reduction::prod>("prod");
  for (const char* name : {"max", "amax"}) define_matrix_reduction<Reduction::max>(name);
  for (const char* name : {"min", "amin"}) define_matrix_reduction<Reduction::min>(name);
  define("softmax", "Among the stored entries.",
         [](Matrix m, int dim) { return espalier::softmax(m, dim); }, {"x", {"dim", -1}});
  define("log_softmax", "Among the stored entries.",
         [](Matrix m, int dim) { return espalier::log_softmax(m, dim); }, {"x", {"dim", -1}});
  define(
      "matmul", "`op` says how the terms of a row's stored entries become one.",
      [](Matrix m, Factor x, Reduction op) { return espalier::matmul(m, x, op); }, {"a", "b", sum},
      "Tensor");
  define(
      "matmul", "A dense tensor times a sparse matrix.",
      [](Factor x, Matrix m) { return espalier::matmul(x, m); }, {"a", "b"}, "Tensor");
  define("matmul", "The result is coalesced.",
         [](Matrix a, Matrix b) { return espalier::matmul(a, b); }, {"a", "b"});
  define("sampled_matmul",
         "`a` times `b`, at the entries of `input` alone. Its values are not used.",
         [](Matrix m, Factor a, Factor b) { return sampled_matmul(m, a, b); }, {"x", "a", "b"});
}

}  // namespace espalier::detail::python
