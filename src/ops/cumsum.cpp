#include "kernels/order/cumsum.hpp"

#include <cmath>

#include "espalier/ops/order.hpp"
#include "ops/fold.hpp"
#include "ops/lines.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail::rules {
namespace {

BufferPtr scan_lines(const Buffer& values, bool real, const TensorLines& lines, bool reverse) {
  using kernels::ScanChunks;
  const Device device = values.device;
  const i64 positions = lines.size / lines.inner;
  // On a GPU one thread chains a column's chunks, so they are about as many as they are long.
  const i64 wanted =
      device.is_cuda() ? std::max<i64>(64, std::llround(std::sqrt(double(positions)))) : 8192;
  const bool whole_lines = !lines.items && lines.length <= wanted;
  const i64 chunk = !whole_lines       ? wanted
                    : device.is_cuda() ? lines.length
                                       : wanted / lines.length * lines.length;
  const i64 chunks = ceil_div(positions, chunk),
            columns = device.is_cuda() ? 1 : ScanChunks::kMostColumns;
  BufferPtr sums = runtime::backend(device).allocate(lines.size * (real ? 4 : 8));
  const BufferPtr carries = whole_lines || chunks == 1
                                ? nullptr
                                : runtime::allocate<double>(device, chunks * lines.inner);
  const auto run = [&](ScanChunks::Pass pass, i64 count, i64 weight) {
    runtime::run_task(device, count,
                      ScanChunks{values.data, sums->data, data_of<void>(carries), lines.for_task(),
                                 positions, chunk, columns, pass, real, reverse},
                      weight);
  };
  const i64 parts = chunks * ceil_div(lines.inner, columns),
            weight = chunk * std::min(columns, lines.inner);
  if (carries) {
    run(ScanChunks::Pass::measure, parts, weight);
    run(ScanChunks::Pass::chain, lines.inner, chunks);
  }
  run(ScanChunks::Pass::scan, parts, weight);
  return sums;
}

/// `x` is float32 or int64.
Value scanned(std::string_view op, const Value& x, const TensorLines& lines, bool reverse) {
  const auto run = [=, real = x->dtype == float32](ir::Call::Operands in) {
    return scan_lines(*in[0], real, lines, reverse);
  };
  const auto derivative = [=](int, const Value& gradient, const Value&) {
    return scanned(op, converted(gradient, float32), lines, !reverse);
  };
  return ir::call({x}, x->dtype, x->size, {run, derivative}, op);
}

RulePtr running_sum(std::string_view op, const Type& x, std::optional<int> dim) {
  const TensorLines lines(op, x, dim);
  Type result = shaped(x, x.shape);
  result.dtype = reduced_dtype(Reduction::sum, x.dtype);
  return rule(op, result, [=, dtype = result.dtype](Values in) {
    return converted(scanned(op, converted(in[0], ir::register_type(dtype)), lines, false), dtype);
  });
}

}  // namespace

RulePtr cumsum(const Type& x, int dim) { return running_sum("cumsum", x, dim); }

RulePtr item_cumsum(const Type& x) { return running_sum("item_cumsum", x, {}); }

}  // namespace espalier::detail::rules
