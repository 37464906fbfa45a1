#include "espalier/ops/neighbors.hpp"

#include <cmath>

#include "coords/sort.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/view.hpp"
#include "kernels/points/tree.hpp"
#include "ops/moves.hpp"
#include "ops/rule.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// Checks a cloud, and returns its items.
LayoutPtr items_of_cloud(std::string_view op, std::string_view name, const Type& points) {
  check_floating(op, name, points);
  if (points.shape.rank() != 2 || points.shape[1] != 3)
    fail(op, name, " must be [rows, 3], but its shape is ", points.shape);
  return points.coord_set != nullptr ? points.coord_set->layout().shared_from_this()
                                     : Layout::uniform(op, points.device, 1, points.shape[0]);
}

Lazy<Tensor> positions_of(const Arg& points) {
  return Lazy<Tensor>(make_term({points.type.shape, nullptr, points.type.device, float32},
                                converted(points.value, float32)));
}

BufferPtr along_curve(const Buffer& points, const Layout& items, const Buffer& frames) {
  BufferPtr entries = runtime::allocate<kernels::Entry>(points.device, items.rows());
  runtime::run_task(points.device, items.rows(),
                    kernels::CurveEntries{points.as<float>(), frames.as<kernels::CurveFrame>(),
                                          items.items_of_rows(), entries->as<kernels::Entry>()},
                    4);
  return sort_entries(std::move(entries), items.rows());
}

struct PointTree {
  PointTree(const Layout& items, const Buffer& given)
      : nodes(2 * (items.rows() / kernels::kLeaf + items.items())) {
    const Device device = items.device();
    frames = runtime::allocate<kernels::CurveFrame>(device, items.items());
    runtime::run_task(device, items.items(),
                      kernels::FrameItems{given.as<float>(), items.starts()->as<int>(),
                                          frames->as<kernels::CurveFrame>()},
                      1024);
    const BufferPtr sorted = along_curve(given, items, *frames);
    points = runtime::allocate<kernels::TreePoint>(device, items.rows());
    boxes = runtime::allocate<kernels::Box>(device, nodes);
    runtime::run_task(device, items.rows(),
                      kernels::ListTreePoints{given.as<float>(), sorted->as<kernels::Entry>(),
                                              points->as<kernels::TreePoint>()});
    for (const bool leaves : {true, false}) {
      runtime::run_task(
          device, nodes / 2,
          kernels::BoundNodes{points->as<kernels::TreePoint>(), items.starts()->as<int>(),
                              items.items(), leaves, boxes->as<kernels::Box>()},
          kernels::kLeaf);
    }
  }

  i64 nodes;
  BufferPtr frames, points, boxes;
};

/// int32 [queries, k].
Value nearest_rows(std::string_view op, const Lazy<Tensor>& queries, const LayoutPtr& query_items,
                   const Lazy<Tensor>& points, const LayoutPtr& items, i64 k, float radius) {
  const i64 count = query_items->rows();
  const auto run = [=](ir::Call::Operands in) {
    const Device device = items->device();
    const PointTree tree(*items, *in[0]);
    const BufferPtr sorted = along_curve(*in[1], *query_items, *tree.frames),
                    distances = runtime::allocate<float>(device, count * k);
    BufferPtr rows = runtime::allocate<int>(device, count * k);
    runtime::run_task(
        device, count,
        kernels::FindNearest{tree.points->as<kernels::TreePoint>(), tree.boxes->as<kernels::Box>(),
                             items->starts()->as<int>(), in[1]->as<float>(),
                             sorted->as<kernels::Entry>(), int(k), radius * radius, rows->as<int>(),
                             distances->as<float>()},
        64);
    return rows;
  };
  return ir::call({lowered(points).value, lowered(queries).value}, int32, count * k, {run}, op);
}

}  // namespace

std::array<TermPtr, 2> nearest(std::string_view op, const Arg& queries, const Arg& points, i64 k,
                               float radius) {
  const LayoutPtr query_items = items_of_cloud(op, "the tensor of queries", queries.type),
                  items = items_of_cloud(op, "the tensor of points", points.type);
  check_device(op, "the tensor of points", points.type, queries.type);
  if (query_items->items() != items->items())
    fail(op, "the queries have ", query_items->items(), " items, but the points have ",
         items->items());
  if (k < 1) fail(op, "k must be positive, but is ", k);
  if (!(radius >= 0)) fail(op, "the radius must not be negative, but is ", radius);
  const Shape shape{query_items->rows(), k};
  check_rows(op, shape.numel());
  const Device device = queries.type.device;
  const auto dense = [&](const Shape& its_shape, const Value& value) {
    return Lazy<Tensor>(make_term({its_shape, nullptr, device, value->dtype}, value));
  };

  const Lazy<Tensor> from = positions_of(queries), to = positions_of(points);
  const bool empty = shape.numel() == 0 || items->rows() == 0;
  const Lazy<Tensor> rows =
      dense(shape, empty ? constant(-1, int32, shape.numel())
                         : nearest_rows(op, from, query_items, to, items, k, radius));
  const Lazy<Tensor> found =
      dense(shape.join({3}),
            empty ? constant(0, float32, 3 * shape.numel())
                  : take_listed(lowered(to).value, lowered(rows).value, 3, ir::Readers::few, op));
  const Lazy<Tensor> offsets = where(unsqueeze(rows, -1) >= 0, found - unsqueeze(from, 1), 0);
  const auto on_queries = [&](const Lazy<Tensor>& x) {
    return make_term({shape, queries.type.coord_set, device, x.dtype()}, lowered(x).value);
  };
  return {on_queries(rows.to(int64)),
          on_queries(where(rows >= 0, square(offsets).sum(-1), INFINITY))};
}

RulePtr rules::farthest_point_sample(const Type& points, i64 count) {
  constexpr std::string_view kOp = "farthest_point_sample";
  const LayoutPtr items = items_of_cloud(kOp, "the tensor of points", points);
  if (count < 0) fail(kOp, "the count must not be negative, but is ", count);
  const Shape shape = points.coord_set != nullptr ? Shape{items->items(), count} : Shape{count};
  const auto run = [=](ir::Call::Operands in) {
    const Device device = items->device();
    const PointTree tree(*items, *in[0]);
    const BufferPtr distances = runtime::allocate<float>(device, items->rows()),
                    farthest = runtime::allocate<kernels::Farthest>(device, tree.nodes);
    BufferPtr rows = runtime::allocate<i64>(device, shape.numel());
    runtime::run_task(
        device, items->items(),
        kernels::SampleFarthest{tree.points->as<kernels::TreePoint>(),
                                tree.boxes->as<kernels::Box>(), items->starts()->as<int>(),
                                in[0]->as<float>(), count, distances->as<float>(),
                                farthest->as<kernels::Farthest>(), rows->as<i64>()},
        count * 256);
    return rows;
  };
  return rule(kOp, {shape, nullptr, points.device, int64}, [=](Values in) {
    if (items->rows() == 0) return constant(-1, int64, shape.numel());
    return ir::call({converted(in[0], float32)}, int64, shape.numel(), {run}, kOp);
  });
}

}  // namespace espalier::detail
