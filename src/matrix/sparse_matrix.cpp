// A matrix's storage, and its changes of layout.
#include <ostream>

#include "espalier/ops/cast.hpp"
#include "espalier/ops/matrix.hpp"
#include "espalier/ops/view.hpp"
#include "espalier/tensor/print.hpp"
#include "kernels/matrix/indices.hpp"
#include "matrix/operands.hpp"
#include "runtime/tasks.hpp"

namespace espalier {

using namespace detail;

namespace {

Tensor widened_indices(const BufferPtr& table, const Shape& shape) {
  return viewed(viewed(stored_tensor(table, shape, int32), {shape.numel()}).to(int64), shape);
}

const MatrixAxis& compressed_axis(std::string_view op, const MatrixPattern& pattern, int major,
                                  int axis) {
  if (pattern.layout == SparseLayout::coo || major_axis(pattern.layout) != major) {
    fail(op, "the layout must be ", major == 0 ? "csr or bsr" : "csc or bsc", ", but is ",
         pattern.layout);
  }
  return *pattern.axes[axis];
}

Tensor compressed_indices(std::string_view op, const MatrixPattern& pattern, int major) {
  const MatrixAxis& axis = compressed_axis(op, pattern, major, major);
  return widened_indices(axis.groups().offsets, {axis.size() + 1});
}

Tensor plain_indices(std::string_view op, const MatrixPattern& pattern, int major) {
  return widened_indices(compressed_axis(op, pattern, major, 1 - major).index(), {pattern.entries});
}

/// Changes the layout. The values are reordered eagerly, so that later uses do not each repeat
/// that.
SparseMatrix rearranged(std::string_view op, const SparseMatrix& m, SparseLayout layout,
                        BlockSize block) {
  const Rearrangement change = pattern_of(m).rearranged(op, layout, block);
  const Shape shape = values_shape(*change.pattern, dense_axes_of(m));
  const Lazy<Tensor> values = m.values();
  if (!change.sources && !change.repeats) return {change.pattern, viewed(values, shape)};
  const i64 width = m.block_size() == block ? shape.slice(1).numel() : 1;
  if (change.sources) return {change.pattern, Tensor(picked(values, change.sources, width, shape))};
  const auto add_repeats = [&] {
    return named(change.repeats->fold(value_of(values), width, Reduction::sum), m.dtype(), op);
  };
  return {change.pattern, Tensor(lazy_tensor(shape, m.dtype(), {values}, add_repeats))};
}

}  // namespace

std::string to_string(SparseLayout layout) {
  constexpr std::array kNames{"coo", "csr", "csc", "bsr", "bsc"};
  return kNames.at(static_cast<int>(layout));
}

std::ostream& operator<<(std::ostream& out, SparseLayout layout) {
  return out << to_string(layout);
}

std::string to_string(const SparseMatrix& m) {
  std::string text =
      str("SparseMatrix(shape=", m.shape(), ", layout=", m.layout(), ", nnz=", m.nnz(), ")");
  const auto add = [&](std::string_view name, const Tensor& part) {
    text += str("\n", name, ": ", to_string(part));
  };
  if (m.layout() == SparseLayout::coo) {
    add("indices", m.indices());
  } else if (major_axis(m.layout()) == 0) {
    add("crow_indices", m.crow_indices());
    add("col_indices", m.col_indices());
  } else {
    add("ccol_indices", m.ccol_indices());
    add("row_indices", m.row_indices());
  }
  add("values", m.values());
  return text;
}

std::ostream& operator<<(std::ostream& out, const SparseMatrix& m) { return out << to_string(m); }

SparseMatrix::SparseMatrix(PatternPtr pattern, Lazy<Tensor> values)
    : pattern_(std::move(pattern)), values_(std::move(values)) {
  values_ = viewed(values_, values_.shape());  // A `per_row` mark would mean nothing here.
  entry_width("SparseMatrix", type_of(values_));
}

const MatrixPattern& SparseMatrix::pattern() const {
  if (!pattern_) refuse_undefined("SparseMatrix");
  return *pattern_;
}

const MatrixPattern& detail::pattern_of(const SparseMatrix& m) { return m.pattern(); }

SparseLayout SparseMatrix::layout() const { return pattern().layout; }

BlockSize SparseMatrix::block_size() const { return pattern().block; }

Shape SparseMatrix::shape() const { return pattern().shape().join(dense_axes_of(*this)); }

int SparseMatrix::sparse_dim() const { return pattern().rank(); }

std::int64_t SparseMatrix::nnz() const { return pattern().entries; }

Tensor SparseMatrix::indices() const {
  if (layout() != SparseLayout::coo) fail("indices", "the layout must be coo, but is ", layout());
  const BufferPtr table = runtime::allocate<int>(device(), sparse_dim() * nnz());
  int* next = table->as<int>();
  for (const MatrixAxisPtr& axis : pattern_->axes) {
    runtime::run_task(device(), nnz(), kernels::CopyIndices{axis->index()->as<int>(), 1, next, 1});
    next += nnz();
  }
  return widened_indices(table, {sparse_dim(), nnz()});
}

Tensor SparseMatrix::crow_indices() const {
  return compressed_indices("crow_indices", pattern(), 0);
}

Tensor SparseMatrix::col_indices() const { return plain_indices("col_indices", pattern(), 0); }

Tensor SparseMatrix::ccol_indices() const {
  return compressed_indices("ccol_indices", pattern(), 1);
}

Tensor SparseMatrix::row_indices() const { return plain_indices("row_indices", pattern(), 1); }

bool SparseMatrix::is_coalesced() const { return pattern().order == EntryOrder::coalesced; }

SparseMatrix SparseMatrix::coalesce() const {
  return rearranged("coalesce", *this, layout(), block_size());
}

SparseMatrix SparseMatrix::without_repeats() const { return summed(*this); }

SparseMatrix SparseMatrix::replace(const Lazy<Tensor>& values) const {
  check_device("replace", "the tensor of values", type_of(values), type_of(values_));
  const bool hybrid = layout() == SparseLayout::coo;
  const Shape wanted = values_shape(pattern(), hybrid ? values.shape().slice(1) : Shape{});
  if (values.shape() != wanted) {
    fail("replace", "the values must be ", wanted, ", one for each entry, but their shape is ",
         values.shape());
  }
  return {pattern_, values};
}

SparseMatrix SparseMatrix::to(SparseLayout target) const {
  if (is_blocked(target) && !is_blocked(layout()))
    fail("to", "the layout ", target, " needs a block size");
  return to(target, is_blocked(target) ? block_size() : BlockSize{});
}

SparseMatrix SparseMatrix::to(SparseLayout target, BlockSize block) const {
  constexpr std::string_view kOp = "to";
  if (target != SparseLayout::coo) check_two_axes(kOp, *this);
  check_block(kOp, target, block, shape());
  return rearranged(kOp, block == block_size() ? *this : summed(*this), target, block);
}

// Duplicate entries must be summed before a conversion to or from an integer or boolean type.
SparseMatrix SparseMatrix::to(DType target) const {
  if (target == dtype()) return *this;
  if (is_floating(target) && is_floating(dtype())) return replace(values_.to(target));
  return map([&](const Lazy<Tensor>& values) { return values.to(target); });
}

SparseMatrix SparseMatrix::to(Device target) const {
  const Tensor moved = values_.to(target);
  return {pattern().to(moved.device()), moved};
}

SparseMatrix SparseMatrix::t() const {
  if (sparse_dim() != 2) fail("t", shape(), " has ", sparse_dim(), " sparse axes, not 2");
  return transpose(*this);
}

SparseMatrix transpose(const SparseMatrix& m, int dim0, int dim1) {
  constexpr std::string_view kOp = "transpose";
  const Shape shape = m.shape();
  const int first = axis_of(kOp, shape, dim0, shape.rank());
  const int second = axis_of(kOp, shape, dim1, shape.rank());
  if (std::max(first, second) >= m.sparse_dim()) {
    fail(kOp, "axis ", std::max(first, second), " is dense: only the first ", m.sparse_dim(),
         " of ", shape, " are sparse");
  }
  if (first == second) return m;
  const PatternPtr pattern = pattern_of(m).transposed(first, second);
  if (!is_blocked(m.layout())) return {pattern, m.values()};
  return {pattern, transpose(m.values(), 1, 2)};
}

SparseMatrix eval(const SparseMatrix& m) { return m.replace(Tensor(m.values())); }

}  // namespace espalier
