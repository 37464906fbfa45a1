// `sort`, `topk` and `unique`.
#include "ops/sort.hpp"

#include "coords/scan.hpp"
#include "coords/sort.hpp"
#include "espalier/ops/order.hpp"
#include "kernels/order/sort.hpp"
#include "ops/fold.hpp"
#include "ops/moves.hpp"
#include "runtime/execute.hpp"
#include "runtime/tasks.hpp"

namespace espalier {
namespace detail {
namespace {

BufferPtr sorted_entries(const Buffer& values, DType dtype, const kernels::Lines& lines, i64 size,
                         u64 flip) {
  BufferPtr entries = runtime::allocate<kernels::Entry>(values.device, size);
  runtime::run_task(
      values.device, size,
      kernels::LineEntries{elements_in(values, dtype), lines, flip, entries->as<kernels::Entry>()});
  return sort_entries(std::move(entries), size);
}

Value ranks_along(std::string_view op, const Value& sources, const TensorLines& lines) {
  const auto run = [=, size = sources->size](ir::Call::Operands in) {
    BufferPtr ranks = runtime::allocate<i64>(in[0]->device, size);
    runtime::run_task(in[0]->device, size,
                      kernels::ListRanks{in[0]->as<int>(), lines.for_task(), ranks->as<i64>()});
    return ranks;
  };
  return ir::call({sources}, int64, sources->size, {run}, op);
}

}  // namespace

Value sorted_sources(std::string_view op, const Value& x, const TensorLines& lines, bool descending,
                     i64 kept) {
  const i64 size = kept > 0 ? lines.size / lines.length * kept : lines.size;
  const auto run = [=, dtype = x->dtype](ir::Call::Operands in) {
    // A GPU needs many lines before a thread for each beats a sort.
    constexpr i64 kLeastLinesOnGpu = 2048;
    const Device device = in[0]->device;
    const u64 flip = descending ? ~u64{0} : 0;
    const i64 count = lines.size / lines.length;
    BufferPtr sources = runtime::allocate<int>(device, size);
    const i64 wanted = kept > 0 ? kept : lines.length;
    if (device.is_cpu() && !lines.items && dtype != int64 &&
        lines.length <= std::min<i64>(kernels::CountRanks::kLongest, 8 * wanted)) {
      runtime::run_task(device, count,
                        kernels::CountRanks{elements_in(*in[0], dtype), lines.length, lines.inner,
                                            wanted, flip, sources->as<int>()},
                        4 * lines.length);
    } else if (kept > 0 && kept <= kernels::SelectFirst::kMostKept &&
               (device.is_cpu() || count >= kLeastLinesOnGpu)) {
      runtime::run_task(device, count,
                        kernels::SelectFirst{elements_in(*in[0], dtype), lines.length, lines.inner,
                                             kept, flip, sources->as<int>()},
                        lines.length);
    } else {
      const BufferPtr sorted = sorted_entries(*in[0], dtype, lines.for_task(), lines.size, flip);
      runtime::run_task(device, size,
                        kernels::ListSorted{sorted->as<kernels::Entry>(), lines.for_task(), kept,
                                            sources->as<int>()});
    }
    return sources;
  };
  return ir::call({x}, int32, size, {run}, op);
}

std::array<TermPtr, 2> sort(std::string_view op, const Arg& x, std::optional<int> dim,
                            bool descending, std::optional<i64> k) {
  const TensorLines lines(op, x.type, dim);
  if (k && (*k < 0 || *k > lines.length))
    fail(op, "k must be from 0 to the ", lines.length, " entries of axis ", *dim, ", but is ", *k);
  if (lines.items) check_rows(op, lines.items->items() * lines.inner);
  const Type values = shaped(x.type, x.type.shape.with(lines.axis, k.value_or(lines.length)));
  Type indices = values;
  indices.dtype = int64;
  const i64 size = values.shape.numel();
  const Value sources =
      size > 0 ? sorted_sources(op, x.value, lines, descending, k.value_or(0)) : nullptr;
  return {apply_rule(
              rule(op, values,
                   [&](Values in) { return take_listed(in[0], sources, 1, ir::Readers::one, op); }),
              {&x, 1}),
          apply_rule(rule(op, indices, [&](Values) { return ranks_along(op, sources, lines); }),
                     {&x, 1})};
}

}  // namespace detail

Unique unique(const Tensor& x) {
  using namespace detail;
  const Type& type = type_of(x);
  const Device device = type.device;
  const i64 size = type.shape.numel();
  check_element_count("unique", type.shape);
  const TermPtr given = snapshot(lowered(x.detach()));
  const Buffer& values = *buffer_of(*given);
  const BufferPtr sorted = sorted_entries(values, type.dtype, {nullptr, nullptr, size, 1}, size, 0);
  const BufferPtr firsts = runtime::allocate<kernels::u8>(device, size);
  runtime::run_task(
      device, size,
      kernels::MarkDistinct{sorted->as<kernels::Entry>(), elements_in(values, type.dtype),
                            firsts->as<kernels::u8>()});
  const BufferPtr before = count_before(*firsts, size);
  const i64 count = runtime::download<int>(*before, 1, size).front();

  const Groups groups{count, runtime::allocate<int>(device, count + 1)};
  const BufferPtr sources = runtime::allocate<int>(device, count),
                  inverse = runtime::allocate<i64>(device, size);
  runtime::run_task(
      device, size,
      kernels::ListDistinct{sorted->as<kernels::Entry>(), before->as<int>(), size,
                            sources->as<int>(), groups.offsets->as<int>(), inverse->as<i64>()});
  const auto vector = [&](const Value& value) {
    return stored_tensor(runtime::execute(value, device), {count}, value->dtype);
  };
  return {vector(take_rows(given->value, ir::table_relation(sources, false), count, 1, "unique")),
          stored_tensor(inverse, type.shape, int64),
          vector(named(group_sizes(groups), int64, "unique"))};
}

}  // namespace espalier
