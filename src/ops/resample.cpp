#include "ops/resample.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/resample.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// The filter that carries gradients back to an axis of `size`.
AxisFilter transpose_of(const AxisFilter& filter, i64 size) {
  std::vector<std::vector<std::pair<int, float>>> readers(size);
  for (int entry = 0; entry < filter.size(); ++entry) {
    for (int term = filter.offsets[entry]; term < filter.offsets[entry + 1]; ++term)
      readers[filter.sources[term]].emplace_back(entry, filter.weights[term]);
  }
  AxisFilter back{filter.axis, AxisFilter::Kind::sum};
  for (const auto& terms : readers) {
    for (const auto& [entry, weight] : terms) back.add(entry, weight);
    back.end_entry();
  }
  return back;
}

struct FilterOnDevice {
  FilterOnDevice(const AxisFilter& filter, Device device)
      : offsets(runtime::upload(device, filter.offsets)),
        sources(runtime::upload(device, filter.sources)),
        weights(runtime::upload(device, filter.weights)),
        terms(filter.size() > 0 ? filter.offsets[1] : 0) {
    for (int entry = 0; entry <= filter.size(); ++entry) {
      if (filter.offsets[entry] != entry * terms) terms = 0;
    }
  }

  kernels::Filter view() const {
    return {offsets->as<int>(), sources->as<int>(), weights->as<float>(), terms};
  }

  BufferPtr offsets, sources, weights;
  i64 terms;
};

using FilterPtr = std::shared_ptr<const AxisFilter>;

Value gradient_of_largest(const Value& x, const Value& gradient, const FilterPtr& filter, i64 in,
                          i64 inner) {
  const auto run = [=, size = x->size](ir::Call::Operands given) {
    const Device device = given[0]->device;
    const FilterOnDevice windows(*filter, device), readers(transpose_of(*filter, in), device);
    const i64 out = filter->size(), stretch = runtime::run_length(device);
    const kernels::Stretches pooled{out, inner, size / in * out, stretch},
        whole{in, inner, size, stretch};
    const BufferPtr winners = runtime::allocate<int>(device, pooled.size);
    runtime::run_task(
        device, ceil_div(pooled.size, stretch),
        kernels::FindLargest{given[0]->as<float>(), winners->as<int>(), windows.view(), pooled, in},
        stretch);
    BufferPtr result = runtime::allocate<float>(device, size);
    runtime::run_task(device, ceil_div(size, stretch),
                      kernels::RouteToLargest{winners->as<int>(), given[1]->as<kernels::u32>(),
                                              result->as<float>(), readers.view(), whole, out},
                      stretch);
    return result;
  };
  return ir::call({x, converted(gradient, float32)}, float32, x->size, {run}, "max_pool_backward");
}

/// `x` is [outer, `in`, `inner`], and float32 unless it is only copied.
Value filtered(std::string_view op, const Value& x, const FilterPtr& filter, i64 in, i64 inner) {
  const i64 size = x->size / in * filter->size();
  const auto run = [=, bytes = i64(size_of(x->dtype))](ir::Call::Operands given) {
    const Device device = given[0]->device;
    const FilterOnDevice terms(*filter, device);
    BufferPtr result = runtime::backend(device).allocate(size * bytes);
    const kernels::Stretches part{filter->size(), inner, size, runtime::run_length(device)};
    runtime::run_task(device, ceil_div(size, part.run),
                      kernels::Resample{given[0]->data, result->data, terms.view(), part, in, bytes,
                                        static_cast<kernels::Resample::Kind>(filter->kind)},
                      part.run);
    return result;
  };
  const bool largest = filter->kind == AxisFilter::Kind::largest;
  const auto derivative = [=](int, const Value& gradient, const Value& source) {
    if (largest) return gradient_of_largest(source, gradient, filter, in, inner);
    return filtered(op, converted(gradient, float32),
                    std::make_shared<AxisFilter>(transpose_of(*filter, in)), filter->size(), inner);
  };
  return ir::call({x}, x->dtype, size, {run, derivative, largest ? 0 : -1}, op);
}

bool changes_nothing(const AxisFilter& filter, i64 size) {
  if (filter.size() != size || std::ssize(filter.sources) != size) return false;
  for (int i = 0; i < size; ++i) {
    if (filter.sources[i] != i || filter.weights[i] != 1) return false;
  }
  return true;
}

/// Axes that shrink go before those that grow, so that no step's result is larger than both the
/// input and the output. The last axis is the slowest to resample, so it takes its turn where the
/// tensor is smallest. A maximum must start with it, so that a tie's gradient goes to the first
/// cell in memory.
void put_in_order(std::vector<FilterPtr>& steps, const Shape& input) {
  std::ranges::sort(steps, {}, [&](const FilterPtr& step) {
    const bool shrinks =
        step->kind != AxisFilter::Kind::largest && step->size() < input[step->axis];
    return std::pair(!shrinks, shrinks ? step->axis : -step->axis);
  });
}

}  // namespace

RulePtr resampled(std::string_view op, const Type& x, std::vector<AxisFilter> filters) {
  Shape shape = x.shape;
  std::vector<FilterPtr> steps;
  bool computes = false;
  for (AxisFilter& filter : filters) {
    if (filter.kind != AxisFilter::Kind::copy) check_floating(op, "the input", x);
    if (changes_nothing(filter, x.shape[filter.axis])) continue;
    computes |= filter.kind != AxisFilter::Kind::copy;
    shape = shape.with(filter.axis, filter.size());
    steps.push_back(std::make_shared<AxisFilter>(std::move(filter)));
  }
  put_in_order(steps, x.shape);
  return rule(op, shaped(x, shape), [=](Values in) {
    Value value = computes ? converted(in[0], float32) : in[0];
    Shape now = in.arg(0).type.shape;
    for (const FilterPtr& filter : steps) {
      value = filtered(op, value, filter, now[filter->axis], now.slice(filter->axis + 1).numel());
      now = now.with(filter->axis, filter->size());
    }
    return converted(value, in.result().dtype);
  });
}

}  // namespace espalier::detail
