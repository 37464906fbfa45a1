#include "espalier/ops/rows.hpp"

#include "ops/fold.hpp"

namespace espalier::detail::rules {
namespace {

RulePtr scattered(const Type& x, const Evaluated& index, const Type& result, Reduction op) {
  constexpr std::string_view kOp = "scatter_reduce";
  const Type& type = index.type();
  check_device(kOp, "the index", type, x);
  if (x.coord_set != nullptr && type.coord_set != nullptr)
    common_coord_set(kOp, *x.coord_set, *type.coord_set);
  if (type.shape != Shape{x.shape[0]}) {
    fail(kOp, "the index must have the shape [", x.shape[0], "], one for each row, but has ",
         type.shape);
  }
  const Groups groups =
      group_by_index(kOp, *buffer_of(index.term()), type.dtype, x.shape[0], result.shape[0]);
  return reduced_groups(kOp, x, result, groups, op);
}

}  // namespace

RulePtr index_select(const Type& x, const Evaluated& index) {
  constexpr std::string_view kOp = "index_select";
  const Type& type = index.type();
  entry_width(kOp, x);
  check_device(kOp, "the index", type, x);
  const BufferPtr table =
      index_table(kOp, *buffer_of(index.term()), type.dtype, type.shape.numel(), x.shape[0]);
  // An embedding lookup reads each row very many times, which changes how its gradient is summed.
  const ir::Readers readers =
      type.shape.numel() / 256 > x.shape[0] ? ir::Readers::many : ir::Readers::few;
  return picked_rows(kOp, x, {type.shape.join(x.shape.slice(1)), type.coord_set, x.device, x.dtype},
                     ir::table_relation(table, true, readers));
}

RulePtr scatter_reduce(const Type& x, const Evaluated& index, i64 rows, Reduction op) {
  entry_width("scatter_reduce", x);
  if (rows < 0) fail("scatter_reduce", "the number of rows, ", rows, ", is negative");
  return scattered(x, index, dense_like(x, x.shape.with(0, rows)), op);
}

RulePtr scatter_reduce(const Type& x, const Evaluated& index, const CoordinateSet& set,
                       Reduction op) {
  const CoordSet& rows = coord_set_of(set);
  entry_width("scatter_reduce", x);
  return scattered(x, index, moved_to(x, *rows.to(x.device)), op);
}

}  // namespace espalier::detail::rules
