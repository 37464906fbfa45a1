#include "ops/moves.hpp"

#include <numeric>

#include "coords/groups.hpp"
#include "kernels/move.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

constexpr const char* kTransposePlanes = "transpose";

/// The same Maps as `x` has, on the operands of the transposes that `tag` names. Null if `x`
/// depends on anything else, or on more than `budget` nodes.
Value without_transposes(const Value& x, const DerivedName& tag, int& budget) {
  if (const ir::Call* called = x->as<ir::Call>()) {
    const DerivedName& own = called->function->tag;
    if (own.kind != tag.kind || own.numbers != tag.numbers || x->tracked != ir::is_tracked(x))
      return nullptr;
    const Value rows = operand_of(*x, 0);
    return rows && called->function->before_last_step ? called->function->before_last_step(rows)
                                                      : rows;
  }
  const ir::Map* map = x->as<ir::Map>();
  if (map == nullptr || map->op->is_mark || --budget < 0) return nullptr;
  std::vector<Value> operands;
  for (int i = 0; i < map->op->arity; ++i) {
    const Value operand = operand_of(*x, i);
    operands.push_back(operand ? without_transposes(operand, tag, budget) : nullptr);
    if (operand && !operands.back()) return nullptr;
  }
  if (std::ranges::none_of(operands, [](const Value& operand) { return bool(operand); }) ||
      x->holding() == ir::Holding::released)
    return nullptr;
  // A detached value must stay so.
  const ir::GradMode tracking(ir::is_tracked(x));
  return ir::rebuilt(x->payload, x->dtype, x->size, x->label, operands);
}

template <class Derivative>
Value taken_by_table(Value x, Value sources, i64 width, const Derivative& derivative,
                     std::string_view label) {
  const DType dtype = x->dtype;
  const i64 rows = sources->size;
  const auto run = [=](ir::Call::Operands in) {
    const auto bytes = i64(size_of(dtype));
    BufferPtr result = runtime::backend(in[0]->device).allocate(rows * width * bytes);
    runtime::run_task(
        in[0]->device, rows,
        kernels::TakeRows{in[0]->data, in[1]->as<int>(), result->data, width, bytes, false}, width);
    return result;
  };
  return ir::call({std::move(x), std::move(sources)}, dtype, rows * width, {run, derivative, 1},
                  label);
}

}  // namespace

Value added_back(const Value& gradient, const Value& sources, i64 source_rows, i64 width,
                 ir::Readers readers) {
  const i64 rows = sources->size;
  const auto run = [=](ir::Call::Operands in) {
    const Device device = in[0]->device;
    if (readers == ir::Readers::one) {
      BufferPtr result = runtime::filled(device, source_rows * width, 0);
      runtime::run_task(
          device, rows,
          kernels::TakeRows{in[0]->data, in[1]->as<int>(), result->data, width, 4, true}, width);
      return result;
    }
    const Groups groups = group_by_table(*in[1], rows, source_rows);
    BufferPtr result = runtime::allocate<float>(device, source_rows * width);
    runtime::run_task(device, source_rows,
                      kernels::AddGroups{in[0]->as<float>(), groups.offsets->as<int>(),
                                         groups.members->as<int>(), result->as<float>(), width},
                      8 * width);
    return result;
  };
  return ir::call({converted(gradient, float32), sources}, float32, source_rows * width, {run},
                  "scatter");
}

Value take_listed(Value x, Value sources, i64 width, ir::Readers readers, std::string_view label) {
  const auto derivative = [=, source_rows = x->size / width](int, const Value& gradient,
                                                             const Value& table) {
    return added_back(gradient, table, source_rows, width, readers);
  };
  return taken_by_table(std::move(x), std::move(sources), width, derivative, label);
}

Value take_along_lines(Value x, Value sources, i64 length, i64 inner, std::string_view label) {
  const i64 size = x->size;
  const auto add_back = [=, lines = sources->size / length](ir::Call::Operands in) {
    BufferPtr result = runtime::filled(in[0]->device, size, 0);
    runtime::run_task(in[0]->device, lines,
                      kernels::AddAlongLines{in[0]->as<float>(), in[1]->as<int>(),
                                             result->as<float>(), length, inner},
                      length);
    return result;
  };
  const auto derivative = [=](int, const Value& gradient, const Value& table) {
    return ir::call({converted(gradient, float32), table}, float32, size, {add_back}, "scatter");
  };
  return taken_by_table(std::move(x), std::move(sources), 1, derivative, label);
}

Value join_parts(std::vector<Value> parts, i64 rows, i64 width, Device device,
                 std::string_view label) {
  const DType dtype = parts.front()->dtype;
  std::vector<i64> starts{0};
  for (const Value& part : parts) starts.push_back(starts.back() + part->size / rows);
  const i64 pitch = starts.back();
  const auto run = [=](ir::Call::Operands in) {
    using kernels::JoinParts;
    BufferPtr result = runtime::backend(device).allocate(rows * pitch * size_of(dtype));
    for (i64 first = 0; first < std::ssize(in); first += JoinParts::kMostParts) {
      JoinParts task{.to = result->data,
                     .count = std::min<i64>(JoinParts::kMostParts, std::ssize(in) - first),
                     .pitch = pitch,
                     .run = runtime::run_length(device),
                     .element_bytes = i64(size_of(dtype))};
      for (i64 i = 0; i < task.count; ++i) task.parts[i] = in[first + i]->data;
      std::copy_n(starts.begin() + first, task.count + 1, task.starts);
      const i64 columns = task.starts[task.count] - task.starts[0];
      runtime::run_task(device, rows * ceil_div(columns, task.run), task,
                        std::min(columns, task.run));
    }
    return result;
  };
  const auto derivative = [=](int index, const Value& gradient, const Value&) {
    const ir::AffineMap part{
        {{rows, pitch / width}, {(starts[index + 1] - starts[index]) / width, 1}},
        starts[index] / width};
    return take_rows(gradient, ir::affine_relation(part), part.size(), width);
  };
  return ir::call(std::move(parts), dtype, rows * pitch, {run, derivative}, label);
}

Value before_transposing(const Value& x, i64 height, i64 width) {
  int budget = 32;
  return without_transposes(x, {kTransposePlanes, width, height}, budget);
}

Value scatter_to_planes(const Value& x, const BufferPtr& table, i64 planes, i64 width, i64 cells,
                        std::string_view label) {
  const i64 size = x->size;
  const auto move = [=](const Buffer& from, const Buffer& to, DType dtype, bool gathers) {
    // On the CPU, a run of every plane stays in the cache.
    const i64 run = from.device.is_cuda() ? 1 : std::max<i64>(32768 / width, 16);
    runtime::run_task(from.device, planes * ceil_div(cells, run),
                      kernels::ScatterPlanes{from.data, table->as<int>(), to.data, width, cells,
                                             run, i64(size_of(dtype)), gathers},
                      run * width);
  };
  const auto run = [=, dtype = x->dtype](ir::Call::Operands in) {
    BufferPtr result =
        runtime::backend(in[0]->device).allocate(planes * width * cells * size_of(dtype));
    move(*in[0], *result, dtype, false);
    return result;
  };
  const auto run_back = [=](ir::Call::Operands in) {
    BufferPtr result = runtime::filled(in[0]->device, size, 0);
    move(*in[0], *result, float32, true);
    return result;
  };
  const auto derivative = [=](int, const Value& gradient, const Value&) {
    return ir::call({converted(gradient, float32)}, float32, size, {run_back}, "from_dense");
  };
  const auto channels_last = [=](const Value& rows) {
    return take_rows(rows, ir::table_relation(table, true, ir::Readers::one), planes * cells, width,
                     label);
  };
  return ir::call({x}, x->dtype, planes * width * cells,
                  {.run = run,
                   .derivative = derivative,
                   .tag = {kTransposePlanes, cells, width},
                   .before_last_step = channels_last},
                  label);
}

Value transpose_planes(const Value& x, i64 height, i64 width) {
  if (height == 1 || width == 1) return x;
  if (Value same = before_transposing(x, height, width)) return same;
  const auto run = [=, size = x->size, bytes = i64(size_of(x->dtype))](ir::Call::Operands in) {
    const Device device = in[0]->device;
    // A CPU's tile is square, unless the planes are too thin for that.
    const auto side = [&](i64 other) {
      return device.is_cuda() ? 1 : 16384 / std::min<i64>(other, 128);
    };
    const i64 down = std::min(side(width), height), across = std::min(side(height), width);
    BufferPtr result = runtime::backend(device).allocate(size * bytes);
    runtime::run_task(
        device, size / (height * width) * ceil_div(height, down) * ceil_div(width, across),
        kernels::TransposePlanes{in[0]->data, result->data, height, width, down, across, bytes},
        down * across);
    return result;
  };
  const auto derivative = [=](int, const Value& gradient, const Value&) {
    return transpose_planes(gradient, /*height=*/width, /*width=*/height);
  };
  return ir::call({x}, x->dtype, x->size,
                  {.run = run, .derivative = derivative, .tag = {kTransposePlanes, height, width}},
                  kTransposePlanes);
}

}  // namespace espalier::detail
