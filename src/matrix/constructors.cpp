// Matrices from a user's indices, which are checked on their device.
#include "kernels/matrix/indices.hpp"
#include "matrix/operands.hpp"
#include "runtime/tasks.hpp"

namespace espalier {
namespace detail {
namespace {

/// Converts a user's tensor of indices on its device, and reports the first invalid index.
class IndexReader {
 public:
  IndexReader(std::string_view op, std::string_view name, const Tensor& given, Device device)
      : op_(op), given_(snapshot(Access::lower(given.to(device)))), device_(device) {
    if (given.dtype() != int32 && given.dtype() != int64)
      fail(op, "the ", name, " must be int32 or int64, but are ", given.dtype());
  }

  /// An axis from the `entries` indices that start at `first`. Errors call an index `what`.
  MatrixAxisPtr axis(std::string_view what, i64 first, i64 entries, i64 size) const {
    const BufferPtr table = runtime::allocate<int>(device_, entries);
    const int at = fault_of(entries, kernels::ReadIndices{from(first), size, table->as<int>()});
    if (at != kernels::kNoFault) {
      fail(op_, "entry ", at, " has the ", what, " ", number(first + at), ", which is outside [0, ",
           size, ")");
    }
    return std::make_shared<MatrixAxis>(size, entries, table, false);
  }

  MatrixAxisPtr compressed_axis(i64 entries, i64 size) const {
    const BufferPtr table = runtime::allocate<int>(device_, size + 1);
    const int at =
        fault_of(size + 1, kernels::ReadOffsets{from(0), size, entries, table->as<int>()});
    if (at == kernels::kNoFault) return std::make_shared<MatrixAxis>(entries, Groups{size, table});
    const std::vector<i64> offsets = given_.to_vector<i64>();
    check_offsets(op_, offsets);
    fail(op_, "the last offset must be the number of entries, ", entries, ", but is ",
         offsets.back());
  }

  /// Throws unless the minor indices ascend within each major index. This reader must hold
  /// `minor`'s.
  void check_ascending(const MatrixAxis& major, const MatrixAxis& minor, i64 entries,
                       std::string_view major_name, std::string_view minor_name) const {
    const int at = fault_of(
        entries, kernels::CheckAscending{major.index()->as<int>(), minor.index()->as<int>()});
    if (at == kernels::kNoFault) return;
    fail(op_, "a ", major_name, "'s ", minor_name, "s must be sorted and distinct, but ",
         major_name, " ", runtime::download<int>(*major.index(), 1, at).front(), " has ",
         minor_name, " ", number(at), " after ", number(at - 1));
  }

 private:
  const Buffer& buffer() const { return *buffer_of(given_); }

  kernels::GivenIndices from(i64 first) const {
    if (given_.dtype() == int32) return {buffer().as<int>() + first, nullptr};
    return {nullptr, buffer().as<i64>() + first};
  }

  i64 number(i64 at) const {
    return given_.dtype() == int32 ? runtime::download<int>(buffer(), 1, at).front()
                                   : runtime::download<i64>(buffer(), 1, at).front();
  }

  template <class Task>
  int fault_of(i64 count, Task task) const {
    const BufferPtr fault = runtime::filled(device_, 1, kernels::kNoFault);
    task.fault = fault->as<int>();
    runtime::run_task(device_, count, task);
    return runtime::download<int>(*fault, 1).front();
  }

  std::string_view op_;
  Tensor given_;
  Device device_;
};

SparseMatrix compressed(SparseLayout layout, const Tensor& offsets, const Tensor& indices,
                        const Lazy<Tensor>& values, const Shape& shape) {
  const std::string op = to_string(layout);
  const bool blocked = is_blocked(layout);
  if (shape.rank() != 2) fail(op, "the shape must be [rows, columns], but is ", shape);
  check_sparse_axes(op, shape);
  if (indices.ndim() != 1)
    fail(op, "the indices must be [entries], but their shape is ", indices.shape());
  const i64 entries = indices.numel();
  const Shape given = values.shape();
  if (given.rank() != (blocked ? 3 : 1) || given[0] != entries) {
    fail(op, "the values must be [", entries, blocked ? ", block rows, block columns" : "",
         "], one for each index, but their shape is ", given);
  }
  const BlockSize block = blocked ? BlockSize{given[1], given[2]} : BlockSize{};
  check_block(op, layout, block, shape);
  check_rows(op, given.numel());

  const int major = major_axis(layout), minor = 1 - major;
  const std::array sizes{shape[0] / block.rows, shape[1] / block.columns};
  const std::array names{blocked ? "block row" : "row", blocked ? "block column" : "column"};
  if (offsets.shape() != Shape{sizes[major] + 1}) {
    fail(op, "the offsets must be [", sizes[major] + 1, "], one more than the ", names[major],
         "s, but their shape is ", offsets.shape());
  }
  const IndexReader starts(op, "offsets", offsets, values.device());
  const IndexReader places(op, "indices", indices, values.device());
  std::vector<MatrixAxisPtr> axes(2);
  axes[major] = starts.compressed_axis(entries, sizes[major]);
  axes[minor] = places.axis(names[minor], 0, entries, sizes[minor]);
  places.check_ascending(*axes[major], *axes[minor], entries, names[major], names[minor]);
  const PatternForm form{layout, block, EntryOrder::coalesced, entries, axes};
  return {std::make_shared<MatrixPattern>(form), values};
}

}  // namespace
}  // namespace detail

SparseMatrix SparseMatrix::coo(const Tensor& indices, const Lazy<Tensor>& values,
                               const Shape& shape) {
  using namespace detail;
  constexpr std::string_view kOp = "coo";
  const Shape given = indices.shape();
  if (given.rank() != 2 || given[0] < 1 || given[0] > shape.rank()) {
    fail(kOp, "the indices must be [sparse axes, entries], with at least one of the axes of ",
         shape, ", but their shape is ", given);
  }
  const int rank = static_cast<int>(given[0]);
  PatternForm form{.order = EntryOrder::unknown, .entries = given[1]};
  if (const Shape wanted = values_shape(form, shape.slice(rank)); values.shape() != wanted) {
    fail(kOp, "the values must be ", wanted, ", one for each entry, but their shape is ",
         values.shape());
  }
  check_sparse_axes(kOp, shape.slice(0, rank));
  check_rows(kOp, form.entries);
  const IndexReader reader(kOp, "indices", indices, values.device());
  for (int axis = 0; axis < rank; ++axis) {
    const std::string what = rank != 2   ? str("axis-", axis, " index")
                             : axis == 0 ? "row"
                                         : "column";
    form.axes.push_back(reader.axis(what, axis * form.entries, form.entries, shape[axis]));
  }
  return {std::make_shared<MatrixPattern>(form), values};
}

SparseMatrix SparseMatrix::csr(const Tensor& crow_indices, const Tensor& col_indices,
                               const Lazy<Tensor>& values, const Shape& shape) {
  return detail::compressed(SparseLayout::csr, crow_indices, col_indices, values, shape);
}

SparseMatrix SparseMatrix::csc(const Tensor& ccol_indices, const Tensor& row_indices,
                               const Lazy<Tensor>& values, const Shape& shape) {
  return detail::compressed(SparseLayout::csc, ccol_indices, row_indices, values, shape);
}

SparseMatrix SparseMatrix::bsr(const Tensor& crow_indices, const Tensor& col_indices,
                               const Lazy<Tensor>& values, const Shape& shape) {
  return detail::compressed(SparseLayout::bsr, crow_indices, col_indices, values, shape);
}

SparseMatrix SparseMatrix::bsc(const Tensor& ccol_indices, const Tensor& row_indices,
                               const Lazy<Tensor>& values, const Shape& shape) {
  return detail::compressed(SparseLayout::bsc, ccol_indices, row_indices, values, shape);
}

}  // namespace espalier
