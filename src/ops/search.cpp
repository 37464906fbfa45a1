// `searchsorted`, `gather`, `one_hot`, `bincount` and `nonzero`.
#include "coords/scan.hpp"
#include "espalier/expr/eval.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/order.hpp"
#include "espalier/ops/rows.hpp"
#include "kernels/order/sort.hpp"
#include "ops/labels.hpp"
#include "ops/lines.hpp"
#include "ops/moves.hpp"
#include "runtime/tasks.hpp"

namespace espalier {
namespace detail {
namespace {

/// Checks that the elements are integers and not negative, and returns one more than the largest.
i64 bound_of(std::string_view op, std::string_view name, const Tensor& x) {
  if (is_floating(x.dtype())) fail(op, name, " must be integers, but are ", x.dtype());
  if (x.numel() == 0) return 0;
  const Lazy<Tensor> all = x.reshape(-1);
  const auto [least, most] = eval(all.min(), all.max());
  if (least.item<i64>() < 0)
    fail(op, name, " must not be negative, but one is ", least.item<i64>());
  if (most.item<i64>() >= kMaxWidth)
    fail(op, name, " must be below ", kMaxWidth, ", but one is ", most.item<i64>());
  return most.item<i64>() + 1;
}

}  // namespace

RulePtr rules::searchsorted(const Type& sorted, const Type& values, bool right) {
  constexpr std::string_view kOp = "searchsorted";
  check_device(kOp, "the tensor of values", values, sorted);
  const int rank = sorted.shape.rank();
  if (rank == 0 || (rank > 1 && (values.shape.rank() != rank ||
                                 values.shape.with(-1, 1) != sorted.shape.with(-1, 1)))) {
    fail(kOp, "the sorted tensor must have one axis, or all but the last of the values' ",
         values.shape, ", but is ", sorted.shape);
  }
  Type result = shaped(values, values.shape);
  result.dtype = int64;
  const i64 size = values.shape.numel(), length = sorted.shape[-1],
            per_line = rank > 1 ? values.shape[-1] : size;
  return rule(kOp, result, [=, dtype = promote(sorted.dtype, values.dtype)](Values in) {
    if (length == 0) return constant(0, int64, size);
    const auto run = [=](ir::Call::Operands given) {
      BufferPtr places = runtime::allocate<i64>(given[0]->device, size);
      runtime::run_task(
          given[0]->device, ceil_div(size, kernels::SearchSorted::kRun),
          kernels::SearchSorted{elements_in(*given[0], dtype), elements_in(*given[1], dtype),
                                length, per_line, size, right, places->as<i64>()},
          128);
      return places;
    };
    return ir::call({converted(in[0], dtype), converted(in[1], dtype)}, int64, size, {run}, kOp);
  });
}

RulePtr rules::gather(const Type& x, int dim, const Evaluated& index) {
  constexpr std::string_view kOp = "gather";
  const Type& type = index.type();
  const int axis = axis_within_rows(kOp, x, dim), rank = x.shape.rank();
  check_device(kOp, "the index", type, x);
  if (type.dtype != int32 && type.dtype != int64)
    fail(kOp, "the index must be int32 or int64, but is ", type.dtype);
  if (x.coord_set != nullptr && type.coord_set != nullptr)
    common_coord_set(kOp, *x.coord_set, *type.coord_set);
  bool fits = type.shape.rank() == rank;
  for (int other = 0; fits && other < rank; ++other)
    fits = other == axis || type.shape[other] <= x.shape[other];
  if (!fits)
    fail(kOp, "the index ", type.shape, " must have the axes of ", x.shape,
         ", and be no longer in any but axis ", dim);
  check_element_count(kOp, x.shape);
  check_element_count(kOp, type.shape);

  const i64 size = type.shape.numel();
  const Buffer& given = *buffer_of(index.term());
  const BufferPtr sources = runtime::allocate<int>(x.device, size),
                  fault = runtime::filled(x.device, 1, kernels::kNoFault);
  kernels::ListGathered task{.narrow = type.dtype == int32 ? given.as<int>() : nullptr,
                             .wide = given.as<i64>(),
                             .rank = rank,
                             .stride = int(x.shape.slice(axis + 1).numel()),
                             .bound = int(x.shape[axis]),
                             .run = runtime::run_length(x.device),
                             .count = size,
                             .sources = sources->as<int>(),
                             .fault = fault->as<int>()};
  for (int i = 0; i < rank; ++i) {
    task.sizes[i] = int(type.shape[i]);
    task.strides[i] = i == axis ? 0 : int(x.shape.slice(i + 1).numel());
  }
  runtime::run_task(x.device, ceil_div(size, task.run), task, task.run);
  if (const int at = runtime::download<int>(*fault, 1).front(); at != kernels::kNoFault) {
    const i64 value = type.dtype == int32 ? runtime::download<int>(given, 1, at)[0]
                                          : runtime::download<i64>(given, 1, at)[0];
    fail(kOp, "the index ", value, ", at place ", at, ", is out of range for the ", x.shape[axis],
         " entries of axis ", dim);
  }
  ++counters.map_builds;
  const i64 length = type.shape[axis], inner = type.shape.slice(axis + 1).numel();
  return rule(kOp, {type.shape, type.coord_set, x.device, x.dtype}, [=](Values in) {
    // One thread adds up a line's gradient plainly, so the line must be short.
    constexpr i64 kLongestLine = 128;
    if (ir::is_tracked(in[0]) && length <= kLongestLine)
      return take_along_lines(in[0], ir::input(sources, int32, size), length, inner, kOp);
    return take_rows(in[0], ir::table_relation(sources, false), size, 1, kOp);
  });
}

RulePtr rules::one_hot(const Evaluated& labels, i64 num_classes) {
  constexpr std::string_view kOp = "one_hot";
  const Type& type = labels.type();
  const Value column = labels.term().value;
  const i64 bound =
      bound_of(kOp, "the labels", Tensor(make_term(dense_like(type, type.shape), column)));
  if (num_classes == -1 && bound == 0)
    fail(kOp, "there are no labels, so num_classes must be given");
  if (num_classes != -1 && num_classes < std::max<i64>(bound, 1))
    fail(kOp, "num_classes must be at least ", std::max<i64>(bound, 1), ", but is ", num_classes);
  const i64 classes = num_classes == -1 ? bound : num_classes;
  return rule(kOp, {type.shape.join({classes}), type.coord_set, type.device, int64},
              [=](Values) { return named(one_hot_rows(column, classes), int64, kOp); });
}

}  // namespace detail

Lazy<Tensor> bincount(const Tensor& x, const detail::Optional& weights, std::int64_t minlength) {
  using namespace detail;
  constexpr std::string_view kOp = "bincount";
  if (x.ndim() != 1) fail(kOp, "the values must be a vector, but their shape is ", x.shape());
  if (minlength < 0) fail(kOp, "minlength must not be negative, but is ", minlength);
  const Device device = x.device();
  const i64 size = x.numel(), bins = std::max(bound_of(kOp, "the values", x), minlength);
  check_rows(kOp, std::max(size, bins));
  const Tensor values(snapshot(lowered(x.to(int32))));
  if (const Type& type = type_of(weights); is_given(type)) {
    if (type.shape != x.shape())
      fail(kOp, "the weights must have the values' shape ", x.shape(), ", but have ", type.shape);
    const Lazy<Tensor> terms(collapse(weights));
    return scatter_reduce(is_floating(type.dtype) ? terms : Lazy(terms.float32()), values, bins,
                          Reduction::sum);
  }
  const BufferPtr counts = runtime::filled(device, bins, 0);
  const i64 run = device.is_cuda() ? 1 : std::max<i64>(size, 1);
  runtime::run_task(device, size / run,
                    kernels::CountValues{buffer_of(values)->as<int>(), run, counts->as<int>()});
  return stored_tensor(counts, {bins}, int32).to(int64);
}

Tensor nonzero(const Lazy<Tensor>& x) {
  using namespace detail;
  const Shape shape = x.shape();
  const Device device = x.device();
  check_element_count("nonzero", shape);
  const Tensor flags = x != 0;
  const BufferPtr before = count_before(*buffer_of(flags), shape.numel());
  const i64 count = runtime::download<int>(*before, 1, shape.numel()).front();
  const BufferPtr indices = runtime::allocate<i64>(device, count * shape.rank());
  kernels::ListNonzero task{
      .before = before->as<int>(), .rank = shape.rank(), .indices = indices->as<i64>()};
  std::ranges::transform(shape, task.sizes, [](i64 size) { return int(size); });
  if (shape.rank() > 0) runtime::run_task(device, shape.numel(), task);
  return stored_tensor(indices, {count, shape.rank()}, int64);
}

}  // namespace espalier
