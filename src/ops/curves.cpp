#include "espalier/ops/curves.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "kernels/points/curves.hpp"
#include "ops/rule.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::rules {
namespace {

RulePtr curve_code(std::string_view op, const Type& cells, int depth, Int3 axes, bool hilbert) {
  if (is_floating(cells.dtype) || cells.shape.rank() != 2 || cells.shape[1] != 3)
    fail(op, "the cells must be integers [rows, 3], but are ", cells.dtype, " ", cells.shape);
  if (depth < 0 || depth > kernels::kFieldBits)
    fail(op, "depth must be from 0 to ", kernels::kFieldBits, ", but is ", depth);
  if (!std::ranges::is_permutation(std::array{axes.x, axes.y, axes.z}, std::array{0, 1, 2}))
    fail(op, "axes must name 0, 1 and 2 once each, but is ", axes);
  const i64 rows = cells.shape[0];
  check_rows(op, rows);
  const auto run = [=](ir::Call::Operands in) {
    const Device device = in[0]->device;
    BufferPtr codes = runtime::allocate<i64>(device, rows);
    const BufferPtr fault = runtime::filled(device, 1, kernels::kNoFault);
    runtime::run_task(device, rows,
                      kernels::EncodeCurve{in[0]->as<int>(),
                                           {axes.x, axes.y, axes.z},
                                           depth,
                                           hilbert,
                                           codes->as<i64>(),
                                           fault->as<int>()},
                      8);
    if (const int row = runtime::download<int>(*fault, 1).front(); row != kernels::kNoFault) {
      fail(op, "row ", row, ", (", detail::join(runtime::download<int>(*in[0], 3, 3 * i64{row})),
           "), lies outside 0 to ", (1 << depth) - 1, ": shift the cells, or give a greater depth");
    }
    return codes;
  };
  return rule(op, {{rows}, cells.coord_set, cells.device, int64}, [=](Values in) {
    // A wide number must stay out of range when it is narrowed.
    Value narrow = in[0];
    if (narrow->dtype == int64) {
      narrow = ir::map(scalar_ops::maximum, {int64, int64, 3 * rows}, narrow, whole(-kMaxRows));
      narrow = ir::map(scalar_ops::minimum, {int64, int64, 3 * rows}, narrow, whole(kMaxRows));
    }
    return ir::call({converted(narrow, int32)}, int64, rows, {run}, op);
  });
}

}  // namespace

RulePtr z_order_code(const Type& cells, int depth, Int3 axes) {
  return curve_code("z_order_code", cells, depth, axes, false);
}

RulePtr hilbert_code(const Type& cells, int depth, Int3 axes) {
  return curve_code("hilbert_code", cells, depth, axes, true);
}

}  // namespace espalier::detail::rules
