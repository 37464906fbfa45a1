// The product of two sparse matrices. It lists every pair of entries that meet, and then coalesces
// the products of those pairs, so its values are lazy and have gradients. Where the CPU needs no
// gradient, it goes row by row instead.
#include "coords/scan.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/rows.hpp"
#include "kernels/matrix/product.hpp"
#include "matrix/operands.hpp"
#include "matrix/row_products.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"

namespace espalier {

SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b) {
  using namespace detail;
  constexpr std::string_view kOp = "matmul";
  check_two_axes(kOp, a);
  check_two_axes(kOp, b);
  check_device(kOp, "the second matrix", type_of(b.values()), type_of(a.values()));
  if (a.shape()[1] != b.shape()[0])
    fail(kOp, "the inner sizes of ", a.shape(), " and ", b.shape(), " differ");
  const SparseMatrix left = distributive(a), right = distributive(b);
  const MatrixPattern &first = pattern_of(left).elements(), &second = pattern_of(right).elements();
  const Device device = a.device();
  const Groups& rows = second.axes[0]->groups();

  const BufferPtr lengths = runtime::allocate<int>(device, first.entries);
  runtime::run_task(device, first.entries,
                    kernels::CountMeetings{first.axes[1]->index()->as<int>(),
                                           rows.offsets->as<int>(), lengths->as<int>()});
  const auto count = stored_tensor(lengths, {first.entries}, int32).sum().item<i64>();
  if (count > kMaxRows)
    fail(kOp, "the matrices' entries meet ", count, " times, which is more than the limit of ",
         kMaxRows);
  const SparseLayout layout = is_blocked(a.layout()) ? SparseLayout::csr : a.layout();
  const DType dtype = promote(a.dtype(), b.dtype());
  const auto is_constant = [](const SparseMatrix& m) {
    return !ir::is_tracked(Access::lower(m.values()).value);
  };
  // Going row by row needs a dense row, which a product with few terms would not fill.
  if (device.is_cpu() && is_floating(dtype) && is_constant(left) && is_constant(right) &&
      b.shape()[1] <= 8 * count) {
    const Tensor x = left.values().float32(), y = right.values().float32();
    const auto [pattern, values] = multiply_by_rows({first, buffer_of(x)->as<float>()},
                                                    {second, buffer_of(y)->as<float>()}, count);
    return SparseMatrix(pattern, stored_tensor(values, {pattern->entries}, float32).to(dtype))
        .to(layout);
  }

  const BufferPtr starts = sum_before(*lengths, first.entries);
  const auto table = [&] { return runtime::allocate<int>(device, count); };
  const BufferPtr of_left = table(), of_right = table(), row = table(), column = table();
  runtime::run_task(device, first.entries,
                    kernels::ListMeetings{
                        first.axes[0]->index()->as<int>(), first.axes[1]->index()->as<int>(),
                        rows.offsets->as<int>(), data_of<int>(rows.members),
                        second.axes[1]->index()->as<int>(), starts->as<int>(), of_left->as<int>(),
                        of_right->as<int>(), row->as<int>(), column->as<int>()},
                    8);
  ++counters.map_builds;

  const PatternForm form{
      .order = EntryOrder::unknown,
      .entries = count,
      .axes = {std::make_shared<MatrixAxis>(a.shape()[0], count, row, false),
               std::make_shared<MatrixAxis>(b.shape()[1], count, column, false)}};
  const auto factor = [&](const SparseMatrix& m, const BufferPtr& entries) {
    return picked(m.values(), ir::table_relation(entries, false), 1, {count});
  };
  const SparseMatrix terms(std::make_shared<MatrixPattern>(form),
                           factor(left, of_left) * factor(right, of_right));
  return terms.to(layout);
}

}  // namespace espalier
